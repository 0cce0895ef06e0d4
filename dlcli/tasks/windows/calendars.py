"""Calendars. Each numbers its steps with consecutive ticks, so that a missing step shows and the next ones are known.

Times are seconds since 1970 on the local clock, or a column's own numbers.
"""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from dlcli.config.frequency import DAY, WEEK, Frequency
from dlcli.data.table import Array

MONTH_END = 31
WEEKS_IN_A_YEAR = 52
LONGEST_WEEK = 672  # steps: one of quarter hours
LONGEST_SEASON = 1440  # steps: a day of minutes
Roll = Literal["forward", "backward"] | None


def commonest(values: Array) -> float:
    distinct, counts = np.unique(values, return_counts=True)
    return float(distinct[np.argmax(counts)])


def months_of(times: Array) -> Array:
    """Counted from January 1970."""
    return _days(times).astype("datetime64[M]").astype(np.int64)


def day_of_month(times: Array) -> Array:
    days = _days(times)
    return (days - days.astype("datetime64[M]")).astype(np.int64) + 1


def _days(times: Array) -> Array:
    return np.floor(times / DAY).astype(np.int64).astype("datetime64[D]")


def _dates(months: Array, days: Array) -> Array:
    """That day of each month, or its last."""
    starts, next_starts = ((months + later).astype("datetime64[M]").astype("datetime64[D]") for later in (0, 1))
    return np.minimum(starts + days - 1, next_starts - 1)


