"""One of two classes in each row."""

from typing import Any, Literal, Self

import numpy as np

from dlcli.cells.categories import meaning
from dlcli.columns.attributions import Effects
from dlcli.columns.base import Encoder, Pieces, Settings
from dlcli.columns.category import Category
from dlcli.columns.inputs import Tensors
from dlcli.config.columns import ColumnConfig
from dlcli.config.fields import Name
from dlcli.data.table import Array, Column
from dlcli.errors import InputError, listing, suggest
from dlcli.metrics.classification import ClassificationState
from dlcli.metrics.formatting import format_value
from dlcli.targets.base import TargetFitting
from dlcli.targets.one_class import OneClass
from dlcli.targets.thresholded import Thresholded, ThresholdOptions

POSITIVE = 1  # its place among the classes


class BinaryOptions(ThresholdOptions):
    """The options of a target with two classes."""

    positive: Name | None = None


class BinaryState(ClassificationState):
    """Precision and recall are those of the positive class."""

    def over_classes(self, formula: str) -> float:
        if formula in ("precision", "recall"):
            return float(self.by_class()[formula][POSITIVE])
        return super().over_classes(formula)


class Binary(Thresholded, OneClass):
    """A prediction is the probability of the positive class. `classes` has the negative one, then the positive."""

    Options = BinaryOptions
    State = BinaryState
    problem = "binary"

    kind: Literal["binary"] = "binary"
    encoder: Category

    @classmethod
    def suits(cls, encoder: Encoder, stated: ColumnConfig) -> bool:
        return isinstance(encoder, Category) and len(encoder.values) <= 2

    @classmethod
    def fit(cls, fitting: TargetFitting) -> Self:
        encoder = fitting.encoder
        assert isinstance(encoder, Category)
        if len(encoder.values) < 2:
            raise InputError(
                f"The target '{encoder.name}' needs at least two classes, but has only: {listing(encoder.values)}."
            )
        options = fitting.stated.options_for(BinaryOptions)
        positive = _positive(encoder, options.positive, fitting.training)
        classes = [encoder.values[1 - positive], encoder.values[positive]]
        earlier = fitting.earlier
        if isinstance(earlier, Binary) and set(earlier.classes) == set(classes) and not options.positive:
            classes = earlier.classes
        threshold = options.fixed_threshold
        return cls(name=encoder.name, key=fitting.key, encoder=encoder, shape=[1], classes=classes, threshold=threshold)

    def describe(self) -> str:
        negative, positive = self.classes
        return f"two classes, '{positive}' (the positive one) and '{negative}'"

    def settings(self) -> Settings:
        return {**super().settings(), "positive": self.classes[POSITIVE]}

    def imbalance_advice(self) -> str:
        return (
            f"{super().imbalance_advice()} To catch more of the rare class, move the threshold:"
            f" data.columns.{self.name}.threshold: best_f1, or predict --threshold."
        )

    def labels(self, column: Column) -> Array:
        return (super().labels(column) == self.encoder.values.index(self.classes[POSITIVE])).astype(np.int32)

    @property
    def class_shares(self) -> Array:
        return np.array([1 - self.prior[0], self.prior[0]])

    def decide(self, predicted: Array, threshold: float | None = None) -> Array:
        return super().decide(predicted, threshold)[:, 0]

    def is_positive(self, truth: Array, column: int) -> Array:
        return truth == POSITIVE

    def by_class(self, predicted: Array) -> Array:
        return np.hstack([self.opposite(predicted), predicted])

    def default_loss(self, units: int | None) -> str:
        return super().default_loss(1 if units is None else units)

    def decode(self, ops: Any, outputs: Any, is_ensemble: bool) -> Any:
        x = super().decode(ops, outputs, is_ensemble)
        if x.shape[-1] == 1:
            return x
        return x[:, 1:] - x[:, :1] if self.gives_scores else x[:, 1:]

    def metric_label(self, formula: str | None, name: str) -> str:
        if formula == "auc":
            return name  # it is the same for either class
        if formula in ("precision", "recall", "pr_auc"):
            return f"{name} (of '{self.classes[POSITIVE]}')"
        return super().metric_label(formula, name)

    def by_class_for_keras(self, class_name: str, truth: Array, predicted: Array) -> tuple[Array, Array]:
        if not any(word in class_name for word in ("Categorical", "OneHot", "F1", "FBeta")):
            return truth[:, None], predicted
        is_f_score = class_name.startswith("F")  # it takes the larger of two figures, and knows no threshold
        by_class = np.eye(2)[self.decide(predicted)] if is_f_score else self.by_class(predicted)
        return super().by_class_for_keras(class_name, truth, by_class)

    def rare_class_advice(self) -> str:
        if self.threshold is None:
            return f"Choose a threshold that suits it, such as data.columns.{self.name}.threshold: best_f1."
        return f"Try another threshold than {format_value(self.threshold)}."

    def report_note(self) -> str:
        return f"{super().report_note()} Threshold: {format_value(self.cutoff)}."

    def plotted_columns(self, weakest: list[int]) -> dict[int, int]:
        return {POSITIVE: 0}

    def effects(self, predicted: Array) -> Effects:
        chosen = int(self.decide(predicted[:1])[0])
        support = self.log_odds(predicted[:, 0])
        losses = support[0] - support[1:]
        return Effects(self.classes[chosen], losses if chosen == POSITIVE else -losses)

    def export_outputs(self, ops: Any, predicted: Any, truth: Any) -> Tensors:
        chosen = ops.cast(predicted >= self.cutoff, "int32")[:, 0]
        return {"": chosen, self.figures_suffix: ops.concatenate([self.opposite(predicted), predicted], axis=1)}

    def from_export(self, outputs: Tensors) -> Array:
        return super().from_export(outputs)[:, POSITIVE:]


def _positive(encoder: Category, stated: str | None, training: Pieces) -> int:
    """Its place among the encoder's values: the stated class, a word such as yes, or else the rarer class."""
    if stated is not None:
        if not encoder.id_of(stated):
            raise InputError(
                f"data.columns.{encoder.name}.positive: there is no class '{stated}'. {suggest(stated, encoder.values)}"
            )
        return encoder.id_of(stated) - 1
    for index, word in enumerate(encoder.values):
        if meaning(word) == "1" and word.lower() not in ("t", "on"):
            return index
    _, first, second = np.sum([np.bincount(encoder.encode(column), minlength=3) for column in training()], axis=0)
    return int(second <= first)
