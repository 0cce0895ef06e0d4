"""A class for each pixel, or for each step."""

from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np

from dlcli.columns.attributions import Effects
from dlcli.columns.inputs import Input, Tensors
from dlcli.columns.mask import Mask
from dlcli.data.table import Array
from dlcli.errors import listing
from dlcli.metrics.classification import ClassificationState
from dlcli.recipes.recipe import Recipe
from dlcli.recipes.u_net import u_net
from dlcli.targets.base import Target, TargetFitting
from dlcli.targets.classification import Classification
from dlcli.targets.outputs import LossInfo, LossInputs, widen
from dlcli.targets.predictions import Predictions

PALETTE = np.array(
    [
        *((30, 30, 30), (86, 180, 233), (230, 159, 0), (0, 158, 115)),
        *((240, 228, 66), (204, 121, 167), (213, 94, 0), (0, 114, 178)),
    ],
    np.uint8,
)


class MaskState(ClassificationState):
    """Each pixel that is not ignored counts as a row."""

    def select(self, truth: Array, predicted: Array, weights: Array | None) -> tuple[Array, Array, Array | None]:
        known = truth >= 0
        return truth[known], predicted[known], None if weights is None else weights[known]


class MaskTarget(Classification):
    """A label has a class number in each place, or -1 where the place is ignored."""

    column_type = "mask"
    State = MaskState
    problem = "mask"

    kind: Literal["mask"] = "mask"
    encoder: Mask

    @classmethod
    def fit(cls, fitting: TargetFitting) -> Self:
        encoder = fitting.encoder
        assert isinstance(encoder, Mask)
        classes = list(map(str, encoder.codes))
        shape = [*encoder.shape, len(classes)]
        return cls(name=encoder.name, key=fitting.key, encoder=encoder, shape=shape, classes=classes)

    def describe(self) -> str:
        return f"{len(self.classes)} classes in a mask: {listing(self.classes, 6)}"

    @property
    def is_spatial(self) -> bool:
        return True

    @property
    def is_picture(self) -> bool:
        return len(self.encoder.shape) == 2

    def label_weights(self, truth: Array, row_weights: Array) -> Array:
        return widen(row_weights, truth.ndim) * (truth >= 0)

    def loss_inputs(self, ops: Any, given: LossInputs, loss: LossInfo, class_weights: Array | None) -> LossInputs:
        known = ops.cast(given.labels >= 0, "float32")
        weights = known if given.weights is None else known * widen(given.weights, known.ndim)
        return super().loss_inputs(ops, given._replace(weights=weights), loss, class_weights)

    def decode(self, ops: Any, outputs: Any, is_ensemble: bool) -> Any:
        x = super().decode(ops, outputs, is_ensemble)
        has_one_for_two = x.shape[-1] == 1 and len(self.classes) == 2
        return ops.concatenate([self.opposite(x), x], axis=-1) if has_one_for_two else x

    def recipe(self, inputs: Sequence[Input], targets: Sequence[Target], rows: int) -> Recipe:
        return u_net(inputs, self, len(targets), rows)

    @property
    def standard_metrics(self) -> list[str]:
        return [*super().standard_metrics, "iou"]

    @property
    def error_name(self) -> str:
        return "error rate"

    def rare_class_advice(self) -> str:
        return "Train longer, or try loss: dice."  # its predictions hold no probabilities to set a threshold on

    def show(self, truth: Array, predicted: Array) -> tuple[str, str]:
        known = truth >= 0
        right = np.mean((self.decide(predicted) == truth)[known]) if known.any() else 1
        return "", f"{right:.0%} right"

    def pictures(self, truth: Array, predicted: Array) -> dict[str, Array]:
        return {"actual": _coloured(truth), "predicted": _coloured(self.decide(predicted))} if self.is_picture else {}

    def effects(self, predicted: Array) -> Effects:
        return Target.effects(self, predicted)  # no single class is the answer

    def predictions(self, predicted: Array, truth: Array | None, threshold: float | None) -> Predictions:
        chosen = self.decide(predicted)
        masks = {self.name: np.array(self.encoder.codes, np.int32)[chosen]}
        flat = chosen.reshape(len(chosen), -1)
        shares = {
            f"{self.name}_share_{word}": (flat == index).mean(1, np.float32) for index, word in enumerate(self.classes)
        }
        return Predictions(shares, whole=masks) if self.is_picture else Predictions(masks | shares)

    def export_outputs(self, ops: Any, predicted: Any, truth: Any) -> Tensors:
        outputs = super().export_outputs(ops, predicted, truth)
        return outputs | {"": ops.take(np.array(self.encoder.codes, np.int32), outputs[""])}


def _coloured(classes: Array) -> Array:
    """Ignored places are white."""
    return np.where(classes[..., None] < 0, 255, PALETTE[classes % len(PALETTE)]).astype(np.uint8)