class Steps(BaseModel):
    """Steps of one length. Some of each week's may be closed, such as weekends or nights."""

    model_config = ConfigDict(defer_build=True, frozen=True)

    kind: Literal["steps"] = "steps"
    step: float
    is_dated: bool
    phase: float = 0.0  # where the step numbered 0 lies
    open_slots: list[int] = []  # among the steps of a week from that one; empty if all are open

    @property
    def frequency(self) -> Frequency:
        return Frequency(self.step, "seconds" if self.is_dated else "numbers")

    @property
    def week(self) -> int:
        """In steps, open or not."""
        return round(WEEK / self.step)

    @property
    def season(self) -> int | None:
        """None if only the values can tell."""
        if not self.is_dated:
            return None
        if self.step in (WEEK, 2 * WEEK):
            return WEEKS_IN_A_YEAR * WEEK // int(self.step)
        if self.step == DAY:
            return len(self.open_slots) or self.week
        if DAY % self.step or DAY / self.step > LONGEST_SEASON:
            return None
        each_day = np.bincount(self._day_numbers(np.array(self.open_slots or range(self.week))))
        each_day = each_day[each_day > 0]
        return int(each_day[0] if np.ptp(each_day) == 0 else each_day.sum())

    @property
    def long_season(self) -> int | None:
        """The week, for steps that are shorter than a day."""
        steps = len(self.open_slots) or self.week
        return steps if self.is_dated and self.step < DAY and not DAY % self.step and steps <= LONGEST_WEEK else None

    def _day_numbers(self, slots: Array) -> Array:
        return ((slots * self.step + self.phase) // DAY % 7).astype(int)

    def slots(self, times: Array) -> Array:
        """The nearest step to each time, open or not."""
        return np.floor((times - self.phase) / self.step + 0.5).astype(np.int64)

    def is_open(self, times: Array) -> Array:
        if not self.open_slots:
            return np.ones(len(times), bool)
        return np.isin(self.slots(times) % self.week, self.open_slots)

    def ticks(self, times: Array) -> Array:
        if not self.open_slots:
            return self.slots(times)
        weeks, slots = np.divmod(self.slots(times), self.week)
        return weeks * len(self.open_slots) + np.searchsorted(self.open_slots, slots)

    def times(self, ticks: Array) -> Array:
        slots = ticks
        if self.open_slots:
            weeks, places = np.divmod(ticks, len(self.open_slots))
            slots = weeks * self.week + np.array(self.open_slots)[places]
        return slots * self.step + self.phase

    def continued(self, times: Array, before: Array, steps: Array) -> Array:
        """So many steps from each time: (times, steps). An offset that the time `before` it had too is kept."""
        offsets, earlier = (each - self.times(self.ticks(each)) for each in (times, before))
        habits = offsets * np.isclose(offsets, earlier)  # such as a series' own weekday
        return self.times(self.ticks(times)[:, None] + steps) + habits[:, None]

    def aligned(self, times: Array) -> Self:
        """With its steps where most of these times lie."""
        phases = np.round(times % self.step, 9)
        phase = commonest(phases)
        if np.mean(phases == phase) < 0.5:  # they jitter, around a mean that may wrap
            turn = np.angle(np.exp(2j * np.pi * phases / self.step).mean()) / (2 * np.pi)
            phase = round(turn * 12) % 12 / 12 * self.step
        return self.model_copy(update={"phase": phase})


class Months(BaseModel):
    """Steps of whole months, or two steps in each."""

    model_config = ConfigDict(defer_build=True, frozen=True)

    kind: Literal["months"] = "months"
    months: int
    first_month: int = 0  # of the step numbered 0
    days: list[int] = [1]  # of the month
    roll: Roll = None  # where a date goes that falls on a weekend
    time_of_day: float = 0.0

    @property
    def frequency(self) -> Frequency:
        return Frequency(self.months / len(self.days), "months")

    @property
    def season(self) -> int:
        return 1 if 12 % self.months else 12 // self.months * len(self.days)

    @property
    def long_season(self) -> None:
        return None

    def is_open(self, times: Array) -> Array:
        return np.ones(len(times), bool)

    def ticks(self, times: Array) -> Array:
        periods = (months_of(times) - self.first_month + self.months // 2) // self.months
        if len(self.days) == 1:
            return periods
        return 2 * periods + (day_of_month(times) > sum(self.days) / 2)

    def times(self, ticks: Array) -> Array:
        periods, places = np.divmod(ticks, len(self.days))
        days = _dates(periods * self.months + self.first_month, np.array(self.days)[places])
        if self.roll:
            days = np.busday_offset(days, 0, self.roll)
        return days.astype(np.int64) * float(DAY) + self.time_of_day

    def continued(self, times: Array, before: Array, steps: Array) -> Array:
        """So many steps from each time: (times, steps). A series may keep a month and a day of its own."""
        usual = self.times(self.ticks(times)[:, None] + steps)
        pair = np.array([times, before])
        is_usual = (self.times(self.ticks(pair)) == pair).all(0)
        is_month_end = (day_of_month(pair + DAY) == 1).all(0)
        has_own_day = (is_month_end | (day_of_month(times) == day_of_month(before))) & (len(self.days) == 1)
        days = np.where(is_month_end, MONTH_END, day_of_month(times))
        own = _dates(months_of(times)[:, None] + steps * self.months, days[:, None]).astype(np.int64) * float(DAY)
        return np.where((has_own_day & ~is_usual)[:, None], own + (times % DAY)[:, None], usual)

    def aligned(self, times: Array) -> Self:
        """With the rule that gives most of these dates, such as the last weekday of the month."""
        common = {
            "first_month": int(commonest(months_of(times) % self.months)),
            "time_of_day": commonest(times % DAY),
        }
        days = day_of_month(times)
        if len(self.days) == 1:
            choices = [[MONTH_END], [int(commonest(days))], [1]]
        else:
            first = int(commonest(days))
            others = days[np.abs(days - first) > 7]
            choices = [[1, 15], [15, MONTH_END], sorted([first, int(commonest(others))]) if len(others) else [1, 16]]
        rolls: tuple[Roll, ...] = (None, "forward", "backward")
        rules = [self.model_copy(update=common | {"days": each, "roll": roll}) for roll in rolls for each in choices]
        return max([self, *rules], key=lambda rule: share_on_time(rule, times))


Calendar = Annotated[Steps | Months, Field(discriminator="kind")]


def share_on_time(calendar: Calendar, times: Array) -> float:
    """Of the times, how many are exactly those of a step."""
    return float(np.mean(calendar.times(calendar.ticks(times)) == times))


def calendar_of(frequency: Frequency) -> Calendar:
    if frequency.unit != "months":
        return Steps(step=frequency.size, is_dated=frequency.unit == "seconds")
    return Months(months=1, days=[1, 15]) if frequency.size < 1 else Months(months=int(frequency.size))
