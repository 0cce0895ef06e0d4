"""Sample, class and loss weights. Their scale cannot spoil a run, and the figures that pick an epoch count them."""

from dataclasses import replace
from functools import partial

import numpy as np

from dlcli.config.schema import Data, Training
from dlcli.data.table import Array
from dlcli.encoding.dataset import Dataset
from dlcli.model.factory import KerasFactory
from dlcli.model.metrics import keras_metrics
from dlcli.model.objective import Objective
from dlcli.targets.base import Target
from dlcli.training.monitor import Monitor
from dlcli.training.tracking import TrackedMetrics

# Weights that the config states count as they stand, as in Keras, while their scale is within this factor of 1.
USUAL_SCALE = 100


def _label_weights(target: Target, class_weights: Array | None, truth: Array, sample_weights: Array | None) -> Array:
    row_weights = np.ones(len(truth)) if sample_weights is None else sample_weights.astype(float)
    weights = target.label_weights(truth, row_weights)
    return weights if class_weights is None else weights * class_weights[truth]


def weighted_metrics(
    factory: KerasFactory, dataset: Dataset, objective: Objective, monitor: Monitor
) -> list[TrackedMetrics]:
    """For this target's metrics that pick an epoch. Chosen without the weights, the epoch would undo them."""
    target = objective.target
    tracked = []
    for metric in monitor.metrics[target.name]:
        if not monitor.watches(target.name, metric.name):
            continue
        external = keras_metrics(factory, target, [metric])
        # The other metrics score each class on its own, so class weights would only distort them.
        is_mean = target.State.formulas[metric.formula].is_row_mean if metric.formula else external[metric.name].is_mean
        class_weights = objective.class_weights if is_mean else None
        if dataset.weights is None and class_weights is None:
            continue
        if external and not external[metric.name].takes_weights:
            raise factory.config.error(
                metric.key,
                f"'{metric.name}' picks the epoch, so it must count the rows' weights, but it cannot. Let a function"
                " return a value for each row, or a class's update_state take sample_weight; or monitor another"
                " figure.",
            )
        state = target.State(target, [metric], external)
        tracked.append(TrackedMetrics(state, partial(_label_weights, target, class_weights)))
    return tracked


def scale_sample_weights(data: Data, dataset: Dataset) -> Dataset:
    """A dataset whose training rows weigh 1 on average. Else the scale would act as a learning rate, or underflow."""
    if dataset.weights is None:
        return dataset
    for split in _deciding_splits(dataset):
        if not dataset.weights[dataset.splits[split]].any():
            raise data.error(
                ("data", "weight"),
                f"every {split} row has the weight 0, so none of them would count. Give some a weight above 0, or"
                " remove data.weight.",
            )
    weights = dataset.weights / dataset.weights[dataset.splits["train"]].max()  # so that their sum cannot overflow
    return replace(dataset, weights=weights / weights[dataset.splits["train"]].mean())


def scale_objectives(training: Training, dataset: Dataset, objectives: list[Objective]) -> list[Objective]:
    """Objectives whose largest loss weight, and mean class weight, are brought to 1 if they are far from it."""
    largest = max(objective.weight for objective in objectives)
    if not largest:
        raise training.error(
            ("training", "loss_weights"), "every target has the weight 0, so nothing would be learnt. Raise one."
        )
    return [
        replace(
            objective,
            weight=objective.weight / _divisor(largest),
            class_weights=_scaled_class_weights(training, dataset, objective),
        )
        for objective in objectives
    ]


def _divisor(scale: float) -> float:
    return 1.0 if 1 / USUAL_SCALE <= scale <= USUAL_SCALE else scale


def _deciding_splits(dataset: Dataset) -> list[str]:
    return [split for split in ("train", "validation") if split in dataset.splits]


def _scaled_class_weights(training: Training, dataset: Dataset, objective: Objective) -> Array | None:
    if objective.class_weights is None:
        return None
    means = {split: _mean_class_weight(dataset, objective, split) for split in _deciding_splits(dataset)}
    for split, mean in means.items():
        if not mean:
            raise training.error(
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
        with_classes += _label_weights(target, objective.class_weights, truth, sample_weights).sum()
        without += _label_weights(target, None, truth, sample_weights).sum()
    return with_classes / without if without else 0.0
