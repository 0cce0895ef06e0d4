"""Series laid end to end, with a slot for each step of the calendar, whether or not a row fills it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from dlcli.config.frequency import DAY
from dlcli.data.table import ROWS_AT_ONCE, Array
from dlcli.errors import InputError
from dlcli.tasks.windows.calendars import Calendar
from dlcli.tasks.windows.ordering import Ordering

NO_ROW = -1
MOST_SLOTS = 2_000_000_000
MOST_LEFT_OUT = 0.2  # of the rows; with more, the data keeps another calendar


class Gaps(NamedTuple):
    """The steps that have no row."""

    stretches: int
    steps: int
    first_after: int  # a table row


@dataclass(frozen=True)
class Timeline:
    """Where each table row lies. A series runs from its first row to its last."""

    calendar: Calendar
    is_dated: bool
    rows: Array  # of each slot, or NO_ROW
    starts: Array  # each series' first slot, and then the number of slots
    slot_of: Array  # of each table row; NO_ROW if it is off the calendar
    series_of: Array
    time_of: Array
    times: Array
    gaps: Gaps

    @classmethod
    def of(cls, ordering: Ordering, calendar: Calendar, reach: int | None) -> Self:
        """A gap takes at most `reach` slots, since no window sees across more. With None, it takes none."""
        ticks = calendar.ticks(ordering.times)
        rows = _on_calendar(ordering, calendar, ticks) if reach else ordering.rows
        slots = np.zeros(len(rows), rows.dtype)  # at first, the step from the row before
        gaps = Gaps(0, 0, NO_ROW)
        for start, moves in _moves(ordering, rows, ticks):
            jumps = np.flatnonzero(moves > 1)
            if len(jumps):
                first_after = gaps.first_after if gaps.stretches else int(rows[start + jumps[0]])
                gaps = Gaps(gaps.stretches + len(jumps), gaps.steps + int((moves[jumps] - 1).sum()), first_after)
            slots[start + 1 : start + 1 + len(moves)] = moves.clip(1, (reach or 0) + 1)
        if slots.sum(dtype=np.int64) >= MOST_SLOTS:
            raise InputError(f"With its gaps, the data has over {MOST_SLOTS:,} steps. Set a longer window.frequency.")
        np.cumsum(slots, out=slots)

        by_slot = np.full(slots[-1] + 1, NO_ROW, rows.dtype)
        by_slot[slots] = rows
        slot_of = np.full(len(ordering.rows), NO_ROW, rows.dtype)
        slot_of[rows] = slots
        every_series = np.arange(ordering.series_of.max() + 2, dtype=np.int32)
        firsts = np.searchsorted(ordering.series_of[rows], every_series)
        starts = np.where(firsts < len(rows), slots.take(firsts, mode="clip"), len(by_slot))
        parts = (ordering.series_of, ordering.time_of, ordering.times)
        return cls(calendar, ordering.is_dated, by_slot, starts, slot_of, *parts, gaps)

    @property
    def series_count(self) -> int:
        return len(self.starts) - 1

    @property
    def gap_share(self) -> float:
        """Of the steps from one row of a series to the next."""
        return self.gaps.stretches / max(len(self.slot_of) - self.series_count, 1)

    def around(self, rows: Array, first: int, count: int) -> Array:
        """The rows of so many steps, from `first` steps after each of these. Shape (rows, count)."""
        series = self.series_of[rows]
        slots = self.slot_of[rows][:, None] + np.arange(first, first + count)
        is_inside = (slots >= self.starts[series][:, None]) & (slots < self.starts[series + 1][:, None])
        return np.where(is_inside, self.rows.take(slots, mode="clip"), NO_ROW)

    def by_slot(self, flags: Array) -> Array:
        """A flag of each table row, as one of each slot."""
        return flags[self.rows] & (self.rows != NO_ROW)

    def last_rows(self, flags: Array) -> Array:
        """Each series' latest row that has the flag, or NO_ROW."""
        flagged = np.arange(len(self.rows), dtype=self.rows.dtype)
        flagged[~self.by_slot(flags)] = NO_ROW
        slots = np.maximum.accumulate(flagged, out=flagged)[self.starts[1:] - 1]
        is_own = (slots >= self.starts[:-1]) & (slots < self.starts[1:])
        return np.where(is_own, self.rows[slots], NO_ROW)

    def time(self, rows: Array) -> Array:
        return self.times[self.time_of[rows]]

    def times_around(self, rows: Array, first: int, count: int) -> Array:
        """Of the steps that `around` gives: a row's own time, or else the calendar's."""
        before = self.around(rows, -1, 1)[:, 0]
        before = np.where(before == NO_ROW, rows, before)
        expected = self.calendar.continued(self.time(rows), self.time(before), np.arange(first, first + count))
        present = self.around(rows, first, count)
        return np.where(present == NO_ROW, expected, self.time(present))

    @cached_property
    def _unit(self) -> str:
        """That the times need, as NumPy names it."""
        if (self.times % 1).any():
            return "ms"
        return "s" if (self.times % DAY).any() else "D"

    def stamps(self, times: Array) -> Array:
        """As dates, if they are."""
        return np.round(times * 1000).astype(np.int64).astype("datetime64[ms]") if self.is_dated else times

    def spell(self, times: Array) -> Array:
        """The times as a user would write them: numbers, days, or days with a time of day."""
        if not self.is_dated:
            return np.round(times, 9) if self._unit == "ms" else np.round(times).astype(np.int64)
        distinct, places = np.unique(times, return_inverse=True)
        written = np.datetime_as_string(self.stamps(distinct), self._unit)  # type: ignore[call-overload]
        return np.char.replace(written, "T", " ")[places]


def _moves(ordering: Ordering, rows: Array, ticks: Array) -> Iterator[tuple[int, Array]]:
    """The steps from each of these rows to the next, and 1 between series: in pieces, each with where it starts."""
    for start in range(0, len(rows) - 1, ROWS_AT_ONCE):
        piece = rows[start : start + ROWS_AT_ONCE + 1]
        yield start, np.where(np.diff(ordering.series_of[piece]) == 0, np.diff(ticks[ordering.time_of[piece]]), 1)


def _on_calendar(ordering: Ordering, calendar: Calendar, ticks: Array) -> Array:
    """The rows in order, less those at a closed time. Of two in one step, the later stays."""
    rows = ordering.rows
    is_open = calendar.is_open(ordering.times)
    if not is_open.all():
        rows = rows[is_open[ordering.time_of[rows]]]
    if any((moves <= 0).any() for _, moves in _moves(ordering, rows, ticks)):
        keys = ordering.series_of[rows] * np.int64(np.ptp(ticks) + 1) + (ticks - ticks.min())[ordering.time_of[rows]]
        rows = rows[::-1][np.unique(keys[::-1], return_index=True)[1]]
    left_out = len(ordering.rows) - len(rows)
    if left_out > MOST_LEFT_OUT * len(ordering.rows) and left_out > len(ordering.repeats()):
        example = int(np.setdiff1d(ordering.rows, rows)[0])
        problem = (
            f"the model steps by {describe(calendar)}, but {left_out:,} of {len(ordering.rows):,} rows, such as this"
            " one, lie between those steps."
        )
        advice = "Give one row for each step, or train with another data.window.frequency."
        raise ordering.table.cell_error(ordering.column, example, f"{problem} {advice}")
    return rows


def describe(calendar: Calendar) -> str:
    """One step, in words."""
    open_slots = getattr(calendar, "open_slots", None)
    return f"{calendar.frequency}, {len(open_slots)} of them a week" if open_slots else str(calendar.frequency)
