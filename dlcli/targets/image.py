"""An image for each row."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from dlcli.columns.inputs import NUMPY_OPS, Input
from dlcli.data.table import Array
from dlcli.recipes.recipe import Recipe
from dlcli.recipes.u_net import u_net
from dlcli.targets.base import Target
from dlcli.targets.predictions import Predictions
from dlcli.targets.regression import Regression


class ImageTarget(Regression):
    """Pixels, predicted as fractions from 0 to 1."""

    column_type = "image"
    plots_values = False

    kind: Literal["image"] = "image"

    @property
    def is_picture(self) -> bool:
        return True

    def truth(self, labels: Array) -> Array:
        assert self.encoder
        return self.encoder.as_target(NUMPY_OPS, labels)

    def recipe(self, inputs: Sequence[Input], targets: Sequence[Target], rows: int) -> Recipe:
        return u_net(inputs, self, len(targets), rows)

    def pictures(self, truth: Array, predicted: Array) -> dict[str, Array]:
        return {"actual": to_pixels(truth), "predicted": to_pixels(predicted)}

    def predictions(self, predicted: Array, truth: Array | None, threshold: float | None) -> Predictions:
        return Predictions(whole={self.name: to_pixels(predicted)})


def to_pixels(fractions: Array) -> Array:
    return np.clip(fractions * 255 + 0.5, 0, 255).astype(np.uint8)
