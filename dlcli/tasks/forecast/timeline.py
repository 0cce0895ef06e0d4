"""Rows in time order, and the windows over them that make a forecast problem."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from dlcli.cells.categories import identity
from dlcli.cells.dates import DAY
from dlcli.config.schema import Window
from dlcli.data.dates import COMPACT_DAY, COMPACT_MONTH, is_clock, learn_dates, looks_like_date, read_dates
from dlcli.data.numbers import parse_numbers
from dlcli.data.table import Array, Column, Table
from dlcli.errors import InputError
from dlcli.events import log
from dlcli.splits.splitter import group_codes


def holds_dates(table: Table, name: str) -> bool:
    words = table.chunks[0][name].strings()[:500].drop_null().to_pylist()
    return any(map(looks_like_date, words)) or all(
        re.fullmatch(f"{COMPACT_DAY}|{COMPACT_MONTH}", word) for word in words
    )


def read_times(
    table: Table, name: str, day_first: bool | None, pattern: str | None = None, with_zone: bool = True
) -> Array:
    """Each row's place in time: seconds for dates (plus a Time column beside them), else the column's numbers."""
    if not (pattern or holds_dates(table, name)):
        return table.map(name, lambda column: _known(column, parse_numbers(column)[0]))

    def seconds(name: str, pattern: str | None) -> Array:
        reader = learn_dates(table.column(name), pattern, day_first)
        return table.map(name, lambda column: _known(column, read_dates(column, reader, with_zone)))

    times = seconds(name, pattern)
    for other in table.names:
        if other != name and other.lower() == "time" and is_clock(table.chunks[0][other].distinct()[0]):
            times = times + seconds(other, None)
    return times


def _known(column: Column, times: Array) -> Array:
    if (unknown := np.isnan(times)).any():
        index = np.argmax(unknown)
        raise column.error(
            index, f"this column orders the rows, so it needs a date or a number, but found {column.cell(index)}."
        )
    return times


@dataclass
class Timeline:
    """A window is known by the table row of its first target step."""

    window: Window
    order: Array  # table rows, by series and then by time
    series: Array  # of each table row
    times: Array
    clock: Array  # the times as written, which repeat an hour when clocks go back
    dated: bool

    @classmethod
    def of(cls, table: Table, window: Window, column: str, day_first: bool | None, pattern: str | None) -> Self:
        times, clock = (read_times(table, column, day_first, pattern, with_zone) for with_zone in (True, False))
        series = group_codes(table, window.series, identity) if window.series else np.zeros(len(table), np.int32)
        timeline = cls(window, np.lexsort((times, series)), series, times, clock, holds_dates(table, column))
        if len(repeats := np.flatnonzero(timeline._steps() == 0)):
            row = int(timeline.order[repeats[0] + 1])
            raise table.cell_error(
                column, row, "this time appears twice. If there are several series, set data.window.series."
            )
        return timeline

    @cached_property
    def place(self) -> Array:
        return np.argsort(self.order)

    def _steps(self) -> Array:
        """The time from each row to the next; NaN between series."""
        return np.where(np.diff(self.series[self.order]) == 0, np.diff(self.times[self.order]), np.nan)

    def report_gaps(self) -> None:
        steps = self._steps()
        usual = np.nanmedian(steps)
        if len(gaps := np.flatnonzero(steps > 1.5 * usual)):
            first = self.spell(self.clock[self.order[gaps[:1]]])[0]
            log.warning(
                f"The series has {len(gaps):,} gap(s), the first after {first}. Windows count rows, so they reach"
                " across them"
            )

    def history(self, rows: Array) -> Array:
        return self.order[self.place[rows][..., None] + np.arange(-self.window.length, 0)]

    def ahead(self, rows: Array) -> Array:
        return self.order[self.place[rows][..., None] + np.arange(self.window.horizon)]

    def windows(self, in_split: Array, labelled: Array) -> Array:
        """Those with a full history in their series, and every target step known and inside the split."""
        length, horizon = self.window.length, self.window.horizon
        starts = np.arange(length, len(self.order) - horizon + 1)
        series = self.series[self.order]
        usable = np.concatenate([[0], np.cumsum((in_split & labelled)[self.order])])
        whole = (series[starts - length] == series[starts + horizon - 1]) & (
            usable[starts + horizon] - usable[starts] == horizon
        )
        return self.order[starts[whole]]

    def last_known(self, rows: Array, values: Array, otherwise: float) -> Array:
        past = values[self.history(rows)]  # (windows, length)
        latest = past[np.arange(len(past)), -1 - np.argmax(~np.isnan(past[:, ::-1]), axis=1)]
        return np.nan_to_num(latest, nan=otherwise)

    def frontier(self, labelled: Array, label: str) -> tuple[Array, Array, Array]:
        """For each series: the history rows and the future rows of its next forecast, and that forecast's times."""
        length, horizon = self.window.length, self.window.horizon
        histories, futures, times = [], [], []
        for rows in np.split(self.order, np.flatnonzero(np.diff(self.series[self.order])) + 1):
            end = int(np.flatnonzero(labelled[rows]).max(initial=-1)) + 1
            future = rows[end : end + horizon]
            which = f"{label}: the series of row {rows[0]}" if self.window.series else f"{label}: the series"
            if end < length:
                raise InputError(f"{which} has {end} rows with a target, but a forecast needs the last {length}.")
            if self.window.known and len(future) < horizon:
                raise InputError(
                    f"{which} needs {horizon} more rows, with the target empty, that give"
                    f" {', '.join(self.window.known)}."
                )
            histories.append(rows[end - length : end])
            futures.append(np.resize(future, horizon) if len(future) else np.zeros(horizon, int))
            times.append(self.clock[future] if len(future) == horizon else self._continue(self.clock[rows[:end]]))
        return np.array(histories), np.array(futures), np.array(times)

    def _continue(self, times: Array) -> Array:
        count = np.arange(1, self.window.horizon + 1)
        step = np.median(np.diff(times)) if len(times) > 1 else DAY if self.dated else 1
        if self.dated and step >= DAY and len(times) > 2:
            import pandas as pd

            stamps = pd.to_datetime(times[-30:], unit="s")  # months, quarters and working days differ in length
            months = pd.DateOffset(months=round(step / DAY / 30.44)) if step >= 28 * DAY else None
            if frequency := pd.infer_freq(stamps) or months:
                return (
                    pd.date_range(stamps[-1], periods=len(count) + 1, freq=frequency)[1:]
                    .as_unit("s")
                    .asi8.astype(float)
                )
        return times[-1] + step * count

    def spell(self, times: Array) -> Any:
        if not self.dated:
            return times.astype(np.int64) if not (self.times % 1).any() else times
        stamps = np.round(times).astype(np.int64).astype("datetime64[s]")
        return np.char.replace(np.datetime_as_string(stamps, "s" if (self.clock % DAY).any() else "D"), "T", " ")
