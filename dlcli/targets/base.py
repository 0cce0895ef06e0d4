"""A target: its labels as arrays, and what the model's output means."""

from typing import Any, Literal, Self

import numpy as np
import pyarrow as pa
from pydantic import BaseModel, ConfigDict

from dlcli.cells.categories import meaning
from dlcli.columns import SavedEncoder
from dlcli.columns.array import NumberArray, as_array
from dlcli.columns.category import Category
from dlcli.columns.image import Image
from dlcli.columns.mask import Mask
from dlcli.columns.number import Number
from dlcli.columns.tags import Tags
from dlcli.config import schema
from dlcli.data.numbers import parse_numbers
from dlcli.data.table import Array, Column, to_mask
from dlcli.errors import InputError, listing, suggest


class Target(BaseModel):
    model_config = ConfigDict(defer_build=True)

    name: str
    key: str  # the name as Keras can take it
    kind: Literal["binary", "multiclass", "multilabel", "mask", "regression"]
    shape: list[int]  # of one row's prediction
    encoder: SavedEncoder | None = None
    source: str | None = None  # the input that it reconstructs
    classes: list[str] = []  # for binary: the negative, then the positive
    threshold: float | None = None
    prior: list[float] = []  # the trivial prediction: class shares, or means
    low: float = 0.0
    high: float = 1.0
    # The network's raw output is `output`; for numbers, it is (value - shift) / spread.
    output: Literal["probabilities", "logits", "scores", "values"] = "values"
    shift: list[float] = [0.0]
    spread: list[float] = [1.0]

    @classmethod
    def of(cls, encoder: Any, key: str, options: schema.Column, counts: Array | None, horizon: int | None) -> Self:
        fields: dict[str, Any] = {"name": encoder.name, "key": key, "encoder": encoder}
        if isinstance(options.threshold, float):
            fields["threshold"] = options.threshold
        if isinstance(encoder, Category):
            classes = encoder.values
            if len(classes) < 2:
                raise InputError(
                    f"The target '{encoder.name}' needs at least two classes, but has only: {listing(classes)}."
                )
            if len(classes) > 2:
                if options.positive or options.threshold:
                    raise InputError(
                        f"'positive' and 'threshold' need two classes, but '{encoder.name}' has {len(classes)}."
                    )
                return cls(kind="multiclass", shape=[len(classes)], classes=classes, **fields)
            positive = _positive(encoder, options.positive, counts)
            return cls(kind="binary", shape=[1], classes=[classes[1 - positive], classes[positive]], **fields)
        if isinstance(encoder, Tags):
            return cls(kind="multilabel", shape=[len(encoder.values)], classes=encoder.values, **fields)
        if isinstance(encoder, Mask):
            return cls(
                kind="mask", shape=[*encoder.shape, len(encoder.codes)], classes=list(map(str, encoder.codes)), **fields
            )
        if isinstance(encoder, Number | NumberArray):
            fields |= {"low": encoder.low, "high": encoder.high}
            fields |= {"shift": np.ravel(encoder.shift).tolist(), "spread": np.ravel(encoder.spread).tolist()}
        return cls(kind="regression", shape=[horizon] if horizon else list(encoder.shape), **fields)

    @property
    def has_classes(self) -> bool:
        return self.kind != "regression"

    @property
    def is_number(self) -> bool:
        return isinstance(self.encoder, Number)

    @property
    def is_picture(self) -> bool:
        return isinstance(self.encoder, Image) or (self.kind == "mask" and len(self.shape) == 3)

    @property
    def dtype(self) -> str:
        """Of predictions. float32 cannot tell large, close values apart."""
        return "float64" if (np.abs(self.shift) > 1e3 * np.array(self.spread)).any() else "float32"

    @property
    def cutoff(self) -> float:
        return self.threshold if self.threshold is not None else 0.0 if self.output == "scores" else 0.5

    def describe(self) -> str:
        if self.kind == "binary":
            return f"two classes, '{self.classes[1]}' (the positive one) and '{self.classes[0]}'"
        if self.has_classes:
            what = {"multiclass": "classes", "multilabel": "tags", "mask": "classes in a mask"}[self.kind]
            return f"{len(self.classes)} {what}: {listing(self.classes, 6)}"
        if self.is_number:
            return f"a number, from {self.low:.6g} to {self.high:.6g}"
        return f"{'a reconstruction' if self.source else 'numbers'} of shape {tuple(self.shape)}"

    def labels(self, column: Column) -> Array:
        """Class numbers, multi-hot tags, or values, in their most compact form."""
        encoder = self.encoder
        assert encoder is not None
        if isinstance(encoder, Number):
            return encoder.values(column)[:, None]
        if isinstance(encoder, Tags):
            encoder.refuse_unseen(column)
        labels = encoder.encode(column)
        if not isinstance(encoder, Category):
            return labels
        if (unseen := labels == 0).any():
            word = column.strings()[int(np.argmax(unseen))].as_py()
            raise column.error(
                np.argmax(unseen),
                f"the class '{word}' is not in the training data ({unseen.sum():,} row(s) have unknown classes). "
                f"{suggest(word, self.classes)} Correct the file, or train with data.columns.{self.name}.rename.",
            )
        return (
            (labels == encoder.values.index(self.classes[1]) + 1).astype(np.int32)
            if self.kind == "binary"
            else labels - 1
        )

    def truth(self, labels: Array) -> Array:
        """Stored labels in the units of a prediction."""
        if isinstance(self.encoder, Image):
            return labels * np.float32(1 / 255)
        if isinstance(self.encoder, NumberArray) and self.source:
            return np.where(np.isnan(labels), np.array(self.encoder.mean, np.float32), labels)
        return labels

    def trivial(self, rows: int) -> Array:
        prior = np.array(self.prior)
        return np.broadcast_to(
            prior.reshape(self.shape) if prior.size == np.prod(self.shape) else prior, (rows, *self.shape)
        )

    def decide(self, predicted: Array, cutoff: float | None = None) -> Array:
        """Class numbers, or multi-hot tags."""
        if self.kind in ("multiclass", "mask"):
            return predicted.argmax(-1)
        chosen = predicted >= (self.cutoff if cutoff is None else cutoff)
        return (chosen[:, 0] if self.kind == "binary" else chosen).astype(np.int32)


def is_labelled(column: Column, encoder: Any) -> Array:
    """Which rows have a value for this target. An empty set of tags is a value."""
    if isinstance(encoder, Number):
        values, bad = parse_numbers(column)
        return ~np.isnan(values) | bad
    if isinstance(encoder, Category):
        return encoder.is_filled(column)
    if isinstance(encoder, Tags):
        return np.ones(len(column), bool)
    if column.is_array:
        return np.asarray(~np.isnan(as_array(column)).reshape(len(column), -1).any(1))
    return to_mask((column.texts() if pa.types.is_string(column.values.type) else column.values).is_valid())


def _positive(encoder: Category, stated: str | None, counts: Array | None) -> int:
    if stated is not None:
        if not encoder.id_of(stated):
            raise InputError(
                f"data.columns.{encoder.name}.positive: there is no class '{stated}'. {suggest(stated, encoder.values)}"
            )
        return encoder.id_of(stated) - 1
    truths = [
        index for index, word in enumerate(encoder.values) if meaning(word) == "1" and word.lower() not in ("t", "on")
    ]
    return truths[0] if truths else int(counts is None or counts[1] <= counts[0])
