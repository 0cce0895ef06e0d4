"""One of the model's own inputs, as an autoencoder predicts it."""

from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np

from dlcli.columns.inputs import Input, Tensors
from dlcli.data.table import Array
from dlcli.recipes.autoencoder import autoencoder
from dlcli.recipes.recipe import Recipe
from dlcli.targets.base import Target
from dlcli.targets.image import to_pixels
from dlcli.targets.predictions import Predictions
from dlcli.targets.regression import Regression


class Reconstruction(Regression):
    """An input itself. A prediction is told by its error, which is large for odd rows."""

    plots_values = False

    kind: Literal["reconstruction"] = "reconstruction"

    @classmethod
    def of_input(cls, source: Input, key: str) -> Self | None:
        """None if the input holds ids, which no loss on numbers suits."""
        if source.embedded() or source.id_count:
            return None
        fields = {"name": source.name, "key": key, "source": source.name}
        if source.is_packed:
            return cls.model_validate(fields | {"shape": list(source.shape)})
        encoder = source.columns[0]
        fields |= {"name": encoder.name}
        return cls.model_validate(
            fields | {"shape": list(encoder.shape), "encoder": encoder} | encoder.scaling._asdict()
        )

    def describe(self) -> str:
        return f"a reconstruction of shape {tuple(self.shape)}"

    @property
    def is_picture(self) -> bool:
        return bool(self.encoder and self.encoder.is_picture)

    def truth_from_input(self, ops: Any, source: Input, arrays: Tensors) -> Any:
        return self.encoder.as_target(ops, arrays[source.key]) if self.encoder else source.preprocess(ops, arrays)

    def recipe(self, inputs: Sequence[Input], targets: Sequence[Target], rows: int) -> Recipe | None:
        if len(targets) > 1:
            return None
        return autoencoder(inputs, next(item for item in inputs if item.name == self.source), rows)

    def pictures(self, truth: Array, predicted: Array) -> dict[str, Array]:
        return {"predicted": to_pixels(predicted)} if self.is_picture else {}

    def predictions(self, predicted: Array, truth: Array | None, threshold: float | None) -> Predictions:
        errors = {} if truth is None else {f"{self.name}_error": self.row_errors(truth, predicted).astype(np.float32)}
        return Predictions(errors, whole={self.name: to_pixels(predicted) if self.is_picture else predicted})

    @property
    def answer_size(self) -> int:
        return 1

    def export_outputs(self, ops: Any, predicted: Any, truth: Any) -> Tensors:
        within_rows = list(range(1, predicted.ndim))
        return {"": predicted, "_error": ops.mean(ops.square(predicted - truth), axis=within_rows)}
