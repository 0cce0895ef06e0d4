"""A dataset whose examples are windows over series."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from dlcli.columns.inputs import Input
from dlcli.data.table import SPLITS, Array
from dlcli.encoding.dataset import Dataset, Plot, compact
from dlcli.targets.base import Target
from dlcli.tasks.forecast.timeline import NextWindows, Timeline

PLOTTED_STEPS = 400


@dataclass(frozen=True, kw_only=True)
class WindowDataset(Dataset):
    """A window is known by the table row of its first target step."""

    timeline: Timeline

    @classmethod
    def of(cls, rows: Dataset, timeline: Timeline, assignment: Array) -> Self:
        has_every_target = np.logical_and.reduce(_have_values(rows))
        splits = {name: timeline.windows(assignment == code, has_every_target) for code, name in enumerate(SPLITS)}
        filled = {name: compact(windows, rows.table) for name, windows in splits.items() if len(windows)}
        return cls(rows.encoding, rows.table, rows.arrays, rows.labels, rows.weights, filled, timeline=timeline)

    def rows_read(self, item: Input, examples: Array) -> Array:
        return self.timeline.ahead(examples) if item.ahead else self.timeline.history(examples)

    def inputs(self, examples: Array, keys: Iterable[str] | None = None) -> dict[str, Array]:
        windows = self.windows(self.timeline.history(examples), self.timeline.ahead(examples))
        return windows if keys is None else {key: windows[key] for key in keys}

    def windows(self, history: Array, future: Array) -> dict[str, Array]:
        """The inputs, given each window's table rows."""
        return {
            key: self.arrays[key].take(future if item.ahead else history, axis=0)
            for item in self.encoding.inputs
            for key in item.row_specs()
        }

    def truth(self, target: Target, examples: Array) -> Array:
        if target.source:
            return super().truth(target, examples)
        return self.labels[target.name][self.timeline.ahead(examples), 0]

    def baseline(self, target: Target, examples: Array) -> Array:
        """Each series' last value."""
        if target.source:
            return super().baseline(target, examples)
        last = self.timeline.last_known(examples, self.labels[target.name][:, 0], target.prior[0])
        return np.repeat(last[:, None], self.timeline.window.horizon, axis=1)

    def used_rows(self) -> Array:
        return np.ones(len(self.table), bool)

    def complete_rows(self) -> Array:
        """Those with a value for some target. The rest are the future."""
        return np.logical_or.reduce(_have_values(self))

    def next_windows(self, label: str) -> NextWindows:
        return self.timeline.next_windows(self.complete_rows(), label)

    def new_inputs(self, label: str) -> dict[str, Array]:
        upcoming = self.next_windows(label)
        return self.windows(upcoming.history, upcoming.future)

    def warn(self) -> None:
        self.timeline.report_gaps()

    def plots(self, target: Target, examples: Array, truth: Array, predicted: Array) -> dict[str, Plot]:
        """The first series, and its forecasts of one step ahead."""
        timeline = self.timeline
        shown = np.flatnonzero(timeline.series[examples] == timeline.series[examples[0]])[:PLOTTED_STEPS]
        times = timeline.clock[examples[shown]]
        if timeline.dated:
            times = times.astype("datetime64[s]")

        def draw() -> bytes:
            from dlcli.plots.regression import series

            return series(target.name, times, truth[shown, 0], predicted[shown, 0])

        return {"series": draw}


def _have_values(dataset: Dataset) -> list[Array]:
    """For each target, which rows have a value. A window that is only reconstructed needs none."""
    return [~np.isnan(labels[:, 0]) for labels in dataset.labels.values()] or [np.ones(len(dataset.table), bool)]
