"""Any number of tags in each row."""

from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
import pyarrow as pa

from dlcli.columns.base import Fitting, Settings
from dlcli.columns.inputs import Tensors
from dlcli.columns.tags import Tags
from dlcli.config.merge import fold
from dlcli.data.table import Array, Column
from dlcli.errors import listing
from dlcli.metrics.classification import ClassificationState
from dlcli.metrics.state import weigh
from dlcli.targets.base import TargetFitting
from dlcli.targets.outputs import LossInfo, LossInputs
from dlcli.targets.predictions import Predictions
from dlcli.targets.raw_labels import RawLabels
from dlcli.targets.thresholded import Thresholded, ThresholdOptions


@dataclass(frozen=True)
class TagLabels(RawLabels):
    """An empty set of tags is a label too."""

    def is_labelled(self, column: Column) -> Array:
        return np.ones(len(column), bool)


class MultilabelState(ClassificationState):
    """Each tag is counted on its own, and a row is right if all its tags are."""

    def count_decisions(self, truth: Array, chosen: Array, weights: Array | None) -> Array:
        self.add_to(hits=weigh(chosen * truth, weights).sum(0, float))
        self.add_to(actual=weigh(truth, weights).sum(0, float), chosen=weigh(chosen, weights).sum(0))
        return (chosen == truth).all(1)

    def over_classes(self, formula: str) -> float:
        return float(self.by_class()[formula].mean())


class Multilabel(Thresholded):
    """A label is multi-hot, and a prediction is each tag's own probability."""

    column_type = "tags"
    Options = ThresholdOptions
    State = MultilabelState
    problem = "multilabel"

    kind: Literal["multilabel"] = "multilabel"
    encoder: Tags

    @classmethod
    def preview(cls, fitting: Fitting) -> TagLabels:
        return TagLabels(fitting.name)

    @classmethod
    def fit(cls, fitting: TargetFitting) -> Self:
        encoder = fitting.encoder
        assert isinstance(encoder, Tags)
        return cls(
            name=encoder.name,
            key=fitting.key,
            encoder=encoder,
            shape=[len(encoder.values)],
            classes=encoder.values,
            threshold=fitting.stated.options_for(ThresholdOptions).fixed_threshold,
        )

    def describe(self) -> str:
        return f"{len(self.classes)} tags: {listing(self.classes, 6)}"

    @property
    def raw_labels(self) -> TagLabels:
        return TagLabels(self.name)

    def labels(self, column: Column) -> Array:
        self.encoder.refuse_unseen(column)
        return self.encoder.encode(column)

    @property
    def class_shares(self) -> None:
        return None

    def is_positive(self, truth: Array, column: int) -> Array:
        return truth[:, column] == 1

    @property
    def accepted_units(self) -> tuple[int, ...]:
        return (len(self.classes),)

    def default_loss(self, units: int | None) -> str:
        return "binary_crossentropy"

    def activation_for(self, units: int) -> str:
        return "sigmoid"

    def loss_inputs(self, ops: Any, given: LossInputs, loss: LossInfo, class_weights: Array | None) -> LossInputs:
        return given

    @classmethod
    def formula_for(cls, metric_type: str) -> str | None:
        """Keras's binary_accuracy counts each tag, where `accuracy` counts whole rows."""
        return None if fold(metric_type) == "binaryaccuracy" else super().formula_for(metric_type)

    def suits_keras_metric(self, class_name: str) -> bool:
        return "Categorical" not in class_name

    def keras_metric_defaults(self, class_name: str) -> Settings:
        return {**super().keras_metric_defaults(class_name), "threshold": self.cutoff}

    def by_class_for_keras(self, class_name: str, truth: Array, predicted: Array) -> tuple[Array, Array]:
        return truth, predicted

    def made_up_rows(self) -> tuple[Array, Array]:
        return self.baseline(2).round(), self.baseline(2)

    def row_mistakes(self, truth: Array, predicted: Array) -> Array:
        return (self.decide(predicted) != truth).any(1).astype(float)

    def _tags(self, hot: Array) -> list[str]:
        return [self.classes[index] for index in np.flatnonzero(hot)]

    def show(self, truth: Array, predicted: Array) -> tuple[str, str]:
        actual, chosen = (", ".join(self._tags(hot)) or "(none)" for hot in (truth, self.decide(predicted)))
        return actual, chosen

    def predictions(self, predicted: Array, truth: Array | None, threshold: float | None) -> Predictions:
        cells = [self.encoder.separator.join(self._tags(hot)) for hot in self.decide(predicted, threshold)]
        return Predictions({self.name: pa.array(cells, pa.string())} | self.figure_columns(predicted))

    def export_outputs(self, ops: Any, predicted: Any, truth: Any) -> Tensors:
        return {"": ops.cast(predicted >= self.cutoff, "int32"), self.figures_suffix: predicted}
