"""Dates and times: a trend, and the place in the day, the week and the year."""

from typing import Any, Literal, Self

import numpy as np

from dlcli.cells.dates import DAY, USUAL_FIRST_YEAR, DateReader
from dlcli.columns.base import EMPTY, Feature, Fitting, FloatEncoder
from dlcli.columns.number import pieces
from dlcli.data.dates import century_of, in_dialect, learn_dates, read_dates
from dlcli.data.table import Array, Column, Origin

YEAR = 365.2425 * DAY
# A cycle's period, and how many of its harmonics are given.
CYCLES = ((DAY, 6), (7 * DAY, 3), (YEAR, 2))


class Date(FloatEncoder):
    """A date, a time of day, or both."""

    options = ("format", "bins")
    roles = ("input",)

    type: Literal["date"] = "date"
    format: str | None = None
    bins: int | None = None
    day_first: bool | None = None
    first_year: int = USUAL_FIRST_YEAR
    is_clock: bool = False
    start: float = 0.0
    span: float = 0.0
    periods: list[float] = []

    @classmethod
    def fit(cls, fitting: Fitting) -> Self:
        spelling = learn_dates(fitting.pieces(), fitting.options.format)
        fitted = cls(
            name=fitting.name,
            format=spelling.format,
            bins=fitting.options.bins,
            day_first=spelling.day_first,
            first_year=spelling.first_year,
            is_clock=spelling.is_clock,
        )
        cells = empty = 0
        low, high, times, weekdays = np.inf, -np.inf, set[float](), set[float]()
        for column in fitting.pieces():
            seconds = fitted.seconds(column)
            known = seconds[~np.isnan(seconds)]
            cells += len(seconds)
            empty += len(seconds) - len(known)
            low, high = known.min(initial=low), known.max(initial=high)
            times.update(np.unique(known % DAY)[:2].tolist())
            weekdays.update(np.unique(known // DAY % 7).tolist())
        fitted.has_missing = empty > 0
        fitted.usual_gaps = {EMPTY: empty / cells}
        if times:
            fitted.start, fitted.span = float(low), float(high - low)
            fitted.first_year = century_of(fitted.start, fitted.span) or fitted.first_year
        seen = (len(times) > 1, len(weekdays) > 1, fitted.span > 0.9 * YEAR)
        fitted.periods = [
            period / n
            for (period, count), varies in zip(CYCLES, seen, strict=True)
            if varies
            for n in range(1, count + 1)
        ]
        return fitted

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

    @property
    def is_constant(self) -> bool:
        return not self.span and not self.has_missing

    def fills(self) -> list[float]:
        return [0.5, *super().fills()[1:]]

    def features(self) -> list[Feature]:
        # The trend stops at the ends of the training dates: a network extrapolates it wildly.
        steps = pieces(0, np.linspace(0, 1, self.bins + 1).tolist()) if self.bins else []
        return [Feature(0, 0.5, 3.0, -1.5, 1.5), *super().features()[1:], *steps]
