"""The targets' metrics as training goes, for the history."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from dlcli.data.table import Array
from dlcli.metrics.state import MetricState
from dlcli.tasks.step import Batch

LabelWeights = Callable[[Array, Array | None], Array]  # from the truth and the sample weights


@dataclass(frozen=True)
class TrackedMetrics:
    """Some of one target's metrics. They count every label alike, unless they have `label_weights`."""

    state: MetricState[Any]
    label_weights: LabelWeights | None = None

    def add(self, batch: Batch, predictions: Mapping[str, Array]) -> None:
        key = self.state.target.key
        truth = batch.labels[key]
        weights = self.label_weights(truth, batch.sample_weights) if self.label_weights else None
        self.state.add(truth, predictions[key], weights)
