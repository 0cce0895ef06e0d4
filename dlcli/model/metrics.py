"""Keras's metrics and the user's own, each given labels and predictions in the form that it expects."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np

from dlcli.data.table import Array
from dlcli.data.targets import Target
from dlcli.evaluation.names import Metric
from dlcli.model import catalog
from dlcli.model.losses import OWN_LABELS
from dlcli.model.objects import Objects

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


class KerasMetric:
    def __init__(self, objects: Objects, target: Target, metric: Metric) -> None:
        assert metric.spec
        self.target = target
        maker = objects.find("metric", metric.spec.type, metric.key)
        self.kind = kind = maker.__name__.title().replace("_", "") if not isinstance(maker, type) else maker.__name__
        own = maker.__module__.startswith("keras.")
        wrong = not target.has_classes if any(word in kind for word in _NEEDS_CLASSES) else False
        wrong |= kind.startswith("Binary") and target.kind not in ("binary", "multilabel", "regression")
        wrong |= "Categorical" in kind and target.kind == "multilabel"
        if own and wrong:
            raise objects.config.error(
                metric.key, f"{kind} does not suit '{target.name}', which is {target.describe()}."
            )
        named, arguments = catalog.parameters(maker)[0], metric.spec.arguments
        arguments.pop("name", None)
        defaults = {"average": "macro", "num_classes": len(target.classes), "threshold": target.cutoff}
        if target.kind != "multilabel" and kind in ("F1Score", "FBetaScore"):
            del defaults["threshold"]
        if "from_logits" in named:  # it is always given probabilities
            arguments["from_logits"] = False
        arguments = {name: value for name, value in defaults.items() if name in named and own} | arguments
        made = objects.make("metric", metric.spec.type, arguments, metric.key)
        self.metric = made if isinstance(made, keras.Metric) else keras.metrics.MeanMetricWrapper(made, name="metric")
        with objects.blaming(metric.key, f"{kind} cannot score '{target.name}'", "" if own else OWN_LABELS):
            flat = target.trivial(2).reshape(-1, target.shape[-1])[:2] if target.has_classes else target.trivial(2)
            self.add(
                np.zeros(len(flat), np.int32) if target.kind in ("binary", "multiclass", "mask") else flat.round(), flat
            )
            self.result()
        self.restore(None)

    def add(self, truth: Array, predicted: Array) -> None:
        self.metric.update_state(*(np.asarray(array, np.float32) for array in self._arranged(truth, predicted)))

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


def keras_metrics(objects: Objects, target: Target, metrics: Sequence[Metric]) -> dict[str, Any]:
    return {metric.name: KerasMetric(objects, target, metric) for metric in metrics if not metric.formula}
