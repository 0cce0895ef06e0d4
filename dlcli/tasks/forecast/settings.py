"""Fills in what `data.window` leaves out, and decides which columns a default forecast reads."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dlcli.columns.base import Settings
from dlcli.config.frequency import DAY, ROWS, WEEK
from dlcli.config.schema import Window
from dlcli.registry import COLUMN_TYPES
from dlcli.tasks.base import TaskData
from dlcli.tasks.forecast.probe import Probe
from dlcli.tasks.forecast.profile import choose_smoothing, find_season
from dlcli.tasks.forecast.sample import SeriesSample
from dlcli.tasks.forecast.smoothing import Smoothing
from dlcli.tasks.windows.calendars import Steps
from dlcli.tasks.windows.rhythm import Rhythm

CYCLES_SEEN = 6  # horizons or seasons, in a window
WEEKS_SEEN = 4  # with steps that are shorter than a day
SHORTEST_LENGTH = 16
LONG_LENGTH = 512  # past this, a window has only two cycles
USUAL_SAMPLES = 40_000  # in an epoch; past this, they grow as the cube root of the windows
FEW_SAMPLES = 4000  # below this, a default model draws each window several times, to get enough steps
MOST_REPEATS = 3
PROBED_TARGETS = 8  # more targets than this always share their weights
PROBED_COLUMNS = 60
YEARS_FOR_DATES = 2  # with fewer, a date would only name the training rows
YEAR = 365 * DAY
USUAL_BLEND = 0.5
BLEND_OF_A_WALK = 0.05  # where no smoothing beats the last value, what the network learns is likely noise
FEW_WINDOWS = 30  # that do not overlap; with so many, the network counts half as much
BLEND_WITH_KNOWN = 0.9  # only the network can see those columns


@dataclass(frozen=True)
class WindowFinder:
    """Looks at the training rows only."""

    given: TaskData
    stated: Window
    order: str
    rhythm: Rhythm
    sample: SeriesSample

    def window(self) -> Window:
        """With every key filled in."""
        stated = self.stated
        frequency = str(self.rhythm.calendar.frequency) if self.rhythm.is_kept else ROWS
        found = {
            "frequency": stated.frequency or frequency,
            "season": self.season,
            "length": self.length,
            "static": self.static,
            "shared": self.is_shared,
            "smoothing": self.has_smoothing,
            "samples": stated.samples or self._samples(),
        }
        return stated.model_copy(update=found)

    @property
    def is_default(self) -> bool:
        return not self.given.has_model

    @property
    def _reads_targets(self) -> bool:
        """Whether every target is an input, on the scale of its window."""
        data = self.given.data
        return all(
            name in self.given.features and data.column(name).options.get("scale", "window") == "window"
            for name in self.given.targets
        )

    @property
    def has_smoothing(self) -> bool:
        return self.is_default and self._reads_targets if self.stated.smoothing is None else self.stated.smoothing

    @cached_property
    def season(self) -> int:
        by_calendar = self.rhythm.calendar.season if self.rhythm.is_kept else None
        return self.stated.season or by_calendar or find_season(self.sample, self.given.targets[0])

    @property
    def week(self) -> int | None:
        """A second season, beside the day."""
        return self.rhythm.calendar.long_season if self.rhythm.is_kept and self.stated.frequency != ROWS else None

    @cached_property
    def length(self) -> int:
        if self.stated.length:
            return self.stated.length
        cycle = max(self.stated.horizon, self.season)
        wanted = max(CYCLES_SEEN * cycle, SHORTEST_LENGTH)
        wanted = min(wanted, max(LONG_LENGTH, 2 * cycle))
        timeline = self.sample.timeline
        latest = timeline.last_rows(self.sample.is_training)
        longest = int((timeline.slot_of[latest] - timeline.starts[:-1])[latest >= 0].max(initial=0)) + 1
        if week := self.week:
            affordable = min(2 * LONG_LENGTH, longest // 4) // week  # most training windows should be whole
            wanted = max(wanted, week * max(min(WEEKS_SEEN, affordable), 2))
        return min(wanted, max(longest, 2))

    def _samples(self) -> int:
        copies = len(self.given.targets) if self.is_shared else 1
        windows = max(int(self.sample.is_training.sum()) - self.sample.timeline.series_count, 1)
        seen = min(windows * copies, USUAL_SAMPLES * (windows * copies / USUAL_SAMPLES) ** (1 / 3))
        if self.is_default:
            seen = max(seen, min(MOST_REPEATS * seen, FEW_SAMPLES))
        return max(round(seen / copies), 1)

    @cached_property
    def smoothing(self) -> Smoothing | None:
        if not self.has_smoothing:
            return None
        seasons = [self.season, self.week] if self.week else [self.season]
        targets = self.given.targets[:PROBED_TARGETS]
        return choose_smoothing(self.sample, targets, seasons, self.length, self.stated.horizon)

    def usual_blend(self) -> float:
        """How much of the network's correction counts, before the validation windows are seen."""
        if self.stated.known:
            return BLEND_WITH_KNOWN
        windows = int(self.sample.is_training.sum()) * len(self.given.targets) / self.stated.horizon
        usual = USUAL_BLEND if self.smoothing and self.smoothing.averages else BLEND_OF_A_WALK
        return round(usual * windows / (windows + FEW_WINDOWS), 2)

    # Columns

    @property
    def has_dates_apart(self) -> bool:
        """Whether the date is read once, and not at every step."""
        is_free = self.order in self.given.features and self.order not in self.stated.known
        return self.has_smoothing and is_free and not self.given.data.inputs

    def column_defaults(self) -> dict[str, Settings]:
        scaled = list(self.given.targets)
        if self.is_default:
            past = [name for name in self._others if name not in self.static]
            scaled += [name for name in past if COLUMN_TYPES[self.given.features[name]].is_quantity]
        defaults: dict[str, Settings] = {name: {"scale": "window"} for name in scaled}
        if self.is_default and self.has_dates_apart:
            defaults[self.order] = {"trend": False}
        return defaults

    @cached_property
    def _others(self) -> list[str]:
        """The features that have no part of their own."""
        own = {*self.given.targets, *self.stated.known, self.order}
        return [name for name in self.given.features if name not in own]

    def _is_asked_for(self, name: str) -> bool:
        return bool(self.given.data.inputs) or name in (
            *self.given.data.columns,
            *self.stated.static,
            *self.stated.known,
        )

    def _is_packable(self, name: str) -> bool:
        column_type = COLUMN_TYPES[self.given.features[name]]
        return not (column_type.is_tensor or column_type.is_free_form)

    @cached_property
    def _constants(self) -> list[str]:
        return [
            name for name in self._others if self._is_packable(name) and self.sample.is_constant_within_series(name)
        ]

    @cached_property
    def static(self) -> list[str]:
        for name in self.stated.static:
            if name not in self._constants:
                message = f"'{name}' must be a number, a category or tags that never change within a series."
                raise self.given.data.error(("data", "window", "static"), message)
        if self.stated.static or not self.is_default or self.given.data.inputs:
            return self.stated.static
        return [name for name in self._constants if name not in self.unused]

    @cached_property
    def reads_dates(self) -> bool:
        """Whether the default model is told the date: where the year is far longer than a window, and seen twice."""
        calendar = self.rhythm.calendar
        if not (self.has_smoothing and isinstance(calendar, Steps) and calendar.is_dated and calendar.step <= WEEK):
            return False
        times = self.sample.timeline.time(np.flatnonzero(self.sample.is_sampled))
        return bool(np.ptp(times) >= YEARS_FOR_DATES * YEAR)

    @cached_property
    def unused(self) -> dict[str, str]:
        """The columns that a default forecast leaves out, each with the reason."""
        if not self.is_default:
            return {}
        reasons = {name: self._why_unused(name) for name in self._others if not self._is_asked_for(name)}
        if self.order in self.given.features and not self.reads_dates and not self._is_asked_for(self.order):
            reasons[self.order] = "the order of the rows"
        return {name: reason for name, reason in reasons.items() if reason}

    def _why_unused(self, name: str) -> str | None:
        is_quantity = COLUMN_TYPES[self.given.features[name]].is_quantity
        if name.lower() == "time" and COLUMN_TYPES[self.given.features[name]].is_time:
            return "part of the order of the rows"
        if name in self._constants:
            values = len(np.unique(self.sample.codes(name)))
            if values == 1:
                return "constant in the training rows"
            is_name = values == len(np.unique(self.sample.series)) and (name in self.stated.series or not is_quantity)
            return "the name of a series" if is_name else None
        if not self._is_packable(name):
            return "no number or category"
        if self._others.index(name) >= PROBED_COLUMNS:
            return "one of too many columns to try"
        if any(probe.is_helped_by(name, is_quantity) for probe in self._probes):
            return None
        return "of no help from its past alone (if known in advance, add it to data.window.known)"

    @cached_property
    def _probes(self) -> list[Probe]:
        targets = self.given.targets[:PROBED_TARGETS]
        return [Probe(self.sample, name, self.length, self.stated.horizon, self.season) for name in targets]

    @cached_property
    def is_shared(self) -> bool:
        """Targets share their weights, unless one's past helps to forecast another."""
        targets = self.given.targets
        can_share = len(targets) > 1 and self._reads_targets and not self.given.data.inputs
        if self.stated.shared and len(targets) > 1 and not can_share:
            message = "the targets can only share weights with scale: window, and without data.inputs."
            raise self.given.data.error(("data", "window", "shared"), message)
        if self.stated.shared is not None or not self.is_default or not can_share:
            return bool(self.stated.shared) and can_share
        if len(targets) > PROBED_TARGETS or self.stated.known:
            return len(targets) > PROBED_TARGETS  # each target may answer the known columns in its own way
        pairs = ((probe, name) for probe in self._probes for name in targets if name != probe.target)
        return not any(probe.is_helped_by(name, is_quantity=True) for probe, name in pairs)
