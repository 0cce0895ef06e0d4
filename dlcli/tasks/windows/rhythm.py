"""Finds the calendar that some series keep."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dlcli.config.frequency import DAY, HOUR, MINUTE, WEEK, Frequency
from dlcli.data.table import Array
from dlcli.tasks.windows.calendars import Calendar, Months, Steps, calendar_of, commonest, months_of, share_on_time

SHORTEST_MONTH = 26 * DAY  # from one first weekday to the next, with a holiday
MOSTLY = 0.9
MOST_COLLISIONS = 0.01  # of different times that fall on one step
JITTER = 0.2  # of a step
LEAST_FILL = 0.1  # of the steps have a row; with fewer, the rows are events and no series
RARELY = 0.1  # beside a usual slot's rows, so few leave a slot closed
BY_CHANCE = 0.05


class Rhythm(NamedTuple):
    """A calendar, and whether the rows keep it. If not, it only gives the dates of a forecast."""

    calendar: Calendar
    is_kept: bool


def find_rhythm(times: Array, series: Array, is_dated: bool, stated: Frequency | None = None) -> Rhythm:
    """`times` are in order within each series."""
    moves_on = (np.diff(series) == 0) & (np.diff(times) > 0)
    before = times[:-1][moves_on]
    after = times[1:][moves_on]
    distinct = np.unique(times)
    if stated:
        return Rhythm(_with_opening_times(calendar_of(stated).aligned(distinct), distinct), True)
    if not len(before):
        return Rhythm(Steps(step=DAY if is_dated else 1, is_dated=is_dated).aligned(distinct), False)
    for candidate in _candidates(before, after, is_dated):
        calendar = _with_opening_times(candidate.aligned(distinct), distinct)
        if _is_kept(calendar, before, after):
            return Rhythm(calendar, True)
    return Rhythm(Steps(step=float(np.median(after - before)), is_dated=is_dated).aligned(distinct[-1:]), False)


def _candidates(before: Array, after: Array, is_dated: bool) -> Iterator[Calendar]:
    """The likeliest first."""
    gaps = np.round(after - before, 9)
    usual = commonest(gaps)
    short = float(np.quantile(gaps, 0.2, method="lower"))
    if is_dated and short >= SHORTEST_MONTH and np.mean(gaps % (4 * WEEK) == 0) < MOSTLY:
        yield Months(months=max(int(commonest(months_of(after) - months_of(before))), 1))
    if is_dated and 12 * DAY <= short <= 16 * DAY and np.mean(gaps % (2 * WEEK) == 0) < MOSTLY:
        yield Months(months=1, days=[1, 15])
    steps = [usual, short, float(gaps.min())]
    if is_dated:  # a logger's times jitter around a round step
        median = float(np.median(gaps))
        unit = next((unit for unit in (DAY, HOUR, MINUTE, 1) if median > (1 - JITTER) * unit), median)
        steps = [round(median / unit) * unit, *steps, DAY]
    else:  # such as 1990.083, 1990.167: a twelfth, rounded
        steps.insert(0, float(np.round(gaps[np.abs(gaps - usual) < JITTER * usual].mean(), 9)))
    for step in dict.fromkeys(steps):
        if step > 0:
            yield Steps(step=step, is_dated=is_dated)


def _is_kept(calendar: Calendar, before: Array, after: Array) -> bool:
    is_open = calendar.is_open(before) & calendar.is_open(after)
    moves = (calendar.ticks(after) - calendar.ticks(before))[is_open]
    if is_open.mean() < MOSTLY or np.mean(moves == 0) > MOST_COLLISIONS or np.median(moves) > 1 / LEAST_FILL:
        return False
    if isinstance(calendar, Months):
        return len(calendar.days) == 1 or share_on_time(calendar, after) > 0.5
    misses = np.abs((after - before) / calendar.step - (calendar.slots(after) - calendar.slots(before)))
    return bool(np.mean(misses < JITTER) >= MOSTLY)


def _with_opening_times(calendar: Calendar, times: Array) -> Calendar:
    """Closes each time of day, each weekday, and then each step of the week, that is empty by more than chance."""
    if not isinstance(calendar, Steps) or not calendar.is_dated or DAY % calendar.step or calendar.step < MINUTE:
        return calendar
    slots = np.unique(calendar.slots(times))
    week = np.arange(calendar.week)
    rows = np.bincount(slots % calendar.week, minlength=calendar.week)
    chances = (slots[-1] - week) // calendar.week - (slots[0] - 1 - week) // calendar.week
    starts = week * calendar.step + calendar.phase
    is_open = np.ones(calendar.week, bool)
    for groups in (week % round(DAY / calendar.step), (starts // DAY % 7).astype(int), week):
        is_open &= ~_are_closed(np.bincount(groups, rows * is_open), np.bincount(groups, chances * is_open))[groups]
    return calendar if is_open.all() else calendar.model_copy(update={"open_slots": week[is_open].tolist()})


def _are_closed(rows: Array, chances: Array) -> Array:
    """For groups of slots that have so many rows, of so many that they could have."""
    fill = rows / np.maximum(chances, 1)
    usual = np.median(fill[fill >= fill.max() / 2])
    is_rare = (fill <= RARELY * usual) & (chances > 1)
    missed = 1 - rows[~is_rare].sum() / max(chances[~is_rare].sum(), 1)
    return is_rare & (missed ** (chances - rows) * len(rows) < BY_CHANCE)
