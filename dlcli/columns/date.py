"""Dates and times: a trend, and the place in the day, the week and the year."""

from typing import Any, Literal, Self

import numpy as np
import pyarrow.compute as pc
from pydantic import Field

from dlcli.cells.dates import DAY, NUMERIC, USUAL_FIRST_YEAR, DateReader
from dlcli.cells.words import as_text
from dlcli.columns import hashing
from dlcli.columns.base import EMPTY, Feature, Fitting, FloatEncoder, Pieces, RecipeContext, Settings
from dlcli.columns.number import ramps
from dlcli.columns.options import Bins
from dlcli.columns.sample import NEARLY_ALL, Sample
from dlcli.config.fields import Section
from dlcli.config.frequency import WEEK
from dlcli.data.dates import COMPACT_DAY, century_of, in_dialect, learn_dates, looks_like_date, read_dates
from dlcli.data.table import Array, Column, Origin

YEAR = 365.2425 * DAY
HARMONICS = {DAY: 6, WEEK: 3, YEAR: 2}  # of each cycle


class DateOptions(Section):
    """The options of a `date` column."""

    format: str | None = Field(default=None, description="A date format, such as %d/%m/%Y")
    bins: Bins = None
    trend: bool | None = Field(default=None, description="false: only the place in the day, the week and the year")


class Date(FloatEncoder):
    """A date, a time of day, or both."""

    Options = DateOptions
    is_time = True

    type: Literal["date"] = "date"
    format: str | None = None
    bins: int | None = None
    trend: bool | None = None
    day_first: bool | None = None
    first_year: int = USUAL_FIRST_YEAR
    is_clock: bool = False
    start: float = 0.0
    span: float = 0.0
    periods: list[float] = []

    @classmethod
    def recognises(cls, sample: Sample) -> bool:
        if not sample.has_numbers_or_words:
            return sample.has_times
        first_cells = (piece.strings()[:1] for piece in sample.pieces)  # a quick look spares reading them all
        all_cells = (piece.strings() for piece in sample.pieces)
        if all(map(_are_compact_dates, first_cells)) and all(map(_are_compact_dates, all_cells)):
            return True
        return sample.share(looks_like_date) > NEARLY_ALL

    @classmethod
    def hash_cells(cls, column: Column) -> Array:
        return hashing.hash_numbers(read_dates(column, learn_dates([column])))

    @classmethod
    def default_options(cls, fitting: Fitting, context: RecipeContext) -> Settings:
        return {"bins": context.bins} if context.bins and not context.is_split_by_time else {}

    @classmethod
    def fit(cls, fitting: Fitting) -> Self:
        options = fitting.options(DateOptions)
        spelling = learn_dates(fitting.pieces(), options.format)
        cells = empty = 0
        first = np.inf
        last = -np.inf
        times_of_day = set[float]()
        weekdays = set[float]()
        for column in fitting.pieces():
            seconds = read_dates(column, spelling)
            known = seconds[~np.isnan(seconds)]
            cells += len(seconds)
            empty += len(seconds) - len(known)
            first = known.min(initial=first)
            last = known.max(initial=last)
            times_of_day.update(np.unique(known % DAY)[:2].tolist())
            weekdays.update(np.unique(known // DAY % 7).tolist())
        has_dates = empty < cells
        start = float(first) if has_dates else 0.0
        span = float(last - first) if has_dates else 0.0
        first_year = century_of(start, span) if has_dates else None
        varies = {DAY: len(times_of_day) > 1, WEEK: len(weekdays) > 1, YEAR: span > 0.9 * YEAR}
        return cls(
            name=fitting.name,
            format=spelling.format,
            bins=options.bins,
            trend=options.trend,
            day_first=spelling.day_first,
            first_year=first_year or spelling.first_year,
            is_clock=spelling.is_clock,
            has_missing=empty > 0,
            usual_gaps={EMPTY: empty / cells},
            start=start,
            span=span,
            periods=[cycle / n for cycle, count in HARMONICS.items() if varies[cycle] for n in range(1, count + 1)],
        )

    def reader(self, origin: Origin) -> DateReader:
        fields = ("format", "day_first", "first_year", "is_clock", "start", "span", "periods")
        return in_dialect(DateReader(**{name: getattr(self, name) for name in fields}), origin)

    def seconds(self, column: Column) -> Array:
        return read_dates(column, self.reader(column.origin))

    def encode(self, column: Column) -> Array:
        reader = self.reader(column.origin)
        return reader.vectors(read_dates(column, reader))

    def example(self, rows: int, rng: np.random.Generator) -> Any:
        stamps = (self.start + rng.random(rows) * self.span).astype(np.int64).astype("datetime64[s]")
        zones = ["", "", "+09:00", "Z"]
        return [None if index % 7 == 6 else f"{stamp}{zones[index % 4]}" for index, stamp in enumerate(stamps)]

    @property
    def shape(self) -> tuple[int, ...]:
        return (1 + 2 * len(self.periods),)

    def why_useless(self, training: Pieces) -> str | None:
        return None if self.span or self.has_missing else "constant"

    def fills(self) -> list[float]:
        return [0.5, *super().fills()[1:]]

    def features(self) -> list[Feature]:
        if self.trend is False:
            return [Feature(scale=0.0), *super().features()[1:]]
        # The trend stops at the ends of the training dates: a network extrapolates it wildly.
        steps = ramps(np.linspace(0, 1, self.bins + 1).tolist()) if self.bins else []
        return [Feature(0, 0.5, 3.0, -1.5, 1.5), *super().features()[1:], *steps]

    def export_cells(self, column: Column) -> list[Any]:
        """A file's dialect stays behind, so the cells that it settles, such as 01/02/2024, go as dates."""
        if self.day_first is not None:
            return column.cells()
        moments = np.round(np.nan_to_num(self.seconds(column)) * 1e6).astype("datetime64[us]")
        pairs = zip(column.cells(), moments, strict=True)
        return [moment if NUMERIC.fullmatch(as_text(cell)) else cell for cell, moment in pairs]


def _are_compact_dates(cells: Any) -> bool:
    """Such as 20240131. They may have gaps, but not be all gaps."""
    all_match = pc.all(pc.match_substring_regex(cells, f"^({COMPACT_DAY})?$")).as_py()
    return bool(all_match) and (len(cells) == 1 or pc.max(cells).as_py() != "")
