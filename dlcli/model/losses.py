"""The Keras loss of each target, and what kind of loss it is."""

import inspect
from dataclasses import dataclass
from typing import Any

import keras

from dlcli.config.document import Key
from dlcli.config.schema import KerasObject
from dlcli.model.factory import KerasFactory
from dlcli.targets.base import Target
from dlcli.targets.outputs import Head, LossInfo

_FAMILIES = {
    "sparse": ("SparseCategoricalCrossentropy", "CategoricalGeneralizedCrossEntropy"),
    "categorical": ("CategoricalCrossentropy", "CategoricalFocalCrossentropy", "KLDivergence"),
    "binary": ("BinaryCrossentropy", "BinaryFocalCrossentropy"),
    "hinge": ("Hinge", "SquaredHinge"),
    "margin": ("CategoricalHinge",),
    "overlap": ("Dice", "Tversky"),
    "raw": ("MeanSquaredLogarithmicError", "MeanAbsolutePercentageError", "Poisson"),
    "distance": ("MeanSquaredError", "MeanAbsoluteError", "Huber", "LogCosh", "CosineSimilarity"),
}
OWN_LABELS = "Your own code gets one-hot labels, or class numbers if its name has 'sparse' in it."


class _FunctionLoss(keras.losses.Loss):
    """A plain function as a Keras loss."""

    def __init__(self, function: Any) -> None:
        super().__init__(name="loss")
        self.function = function

    def call(self, y_true: Any, y_pred: Any) -> Any:
        return self.function(y_true, y_pred)


@dataclass(frozen=True)
class LossChoice:
    """A Keras loss, and where the config states it."""

    spec: KerasObject
    key: Key
    loss: Any

    @property
    def info(self) -> LossInfo:
        return LossInfo(type(self.loss).__name__, self._family(), self.spec.arguments.get("from_logits"))

    def _family(self) -> str:
        ancestors = {base.__name__ for base in inspect.getmro(type(self.loss))}
        for family, members in _FAMILIES.items():
            if ancestors.intersection(members):
                return family
        return "sparse" if "sparse" in self.spec.type.rpartition(":")[2].lower() else "custom"

    @property
    def may_span_rows(self) -> bool:
        """Whether it may give one figure for a whole batch, and not one for each row."""
        return self.info.family in ("overlap", "custom")

    @property
    def is_batch_bound(self) -> bool:
        """Whether the loss of some rows depends on how they are batched."""
        return self.loss.reduction in ("sum", "mean_with_sample_weight") or self.may_span_rows


def make_loss(factory: KerasFactory, spec: KerasObject, key: Key) -> LossChoice:
    loss = factory.make("loss", spec.type, spec.arguments, key)
    if getattr(loss, "reduction", "mean") in (None, "none"):
        raise factory.config.error((*key, "reduction"), "training needs one loss for a batch. Remove 'reduction'.")
    return LossChoice(spec, key, loss if isinstance(loss, keras.losses.Loss) else _FunctionLoss(loss))


def loss_of(factory: KerasFactory, target: Target, units: int | None = None) -> LossChoice:
    """`units` are those of the last layer, if there is one yet."""
    spec, key = factory.config.loss_for(target.name)
    return make_loss(factory, spec or KerasObject(type=target.default_loss(units)), key)


def head_of(factory: KerasFactory, target: Target) -> Head:
    return target.head(loss_of(factory, target).info)
