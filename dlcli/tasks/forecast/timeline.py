"""Rows in time order, and the windows over them that make a forecast problem."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from dlcli.cells.categories import identity
from dlcli.cells.dates import DAY
from dlcli.config.schema import Window
from dlcli.data.table import Array, Table
from dlcli.errors import InputError
from dlcli.events import log
from dlcli.splits.splitter import group_codes
from dlcli.splits.times import holds_dates, read_times

GAP_STEPS = 1.5  # so many usual steps make a gap
RECENT_TIMES = 30  # from which pandas infers the frequency
SHORTEST_MONTH = 28 * DAY
DAYS_IN_MONTH = 30.44  # on average


class NextWindows(NamedTuple):
    """Each series' next forecast. Each array has a row for each series."""

    history: Array  # table rows
    future: Array
    times: Array


@dataclass(frozen=True)
class Timeline:
    """The order of a table's rows. A window is known by the table row of its first target step."""

    window: Window
    order: Array  # table rows, by series and then by time
    series: Array  # of each table row
    times: Array
    clock: Array  # the times as written, which repeat an hour when clocks go back
    dated: bool

    @classmethod
    def of(cls, table: Table, window: Window, column: str, day_first: bool | None, pattern: str | None) -> Self:
        times = read_times(table, column, day_first, pattern, with_zone=True)
        clock = read_times(table, column, day_first, pattern, with_zone=False)
        series = group_codes(table, window.series, identity) if window.series else np.zeros(len(table), np.int32)
        timeline = cls(window, np.lexsort((times, series)), series, times, clock, holds_dates(table, column))
        repeats = np.flatnonzero(timeline._steps() == 0)
        if len(repeats):
            row = int(timeline.order[repeats[0] + 1])
            raise table.cell_error(
                column, row, "this time appears twice. If there are several series, set data.window.series."
            )
        return timeline

    @cached_property
    def place(self) -> Array:
        """Where each table row lies in `order`."""
        return np.argsort(self.order)

    def _steps(self) -> Array:
        """The time from each row to the next; NaN between series."""
        return np.where(np.diff(self.series[self.order]) == 0, np.diff(self.times[self.order]), np.nan)

    def report_gaps(self) -> None:
        steps = self._steps()
        gaps = np.flatnonzero(steps > GAP_STEPS * np.nanmedian(steps))
        if len(gaps):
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
        length = self.window.length
        horizon = self.window.horizon
        starts = np.arange(length, len(self.order) - horizon + 1)
        series = self.series[self.order]
        usable = np.concatenate([[0], np.cumsum((in_split & labelled)[self.order])])
        is_in_one_series = series[starts - length] == series[starts + horizon - 1]
        has_every_step = usable[starts + horizon] - usable[starts] == horizon
        return self.order[starts[is_in_one_series & has_every_step]]

    def last_known(self, rows: Array, values: Array, otherwise: float) -> Array:
        past = values[self.history(rows)]  # (windows, length)
        steps_back = np.argmax(~np.isnan(past[:, ::-1]), axis=1)
        latest = past[np.arange(len(past)), -1 - steps_back]
        return np.nan_to_num(latest, nan=otherwise)

    def next_windows(self, labelled: Array, label: str) -> NextWindows:
        length = self.window.length
        horizon = self.window.horizon
        histories = []
        futures = []
        times = []
        series_starts = np.flatnonzero(np.diff(self.series[self.order])) + 1
        for rows in np.split(self.order, series_starts):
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
            if len(future) == horizon:
                times.append(self.clock[future])
            else:
                times.append(self._next_times(self.clock[rows[:end]]))
        return NextWindows(np.array(histories), np.array(futures), np.array(times))

    def _next_times(self, times: Array) -> Array:
        """The times of a forecast's steps, in the rhythm of these."""
        horizon = self.window.horizon
        default_step = DAY if self.dated else 1
        step = np.median(np.diff(times)) if len(times) > 1 else default_step
        if self.dated and step >= DAY and len(times) > 2:  # months, quarters and working days differ in length
            import pandas as pd

            stamps = pd.to_datetime(times[-RECENT_TIMES:], unit="s")
            frequency = pd.infer_freq(stamps)
            if not frequency and step >= SHORTEST_MONTH:
                frequency = pd.DateOffset(months=round(step / DAY / DAYS_IN_MONTH))
            if frequency:
                coming = pd.date_range(stamps[-1], periods=horizon + 1, freq=frequency)[1:]
                return coming.as_unit("s").asi8.astype(float)
        return times[-1] + step * np.arange(1, horizon + 1)

    def spell(self, times: Array) -> Array:
        """The times as a user would write them: numbers, days, or days with a time of day."""
        if not self.dated:
            has_fractions = (self.times % 1).any()
            return times if has_fractions else times.astype(np.int64)
        has_time_of_day = (self.clock % DAY).any()
        stamps = np.round(times).astype(np.int64).astype("datetime64[s]")
        written = np.datetime_as_string(stamps, "s" if has_time_of_day else "D")
        return np.char.replace(written, "T", " ")
