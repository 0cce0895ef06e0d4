"""Keras's metrics and the user's own, each given labels and predictions in the form that it expects."""

from collections.abc import Mapping, Sequence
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
from dlcli.patches.keras_metrics import declared_mode, is_keras_loss, wrapped_function
from dlcli.targets.base import Target

# These take a weight for each element, and the others one for each row.
_WEIGH_ELEMENTS = ("IoU", "RootMeanSquared", "AUC", "Precision", "Recall", "Positives", "Negatives", "Sensitivity")


class KerasMetric:
    """A metric that Keras or the user's code computes."""

    def __init__(self, factory: KerasFactory, target: Target, metric: Metric) -> None:
        assert metric.spec
        self.target = target
        maker = factory.find("metric", metric.spec.type, metric.key)
        self.class_name = maker.__name__ if isinstance(maker, type) else maker.__name__.title().replace("_", "")
        is_keras = is_from_keras(maker)
        if is_keras and not target.suits_keras_metric(self.class_name):
            raise factory.config.error(
                metric.key, f"{self.class_name} does not suit '{target.name}', which is {target.describe()}."
            )
        made = factory.make("metric", metric.spec.type, self._arguments(maker, metric.spec.arguments), metric.key)
        self.mode = _mode(made)
        self.metric = made if isinstance(made, keras.Metric) else keras.metrics.MeanMetricWrapper(made, name="metric")
        advice = "" if is_keras else OWN_LABELS
        with factory.errors_at(metric.key, f"{self.class_name} cannot score '{target.name}'", advice):
            self._try_out(weights=None)

    def _arguments(self, maker: Any, stated: Mapping[str, object]) -> dict[str, object]:
        parameters = catalog.parameters(maker)[0]
        defaults = dict(self.target.keras_metric_defaults(self.class_name))
        if "IoU" in self.class_name:  # Keras counts in integers, which would cut every weight below 1 to 0
            defaults["dtype"] = "float64"
        arguments = {name: value for name, value in defaults.items() if name in parameters and is_from_keras(maker)}
        arguments |= {name: value for name, value in stated.items() if name != "name"}
        if "from_logits" in parameters:  # it is always given probabilities
            arguments["from_logits"] = False
        return arguments

    def _try_out(self, weights: Array | None) -> None:
        """Score two made-up rows, and forget them."""
        try:
            self.add(*self.target.made_up_rows(), weights)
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
        arranged = self.target.for_keras_metric(self.class_name, truth, predicted)
        truth, predicted = (np.asarray(array, np.float32) for array in arranged)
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
    if declared := declared_mode(metric):
        return declared
    makers = type(metric).__mro__ if isinstance(metric, keras.Metric | keras.Loss) else [metric]
    for maker in makers:
        module = getattr(maker, "__module__", "")
        if is_keras_loss(maker):
            return "min"
        if module.startswith("keras.") and (mode := mode_of(maker.__name__)):
            return mode
    return _mode(wrapped_function(metric)) if isinstance(metric, keras.metrics.MeanMetricWrapper) else None


@isolated()
def metric_mode(factory: KerasFactory, target: Target, metric: Metric) -> Mode | None:
    """Which way a metric is better, if that can be known."""
    if metric.formula:
        return target.State.formulas[metric.formula].mode
    assert metric.spec
    loss = factory.config.loss_for(target.name)[0]
    is_the_loss = loss is not None and loss.type == metric.spec.type
    return KerasMetric(factory, target, metric).mode or ("min" if is_the_loss else None)


@isolated()
def keras_metrics(factory: KerasFactory, target: Target, metrics: Sequence[Metric]) -> dict[str, KerasMetric]:
    return {metric.name: KerasMetric(factory, target, metric) for metric in metrics if not metric.formula}
