"""The loss of each target: what it needs from the labels and from the last layer."""

import inspect
from dataclasses import dataclass
from typing import Any

import keras

from dlcli.config.document import Key
from dlcli.config.schema import KerasObject
from dlcli.model.factory import KerasFactory
from dlcli.targets.base import Target

_FAMILIES = (
    ("sparse", ("SparseCategoricalCrossentropy", "CategoricalGeneralizedCrossEntropy")),
    ("categorical", ("CategoricalCrossentropy", "CategoricalFocalCrossentropy", "KLDivergence")),
    ("binary", ("BinaryCrossentropy", "BinaryFocalCrossentropy")),
    ("hinge", ("Hinge", "SquaredHinge")),
    ("margin", ("CategoricalHinge",)),
    ("overlap", ("Dice", "Tversky")),
    ("raw", ("MeanSquaredLogarithmicError", "MeanAbsolutePercentageError", "Poisson")),
    ("distance", ("MeanSquaredError", "MeanAbsoluteError", "Huber", "LogCosh", "CosineSimilarity")),
)
OWN_LABELS = "Your own code gets one-hot labels, or class numbers if its name has 'sparse' in it."
ENTROPIES = ("sparse", "categorical", "binary")


class _FunctionLoss(keras.losses.Loss):
    def __init__(self, function: Any) -> None:
        super().__init__(name="loss")
        self.function = function

    def call(self, y_true: Any, y_pred: Any) -> Any:
        return self.function(y_true, y_pred)


@dataclass
class LossChoice:
    spec: KerasObject
    key: Key
    loss: Any

    @property
    def family(self) -> str:
        names = {base.__name__ for base in inspect.getmro(type(self.loss))}
        own = "sparse" if "sparse" in self.spec.type.rpartition(":")[2].lower() else "custom"
        return next((family for family, members in _FAMILIES if names.intersection(members)), own)

    @property
    def is_batch_bound(self) -> bool:
        """Whether the loss of some rows depends on how they are batched."""
        return self.loss.reduction in ("sum", "mean_with_sample_weight") or self.family in ("overlap", "custom")

    @property
    def from_logits(self) -> bool | None:
        return self.spec.arguments.get("from_logits")


def make_loss(factory: KerasFactory, spec: KerasObject, key: Key) -> LossChoice:
    made = factory.make("loss", spec.type, spec.arguments, key)
    if getattr(made, "reduction", "mean") in (None, "none"):
        raise factory.config.error((*key, "reduction"), "training needs one loss for a batch. Remove 'reduction'.")
    return LossChoice(spec, key, made if isinstance(made, keras.losses.Loss) else _FunctionLoss(made))


def usual_loss(target: Target, units: int | None) -> KerasObject:
    if not target.has_classes:
        return KerasObject(type="mean_squared_error")
    one_each = target.kind == "multilabel" or units == 1 or (target.kind == "binary" and units is None)
    return KerasObject(type="binary_crossentropy" if one_each else "sparse_categorical_crossentropy")


def loss_of(factory: KerasFactory, target: Target, units: int | None = None) -> LossChoice:
    spec, key = factory.config.loss_for(target.name)
    return make_loss(factory, spec or usual_loss(target, units), key)


def ideal_output(target: Target, choice: LossChoice) -> tuple[int, str]:
    """The size of the last axis, and the activation, that suit this target and loss."""
    family, units = choice.family, target.shape[-1]
    if not target.has_classes:
        if family in ENTROPIES:
            return units, "linear" if choice.from_logits else "sigmoid" if family == "binary" else "softmax"
        return (
            units,
            "sigmoid" if target.is_picture else "exponential" if family == "raw" and target.low >= 0 else "linear",
        )
    if len(target.classes) == 2 and target.kind != "multilabel":
        units = 2 if family in ("sparse", "categorical", "margin") else 1
    if choice.from_logits or family in ("hinge", "margin"):
        return units, "linear"
    return units, "sigmoid" if units == 1 or target.kind == "multilabel" else "softmax"
