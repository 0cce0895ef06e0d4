"""What the kinds that answer yes or no share: each output is a probability of its own, and a threshold decides."""

from collections.abc import Iterable
from typing import Literal, Self

import numpy as np

from dlcli.config.columns import ColumnConfig
from dlcli.config.fields import Section
from dlcli.data.moments import Moments
from dlcli.data.table import Array
from dlcli.events import log
from dlcli.metrics.curves import best_f1_threshold
from dlcli.targets.classification import Classification


class ThresholdOptions(Section):
    """The option of a target that a threshold decides."""

    threshold: float | Literal["best_f1"] | None = None

    @property
    def fixed_threshold(self) -> float | None:
        return self.threshold if isinstance(self.threshold, float) else None


class Thresholded(Classification):
    """A target whose labels are 1 for yes and 0 for no."""

    def with_prior(self, training_truth: Iterable[Array]) -> Self:
        moments = Moments()
        for truth in training_truth:
            moments.add(truth.reshape(len(truth), -1).astype(float))
        return self.model_copy(update={"prior": moments.mean.tolist()})

    def calibrated_option(self, stated: ColumnConfig) -> str | None:
        return "threshold" if stated.options.get("threshold") == "best_f1" else None

    def calibrated(self, truth: Array, predicted: Array) -> Self:
        threshold = best_f1_threshold(truth, predicted)
        log.info(f"{self.name}: the threshold with the best F1 on the validation rows is {threshold:.4f}")
        return self.model_copy(update={"threshold": threshold})

    def uncalibrated(self) -> Self:
        return self.model_copy(update={"threshold": None})

    @property
    def is_yes_or_no(self) -> bool:
        return True

    @property
    def threshold_range(self) -> tuple[float, float]:
        return (-np.inf, np.inf) if self.gives_scores else (0, 1)

    def decide(self, predicted: Array, threshold: float | None = None) -> Array:
        return (predicted >= (self.cutoff if threshold is None else threshold)).astype(np.int32)

    def right_probabilities(self, truth: Array, predicted: Array) -> Array:
        return np.where(truth.reshape(predicted.shape) == 1, predicted, 1 - predicted.astype(float))

    def suits_keras_metric(self, class_name: str) -> bool:
        return True

    def calibration(self, truth: Array, predicted: Array) -> tuple[Array, Array, str, str]:
        return predicted.ravel(), truth.ravel() == 1, "predicted probability", "share positive"
