"""Keras's metrics and the user's own, each given labels and predictions in the form that it expects."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import keras
import numpy as np

from dlcli.data.table import Array
from dlcli.global_state import isolated
from dlcli.metrics.direction import Mode, mode_of
from dlcli.metrics.names import Metric
from dlcli.model import catalog
from dlcli.model.factory import KerasFactory
from dlcli.model.guards import is_from_keras, nearest_keras_class
from dlcli.model.losses import OWN_LABELS
from dlcli.targets.base import Target

_NEEDS_CLASSES = (
    "Accuracy",
    "IoU",
    "Crossentropy",
    "Hinge",
    "AUC",
    "Precision",
    "Recall",
    "Positives",
    "Negatives",
    "Sensitivity",
    "F1",
    "FBeta",
)
# These take a weight for each element, and the others one for each row.
_WEIGH_ELEMENTS = ("IoU", "RootMeanSquared", "AUC", "Precision", "Recall", "Positives", "Negatives", "Sensitivity")
_DECLARED: dict[Any, Mode] = {"down": "min", "up": "max"}  # Keras's `_direction`


class KerasMetric:
    """A metric that Keras or the user's code computes."""

    def __init__(self, factory: KerasFactory, target: Target, metric: Metric) -> None:
        assert metric.spec
        self.target = target
        maker = factory.find("metric", metric.spec.type, metric.key)
        self.kind = kind = maker.__name__.title().replace("_", "") if not isinstance(maker, type) else maker.__name__
        own = is_from_keras(maker)
        wrong = not target.has_classes if any(word in kind for word in _NEEDS_CLASSES) else False
        wrong |= kind.startswith("Binary") and target.kind not in ("binary", "multilabel", "regression")
        wrong |= "Categorical" in kind and target.kind == "multilabel"
        if own and wrong:
            raise factory.config.error(
                metric.key, f"{kind} does not suit '{target.name}', which is {target.describe()}."
            )
        named, arguments = catalog.parameters(maker)[0], metric.spec.arguments
        arguments.pop("name", None)
        defaults = {"average": "macro", "num_classes": len(target.classes), "threshold": target.cutoff}
        if target.kind != "multilabel" and kind in ("F1Score", "FBetaScore"):
            del defaults["threshold"]
        if "IoU" in kind:  # Keras counts in integers, which would cut every weight below 1 to 0
            defaults["dtype"] = "float64"
        if "from_logits" in named:  # it is always given probabilities
            arguments["from_logits"] = False
        arguments = {name: value for name, value in defaults.items() if name in named and own} | arguments
        made = factory.make("metric", metric.spec.type, arguments, metric.key)
        self.mode = _mode(made)
        self.metric = made if isinstance(made, keras.Metric) else keras.metrics.MeanMetricWrapper(made, name="metric")
        with factory.errors_at(metric.key, f"{kind} cannot score '{target.name}'", "" if own else OWN_LABELS):
            self._try_out(weights=None)

    def _try_out(self, weights: Array | None) -> None:
        """Score two made-up rows, and forget them."""
        target = self.target
        flat = target.trivial(2).reshape(-1, target.shape[-1])[:2] if target.has_classes else target.trivial(2)
        truth = np.zeros(len(flat), np.int32) if target.kind in ("binary", "multiclass", "mask") else flat.round()
        try:
            self.add(truth, flat, weights)
            self.result()
        finally:
            self.restore(None)

    @property
    def is_mean(self) -> bool:
        """Whether it averages a figure over the rows."""
        return isinstance(self.metric, keras.metrics.Mean) and self.takes_weights

    @cached_property
    def takes_weights(self) -> bool:
        """A class with no sample_weight does not, nor a function that gives one figure for a whole batch."""
        try:
            self._try_out(weights=np.ones(2))
        except Exception:
            return False
        return True

    def add(self, truth: Array, predicted: Array, weights: Array | None = None) -> None:
        truth, predicted = (np.asarray(array, np.float32) for array in self._arranged(truth, predicted))
        if weights is None:
            self.metric.update_state(truth, predicted)
        else:
            self.metric.update_state(truth, predicted, sample_weight=self._broadcast(weights, truth))

    def _broadcast(self, weights: Array, truth: Array) -> Array:
        weights = weights.astype(np.float32)
        keras_class = nearest_keras_class(self.metric).__name__
        if any(word in keras_class for word in _WEIGH_ELEMENTS) and "OneHot" not in keras_class:
            return np.broadcast_to(weights.reshape(-1, *[1] * (truth.ndim - 1)), truth.shape)
        return weights

    def _arranged(self, truth: Array, predicted: Array) -> tuple[Array, Array]:
        target, kind = self.target, self.kind
        if kind in ("Accuracy", "IoU", "MeanIoU"):
            return truth, target.decide(predicted)
        if target.kind in ("regression", "multilabel"):
            return truth, predicted
        if target.kind == "binary":
            if not any(word in kind for word in ("Categorical", "OneHot", "F1", "FBeta")):
                return truth[:, None], predicted
            positive = target.decide(predicted)[:, None] if kind.startswith("F") else predicted
            predicted = np.hstack(
                [-positive if target.output == "scores" and kind[0] != "F" else 1 - positive, positive]
            )
        return truth if "Sparse" in kind else truth[:, None] == np.arange(predicted.shape[-1]), predicted

    def result(self) -> float:
        return float(np.mean(self.metric.result()))

    def state(self) -> list[Array]:
        return [np.asarray(variable.numpy()) for variable in self.metric.variables]

    def restore(self, state: Sequence[Array] | None) -> None:
        self.metric.reset_state()
        for variable, value in zip(self.metric.variables, state or (), strict=bool(state)):
            variable.assign(value)


def _mode(metric: Any) -> Mode | None:
    """From what a metric, a loss or a function declares or inherits."""
    if declared := _DECLARED.get(getattr(metric, "_direction", None)):
        return declared
    makers = type(metric).__mro__ if isinstance(metric, keras.Metric | keras.Loss) else [metric]
    for maker in makers:
        module = getattr(maker, "__module__", "")
        if module.startswith("keras.src.losses"):
            return "min"
        if module.startswith("keras.") and (mode := mode_of(maker.__name__)):
            return mode
    return _mode(metric._fn) if isinstance(metric, keras.metrics.MeanMetricWrapper) else None


@isolated()
def metric_mode(factory: KerasFactory, target: Target, metric: Metric) -> Mode | None:
    """Which way a metric is better, if that can be known."""
    if metric.formula:
        return mode_of(metric.formula)
    assert metric.spec
    loss = factory.config.loss_for(target.name)[0]
    is_the_loss = loss is not None and loss.type == metric.spec.type
    return KerasMetric(factory, target, metric).mode or ("min" if is_the_loss else None)


@isolated()
def keras_metrics(factory: KerasFactory, target: Target, metrics: Sequence[Metric]) -> dict[str, Any]:
    return {metric.name: KerasMetric(factory, target, metric) for metric in metrics if not metric.formula}
