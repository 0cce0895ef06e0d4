"""A dataset whose examples are windows over series."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from dlcli.columns.inputs import Input
from dlcli.config.schema import Window
from dlcli.data.table import SPLITS, Array
from dlcli.encoding.dataset import Dataset, compact
from dlcli.encoding.gallery import Gallery
from dlcli.errors import InputError
from dlcli.events import log
from dlcli.targets.base import Target
from dlcli.tasks.windows.gallery import SeriesGallery
from dlcli.tasks.windows.timeline import NO_ROW, Timeline

LAST_VALUE = "the last value"


@dataclass(frozen=True, kw_only=True)
class WindowDataset(Dataset):
    """Windows of whole rows. A window is known by the table row of its first target step."""

    timeline: Timeline
    window: Window

    @classmethod
    def of(cls, rows: Dataset, timeline: Timeline, window: Window, assignment: Array) -> Self:
        assert window.length
        has_every_target = np.logical_and.reduce(have_values(rows))
        splits = {}
        for code, name in enumerate(SPLITS):
            windows = _whole_windows(timeline, (assignment == code) & has_every_target, window.length, window.horizon)
            if len(windows):
                splits[name] = compact(windows, rows.table)
        parts = (rows.encoding, rows.table, rows.arrays, rows.labels, rows.weights, splits)
        return cls(*parts, timeline=timeline, window=window)

    @property
    def length(self) -> int:
        assert self.window.length
        return self.window.length

    def history(self, examples: Array) -> Array:
        return self.timeline.around(examples, -self.length, self.length)

    def ahead(self, examples: Array) -> Array:
        return self.timeline.around(examples, 0, self.window.horizon)

    def scored_steps(self, examples: Array) -> Array:
        """The rows ahead, with NO_ROW for those that are not the window's to predict."""
        return self.ahead(examples)

    def rows_read(self, item: Input, examples: Array) -> Array:
        return self.ahead(examples) if item.ahead else self.history(examples)

    def inputs(self, examples: Array, keys: Iterable[str] | None = None) -> dict[str, Array]:
        windows = self.windows(self.history(examples), self.ahead(examples))
        return windows if keys is None else {key: windows[key] for key in keys}

    def windows(self, history: Array, future: Array) -> dict[str, Array]:
        """The inputs, given each window's table rows."""
        return {
            key: self.arrays[key].take(future if item.ahead else history, axis=0)
            for item in self.encoding.inputs
            for key in item.row_specs()
        }

    def values(self, target: Target, rows: Array) -> Array:
        """NaN for NO_ROW."""
        return np.where(rows == NO_ROW, np.nan, self.labels[target.name][rows, 0])

    def truth(self, target: Target, examples: Array) -> Array:
        if target.source:
            return super().truth(target, examples)
        return self.values(target, self.scored_steps(examples))

    def baselines(self, target: Target, examples: Array) -> dict[str, Array]:
        if target.source:
            return super().baselines(target, examples)
        last = latest_values(self.values(target, self.history(examples)), target.prior[0])
        return {LAST_VALUE: np.repeat(last[:, None], target.shape[0], axis=1)}

    def used_rows(self) -> Array:
        return np.ones(len(self.table), bool)

    def complete_rows(self) -> Array:
        """Those with a value for some target. The rest are the future."""
        return np.logical_or.reduce(have_values(self))

    def series_name(self, row: int) -> str:
        cells = self.table.take(np.array([row]), self.window.series)
        return ", ".join(str(cells[name].cells()[0]) for name in self.window.series)

    def latest_rows(self, label: str) -> Array:
        """For each series to forecast, its last row with a target. `label` names the data in errors."""
        timeline = self.timeline
        latest = timeline.last_rows(self.complete_rows())
        counts = np.where(latest == NO_ROW, 0, timeline.slot_of[latest] - timeline.starts[:-1] + 1)
        if (counts < self.length).any():
            series = int(np.argmax(counts < self.length))
            raise InputError(
                f"{label}: {self.which(timeline.rows[timeline.starts[series]])} has {counts[series]} rows with a"
                f" target, but a forecast needs the last {self.length}."
            )
        self.require_future(latest, label)
        return latest

    def which(self, row: int) -> str:
        return f"the series '{self.series_name(row)}'" if self.window.series else "the series"

    def require_future(self, latest: Array, label: str) -> None:
        """The columns that are known in advance must reach to the end of each forecast."""
        timeline = self.timeline
        horizon = self.window.horizon
        is_short = timeline.slot_of[latest] + horizon >= timeline.starts[timeline.series_of[latest] + 1]
        if self.window.known and is_short.any():
            row = latest[is_short][:1]
            (last,) = timeline.spell(timeline.times_around(row, horizon, 1)[0])
            raise InputError(
                f"{label}: {self.which(row[0])} needs {horizon} more rows than its last target, up to {last}, with the"
                f" target empty, that give {', '.join(self.window.known)}."
            )

    def inputs_after(self, latest: Array) -> dict[str, Array]:
        """Of the windows that end with these rows."""
        history = self.timeline.around(latest, 1 - self.length, self.length)
        return self.windows(history, self.timeline.around(latest, 1, self.window.horizon))

    def new_inputs(self, label: str) -> dict[str, Array]:
        return self.inputs_after(self.latest_rows(label))

    def warn(self) -> None:
        self.warn_of_gaps("Windows count rows, so they reach across them")

    def warn_of_gaps(self, consequence: str) -> None:
        timeline = self.timeline
        count, steps, row = timeline.gaps
        if count:
            first = timeline.spell(timeline.time(np.array([row])))[0]
            where = f" in {self.which(row)}" if self.window.series else ""
            log.warning(
                f"The data has {count:,} gap(s), of {steps:,} step(s) in all, the first after {first}{where}."
                f" {consequence}"
            )

    def gallery(self, target: Target) -> Gallery | None:
        return None if target.source else SeriesGallery(self, target)


def _whole_windows(timeline: Timeline, is_usable: Array, length: int, horizon: int) -> Array:
    """Those with a full history in their series, and every target step usable."""
    slots = np.arange(length, len(timeline.rows) - horizon + 1)
    series = timeline.series_of[timeline.rows]
    usable = np.concatenate([[0], np.cumsum(is_usable[timeline.rows])])
    is_in_one_series = series[slots - length] == series[slots + horizon - 1]
    has_every_step = usable[slots + horizon] - usable[slots] == horizon
    return timeline.rows[slots[is_in_one_series & has_every_step]]


def latest_values(past: Array, otherwise: Array | float) -> Array:
    """The last of each window's values that is not missing. Its steps are the second axis."""
    steps_back = np.argmax(~np.isnan(past[:, ::-1]), axis=1)
    latest = np.take_along_axis(past, np.expand_dims(past.shape[1] - 1 - steps_back, 1), axis=1)[:, 0]
    return np.where(np.isnan(latest), otherwise, latest)


def have_values(dataset: Dataset) -> list[Array]:
    """For each target, which rows have a value. A window that is only reconstructed needs none."""
    return [~np.isnan(labels[:, 0]) for labels in dataset.labels.values()] or [np.ones(len(dataset.table), bool)]
