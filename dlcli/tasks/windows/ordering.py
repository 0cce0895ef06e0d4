"""Puts a table's rows in order: by series, and then by time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from dlcli.cells.categories import identity
from dlcli.config.frequency import DAY, HOUR
from dlcli.data.distinct import coded, ranked
from dlcli.data.table import Array, Table
from dlcli.encoding.dataset import compact
from dlcli.splits.splitter import group_codes
from dlcli.splits.times import holds_dates, read_times
from dlcli.tasks.windows.calendars import months_of

# When clocks go back, somewhere in the world.
CHANGE_MONTHS = (2, 3, 4, 9, 10, 11)
CHANGE_HOURS = (23, 0, 1, 2, 3)


@dataclass(frozen=True)
class Ordering:
    """Which series and which time each table row has."""

    table: Table
    column: str
    rows: Array  # by series, and then by time
    series_of: Array
    time_of: Array  # an index into `times`
    times: Array  # the different ones, ascending, on the clock as written
    is_dated: bool

    @classmethod
    def of(cls, table: Table, column: str, series: Sequence[str], day_first: bool | None, pattern: str | None) -> Self:
        time_of, times = ranked(read_times(table, column, day_first, pattern, with_zone=False))
        series_of = series_codes(table, series)
        is_dated = bool(pattern) or holds_dates(table, column)
        rows = compact(np.argsort(_keys(series_of, time_of), kind="stable"), table)
        ordering = cls(table, column, rows, series_of, time_of, times, is_dated)
        if not is_dated or not len(ordering.repeats()):
            return ordering
        instants = read_times(table, column, day_first, pattern, with_zone=True)  # a zone tells them apart
        rows = compact(np.lexsort((instants, series_of)), table)
        return cls(table, column, rows, series_of, time_of, times, is_dated)

    @property
    def has_week_numbers(self) -> bool:
        """Such as 202405, which read as numbers would run on past the year's end."""
        years, weeks = np.divmod(self.times, 100)
        return not self.is_dated and bool(np.isin(weeks, range(54)).all() and np.isin(years, range(1900, 2100)).all())

    def repeats(self) -> Array:
        """The rows whose series has had their time already."""
        keys = _keys(self.series_of, self.time_of)[self.rows]
        if (keys[1:] > keys[:-1]).all():
            return self.rows[:0]
        by_key = np.argsort(keys, kind="stable")
        return self.rows[by_key[1:][np.diff(keys[by_key]) == 0]]

    def true_repeats(self) -> Array:
        """Those that the end of daylight saving does not explain: one hour of the night, once a year."""
        repeats = self.repeats()
        times = self.times[self.time_of[repeats]]
        if not self.is_dated or not len(repeats) or np.diff(self.times).min(initial=DAY) > HOUR:
            return repeats
        years, months = np.divmod(months_of(times), 12)
        could_be = np.isin(months + 1, CHANGE_MONTHS) & np.isin(times % DAY // HOUR, CHANGE_HOURS)
        hours = np.unique(np.column_stack([self.series_of[repeats], years, times // HOUR]), axis=0)
        is_once_a_year = len(np.unique(hours[:, :2], axis=0)) == len(hours)
        return repeats[~could_be] if is_once_a_year else repeats

    def require_distinct_times(self, has_series: bool) -> None:
        repeats = self.true_repeats()
        if not len(repeats):
            return
        advice = "If there are several series, set data.window.series."
        if has_series:
            advice = "Remove one of the rows, or add the column that tells them apart to data.window.series."
        raise self.table.cell_error(self.column, int(repeats[0]), f"this time appears twice. {advice}")


def _keys(series_of: Array, time_of: Array) -> Array:
    """One number for each row, in the order of series and times."""
    times = int(time_of.max()) + 1
    keys: Array = series_of.astype(np.int32 if (int(series_of.max()) + 1) * times < 2**31 else np.int64)
    keys *= times
    keys += time_of
    return keys


def series_codes(table: Table, names: Sequence[str]) -> Array:
    """A number for each row's series, in the order in which they first appear."""
    codes = np.zeros(len(table), np.int32)
    for index, name in enumerate(names):
        own = group_codes(table, name, identity)
        codes = coded(codes * np.int64(own.max() + 1) + own)[0] if index else own
    return codes
