"""Dates and times: a trend, and the place in the day, the week and the year."""

from typing import Any, Literal, Self

import numpy as np

from dlcli.data.columns.base import Feature, Fitting, FloatEncoder
from dlcli.data.columns.number import pieces
from dlcli.data.dates import day_order, parse_dates
from dlcli.data.table import Array, Column

DAY = 86_400
YEAR = 365.2425 * DAY
# A cycle's period, and how many of its harmonics are given.
CYCLES = ((DAY, 6), (7 * DAY, 3), (YEAR, 2))


class Date(FloatEncoder):
    options = ("format", "bins")
    roles = ("input",)

    type: Literal["date"] = "date"
    format: str | None = None
    bins: int | None = None
    day_first: bool | None = None
    start: float = 0.0
    span: float = 0.0
    periods: list[float] = []

    @classmethod
    def fit(cls, fitting: Fitting) -> Self:
        fitted = cls(
            name=fitting.name, format=fitting.options.format, bins=fitting.options.bins, day_first=day_first(fitting)
        )
        low, high, times, weekdays = np.inf, -np.inf, set[float](), set[float]()
        for column in fitting.pieces():
            seconds = fitted.seconds(column)
            known = seconds[~np.isnan(seconds)]
            fitted.has_missing |= len(known) < len(seconds)
            low, high = known.min(initial=low), known.max(initial=high)
            times.update(np.unique(known % DAY)[:2].tolist())
            weekdays.update(np.unique(known // DAY % 7).tolist())
        if times:
            fitted.start, fitted.span = float(low), float(high - low)
        seen = (len(times) > 1, len(weekdays) > 1, fitted.span > 0.9 * YEAR)
        fitted.periods = [
            period / n
            for (period, count), varies in zip(CYCLES, seen, strict=True)
            if varies
            for n in range(1, count + 1)
        ]
        return fitted

    def seconds(self, column: Column) -> Array:
        seconds, bad = parse_dates(column, self.format, self.day_first)
        if bad.any():
            index = np.argmax(bad)
            raise column.error(
                index,
                f"expected a date, found {column.cell(index)}. Correct it, set the column's format, or add it to"
                " data.read.missing.",
            )
        return seconds

    def encode(self, column: Column) -> Array:
        seconds = self.seconds(column)[:, None]
        angles = 2 * np.pi * (seconds / self.periods % 1)
        return np.hstack([(seconds - self.start) / (self.span or 1), np.sin(angles), np.cos(angles)]).astype(np.float32)

    def example(self, rows: int, rng: np.random.Generator) -> Any:
        stamps = (self.start + rng.random(rows) * self.span).astype(np.int64).astype("datetime64[s]")
        return [None if index % 7 == 6 else str(stamp) for index, stamp in enumerate(stamps)]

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


def day_first(fitting: Fitting) -> bool | None:
    for column in fitting.pieces():
        if column.origin.day_first is not None:
            return column.origin.day_first
        words = column.distinct()[0]
        if words[0][:4].isdigit():  # the year comes first
            return None
        if (shown := day_order(words)) is not None:
            return shown
    return None
