"""What all the kinds of target that are numbers share."""

import math
from collections.abc import Iterable
from typing import Any, Self

import numpy as np

from dlcli.config.columns import ColumnConfig
from dlcli.data.moments import Moments
from dlcli.data.table import Array
from dlcli.metrics.regression import RegressionState
from dlcli.metrics.score import Score, Verdict
from dlcli.targets import verdicts
from dlcli.targets.base import Target, TargetFitting
from dlcli.targets.outputs import BOUNDS, ENTROPIES, Head, LossInfo, LossInputs, OutputLayer, OutputMismatch
from dlcli.targets.predictions import Predictions

LEAST_RMSE_GAIN = 0.01  # on many rows even a tiny gain passes its noise; this is the least that is worth a word
FAR_WORSE = 1.5  # times the baseline's rmse
MOST_MEANS = 65_536  # a larger target has a prior for each channel, and not for each element
MOST_SHOWN_VALUES = 8
# Keras's metrics that have one of these words in their names.
_FOR_CLASSES = (
    *("Accuracy", "IoU", "Crossentropy", "Hinge", "AUC", "Precision", "Recall"),
    *("Positives", "Negatives", "Sensitivity", "F1", "FBeta"),
)


class Regression(Target):
    """A target of numbers. The network predicts (value - shift) / spread."""

    State = RegressionState
    problem = "regression"
    logit_activations = ("sigmoid",)
    ensemble_metric = "rmse"
    search_metric = "rmse"
    plots_values = True

    low: float = 0.0
    high: float = 1.0
    shift: list[float] = [0.0]
    spread: list[float] = [1.0]

    @classmethod
    def fit(cls, fitting: TargetFitting) -> Self:
        encoder = fitting.encoder
        fields = {"name": encoder.name, "key": fitting.key, "encoder": encoder, "shape": list(encoder.shape)}
        return cls.model_validate(fields | encoder.scaling._asdict())

    def with_prior(self, training_truth: Iterable[Array]) -> Self:
        size = math.prod(self.shape)
        moments = Moments()
        for truth in training_truth:
            moments.add(truth.reshape(-1, size if size <= MOST_MEANS else self.shape[-1]).astype(float))
        measured = {"prior": moments.mean.tolist(), "low": float(moments.low.min()), "high": float(moments.high.max())}
        return self.model_copy(update=measured)

    def describe(self) -> str:
        return f"numbers of shape {tuple(self.shape)}"

    @property
    def dtype(self) -> str:
        """float32 cannot tell large, close values apart."""
        return "float64" if (np.abs(self.shift) > 1e3 * np.array(self.spread)).any() else "float32"

    @property
    def is_spatial(self) -> bool:
        return self.is_picture

    @property
    def is_unscaled(self) -> bool:
        return self.spread == [1] and max(self.high, -self.low) > 100

    def default_loss(self, units: int | None) -> str:
        return "mean_squared_error"

    def head(self, loss: LossInfo) -> Head:
        units = self.shape[-1]
        if loss.family in ENTROPIES and loss.from_logits:
            return Head(units, "linear")
        if loss.family in ENTROPIES:
            return Head(units, "sigmoid" if loss.family == "binary" else "softmax")
        if self.is_picture:
            return Head(units, "sigmoid")
        if loss.family == "raw" and self.low >= 0:
            mean = self.prior[0] if self.prior else 1
            return Head(units, "exponential", initial_bias=math.log(max(mean, 1e-6)))  # it starts at the mean
        return Head(units, "linear")

    def loss_problem(self, loss: LossInfo, units: int) -> str | None:
        about = f"'{self.name}' is {self.describe()}"
        are_probabilities = self.low >= 0 and self.high <= 1
        if (
            loss.family in ("sparse", "hinge", "margin")
            or (loss.picks_one_output and units == 1)
            or (loss.family in ENTROPIES and not are_probabilities)
        ):
            return f"is for classes, but {about}. Use mse, or state data.columns.{self.name}: category."
        if loss.family == "raw" and self.low < 0 and "Percentage" not in loss.class_name:
            return f"needs values from 0, but {about}. Use mse."
        return None

    def probability_activation(self, loss: LossInfo, units: int) -> str:
        return "sigmoid" if loss.family == "binary" else super().probability_activation(loss, units)

    def with_output(self, layer: OutputLayer, loss: LossInfo, stated: ColumnConfig) -> Self:
        """Numbers are standardised for the loss, unless the activation or the loss needs them raw."""
        changes: dict[str, object] = {"output": "logits" if loss.needs_probabilities and loss.from_logits else "values"}
        needs_raw = loss.family in (*ENTROPIES, "raw") or "Cosine" in loss.class_name
        if needs_raw or (layer.activation != "linear" and "scale" not in stated.options):
            changes |= {"shift": [0.0], "spread": [1.0]}
        target = self.model_copy(update=changes)
        target.require_reachable(layer.activation)
        return target

    def require_reachable(self, activation: str) -> None:
        low, high = BOUNDS.get(activation, (-np.inf, np.inf))
        least = np.max((self.low - np.array(self.shift)) / self.spread)
        most = np.min((self.high - np.array(self.shift)) / self.spread)
        if least < low - 1e-6 or most > high + 1e-6:
            raise OutputMismatch(
                f"{activation} gives values from {low} to {high}, but '{self.name}' runs from {least:.4g} to"
                f" {most:.4g}. Remove the activation, or give the column scale: minmax."
            )

    def loss_inputs(self, ops: Any, given: LossInputs, loss: LossInfo, class_weights: Array | None) -> LossInputs:
        dtype = given.labels.dtype.name
        standardised = (given.labels - np.array(self.shift, dtype)) / np.array(self.spread, dtype)
        return given._replace(labels=ops.cast(standardised, "float32"))

    def decode(self, ops: Any, outputs: Any, is_ensemble: bool) -> Any:
        x = ops.sigmoid(outputs) if self.output == "logits" else outputs
        if is_ensemble:
            x = ops.mean(x, axis=1)
        if self.shift == [0] and self.spread == [1]:
            return x
        return ops.cast(x, self.dtype) * np.array(self.spread, self.dtype) + np.array(self.shift, self.dtype)

    @property
    def standard_metrics(self) -> list[str]:
        return ["rmse", "mae", "r2"]

    def suits_keras_metric(self, class_name: str) -> bool:
        return not any(word in class_name for word in _FOR_CLASSES)

    def row_errors(self, truth: Array, predicted: Array) -> Array:
        truth, predicted = self.paired_values(truth, predicted)
        return np.square(predicted - truth, dtype=float).reshape(len(truth), -1).mean(1)

    @property
    def error_name(self) -> str:
        return "rmse"

    def overall_error(self, row_errors: Array) -> float:
        return float(row_errors.mean()) ** 0.5

    def verdict(self, score: Score) -> Verdict:
        figures = verdicts.headline(score, ["rmse"])
        error = score.values["rmse"]
        baseline = score.baseline["rmse"]
        if error < (1 - LEAST_RMSE_GAIN) * baseline:
            return (
                verdicts.better(figures) if score.gains.is_clearly_positive else verdicts.unclear(figures, score.rows)
            )
        if error > FAR_WORSE * baseline:
            return verdicts.no_better(
                figures,
                "It is far worse: check that training converged, and that these rows have the units and range it saw.",
            )
        return verdicts.no_better(figures)

    def plots(self, score: Score) -> dict[str, bytes]:
        from dlcli.plots.regression import residuals

        return {"residuals": residuals(*score.points.T)} if self.plots_values else {}

    def show(self, truth: Array, predicted: Array) -> tuple[str, str]:
        if self.source or truth.size > MOST_SHOWN_VALUES:
            return "", f"error {np.mean(np.square(predicted - truth)):.3g}"
        actual = ", ".join(f"{value:,.6g}" for value in truth.ravel())
        return actual, ", ".join(map(_rounded, predicted.ravel()))

    def predictions(self, predicted: Array, truth: Array | None, threshold: float | None) -> Predictions:
        return Predictions({self.name: predicted})

    @property
    def scale(self) -> float:
        scale = float(np.max(self.spread)) if self.spread != [1] else self.high - self.low
        return scale or 1.0


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
