"""Sample, class and loss weights. Their scale cannot spoil a run, and the figures that pick an epoch count them."""

from dataclasses import replace
from typing import Any

import numpy as np

from dlcli.config.schema import Config
from dlcli.data.table import Array
from dlcli.encoding.dataset import Dataset
from dlcli.metrics.names import Metric
from dlcli.metrics.state import MetricState
from dlcli.model.factory import KerasFactory
from dlcli.model.metrics import keras_metrics
from dlcli.model.objective import Objective
from dlcli.training.monitor import Monitor

# The other formulas for classes score each class on its own, so class weights would only distort them.
MEANS_OVER_ROWS = ("log_loss", "accuracy")
# Weights that the config states count as they stand, as in Keras, while their scale is within this factor of 1.
USUAL_SCALE = 100


class WeightedMetricState(MetricState):
    """Metrics in which each row counts by its sample weight and its class's weight."""

    def __init__(
        self, objective: Objective, metrics: list[Metric], outside: dict[str, Any], class_weights: Array | None
    ) -> None:
        super().__init__(objective.target, metrics, outside)
        self.class_weights = class_weights

    def add(self, truth: Array, predicted: Array, weights: Array | None = None) -> None:
        super().add(truth, predicted, _label_weights(self.target.kind, truth, weights, self.class_weights))


def _label_weights(kind: str, truth: Array, sample_weights: Array | None, class_weights: Array | None) -> Array:
    """One for each row, or for each pixel of a mask."""
    weights = np.ones(len(truth)) if sample_weights is None else sample_weights.astype(float)
    if kind == "mask":
        weights = weights.reshape(-1, *[1] * (truth.ndim - 1)) * (truth >= 0)
    return weights if class_weights is None else weights * class_weights[truth]


def weighted_tallies(
    factory: KerasFactory, dataset: Dataset, objective: Objective, monitor: Monitor
) -> list[MetricState]:
    """For this target's metrics that pick an epoch. Chosen without the weights, the epoch would undo them."""
    target = objective.target
    tallies: list[MetricState] = []
    for metric in monitor.metrics[target.name]:
        if not monitor.watches(target.name, metric.name):
            continue
        outside = keras_metrics(factory, target, [metric])
        is_mean = outside[metric.name].is_mean if outside else metric.formula in MEANS_OVER_ROWS
        class_weights = objective.class_weights if is_mean else None
        if dataset.weights is None and class_weights is None:
            continue
        if outside and not outside[metric.name].takes_weights:
            raise factory.config.error(
                metric.key,
                f"'{metric.name}' picks the epoch, so it must count the rows' weights, but it cannot. Let a function"
                " return a value for each row, or a class's update_state take sample_weight; or monitor another"
                " figure.",
            )
        tallies.append(WeightedMetricState(objective, [metric], outside, class_weights))
    return tallies


def scale_sample_weights(config: Config, dataset: Dataset) -> Dataset:
    """A dataset whose training rows weigh 1 on average. Else the scale would act as a learning rate, or underflow."""
    if dataset.weights is None:
        return dataset
    for split in _deciding_splits(dataset):
        if not dataset.weights[dataset.splits[split]].any():
            raise config.error(
                ("data", "weight"),
                f"every {split} row has the weight 0, so none of them would count. Give some a weight above 0, or"
                " remove data.weight.",
            )
    weights = dataset.weights / dataset.weights[dataset.splits["train"]].max()  # so that their sum cannot overflow
    return replace(dataset, weights=weights / weights[dataset.splits["train"]].mean())


def scale_objectives(config: Config, dataset: Dataset, objectives: list[Objective]) -> list[Objective]:
    """Objectives whose largest loss weight, and mean class weight, are brought to 1 if they are far from it."""
    largest = max(objective.weight for objective in objectives)
    if not largest:
        raise config.error(
            ("training", "loss_weights"), "every target has the weight 0, so nothing would be learnt. Raise one."
        )
    return [
        replace(
            objective,
            weight=objective.weight / _divisor(largest),
            class_weights=_scaled_class_weights(config, dataset, objective),
        )
        for objective in objectives
    ]


def _divisor(scale: float) -> float:
    return 1.0 if 1 / USUAL_SCALE <= scale <= USUAL_SCALE else scale


def _deciding_splits(dataset: Dataset) -> list[str]:
    return [split for split in ("train", "validation") if split in dataset.splits]


def _scaled_class_weights(config: Config, dataset: Dataset, objective: Objective) -> Array | None:
    if objective.class_weights is None:
        return None
    means = {split: _mean_class_weight(dataset, objective, split) for split in _deciding_splits(dataset)}
    for split, mean in means.items():
        if not mean:
            raise config.error(
                ("training", "class_weight"),
                f"every {split} row of '{objective.target.name}' has the weight 0, so none of them would count. Give"
                " their classes a weight above 0.",
            )
    return objective.class_weights / _divisor(means["train"])


def _mean_class_weight(dataset: Dataset, objective: Objective, split: str) -> float:
    """Over the split's labels, each counted by its sample weight."""
    target = objective.target
    with_classes = without = 0.0
    for rows in dataset.pieces(dataset.splits[split]):
        truth = dataset.truth(target, rows)
        sample_weights = None if dataset.weights is None else dataset.weights[rows]
        with_classes += _label_weights(target.kind, truth, sample_weights, objective.class_weights).sum()
        without += _label_weights(target.kind, truth, sample_weights, None).sum()
    return with_classes / without if without else 0.0
