"""A model input: how its columns are packed, and the arithmetic that turns the pack into what the network sees."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict

from dlcli.cells.numbers import FLOAT32_MAX
from dlcli.columns.base import Encoder, FloatEncoder, SavedEncoder, as_float32
from dlcli.columns.towers import Tower, default_tower
from dlcli.data.table import Array, Chunk

EMBEDDING_WIDTH = 16
Tensors = dict[str, Any]  # NumPy's, Keras's or TensorFlow's, by name


class _NumpyOps:
    """Stands in for `keras.ops`, so that the arithmetic is written once."""

    def cast(self, x: Array, dtype: str) -> Array:
        return x.astype(dtype)

    def sigmoid(self, x: Array) -> Array:
        return (1 + np.tanh(x / 2)) / 2

    def __getattr__(self, name: str) -> Any:
        return getattr(np, name)


NUMPY_OPS = _NumpyOps()


class ArraySpec(NamedTuple):
    """The shape of one example in an array, and the array's dtype."""

    shape: tuple[int, ...]
    dtype: str


class Slot(NamedTuple):
    """Where a column lies: in which array, and where on its last axis."""

    key: str
    place: slice


class Input(BaseModel):
    """One input of the network: a single column, or packed ones in an array of floats and an array of ids."""

    model_config = ConfigDict(defer_build=True, frozen=True)

    name: str
    key: str  # the name as Keras can take it
    columns: list[SavedEncoder]
    steps: int | None = None  # how many rows one example reads, if that is an axis of its own
    ahead: bool = False  # whether those rows lie in the example's future
    lookup: str | None = None  # what the task looks it up by, if it is not encoded for every row

    def with_columns(self, columns: list[Encoder]) -> "Input":
        return Input.model_validate({name: getattr(self, name) for name in Input.model_fields} | {"columns": columns})

    @property
    def is_packed(self) -> bool:
        return self.columns[0].is_packed

    @cached_property
    def floats(self) -> list[FloatEncoder]:
        return [column for column in self.columns if isinstance(column, FloatEncoder)]

    @cached_property
    def categories(self) -> list[Encoder]:
        """The columns in the array of ids."""
        return [column for column in self.columns if column.is_packed and column.id_count]

    @property
    def ids_key(self) -> str:
        return f"{self.key}_ids"

    @property
    def id_count(self) -> int | None:
        """How many different ids the network can see, if it sees ids."""
        return None if self.is_packed else self.columns[0].id_count

    def row_specs(self) -> dict[str, ArraySpec]:
        """Of one row in each array."""
        if not self.is_packed:
            return {self.key: ArraySpec(self.columns[0].shape, self.columns[0].dtype)}
        specs = {
            self.key: ArraySpec((sum(column.shape[0] for column in self.floats),), "float32"),
            self.ids_key: ArraySpec((len(self.categories),), "int32"),
        }
        return {key: spec for key, spec in specs.items() if spec.shape != (0,)}

    def specs(self) -> dict[str, ArraySpec]:
        """Of one example in each array."""
        steps = (self.steps,) if self.steps else ()
        return {key: ArraySpec(steps + shape, dtype) for key, (shape, dtype) in self.row_specs().items()}

    def slots(self) -> dict[str, Slot]:
        if not self.is_packed:
            return {self.columns[0].name: Slot(self.key, slice(None))}
        slots = {}
        start = 0
        for column in self.floats:
            slots[column.name] = Slot(self.key, slice(start, start + column.shape[0]))
            start += column.shape[0]
        for index, category in enumerate(self.categories):
            slots[category.name] = Slot(self.ids_key, slice(index, index + 1))
        return slots

    def pack(self, chunk: Chunk) -> dict[str, Array]:
        if not self.is_packed:
            return {self.key: self.columns[0].encode(chunk[self.columns[0].name])}
        groups = {
            self.key: [column.encode(chunk[column.name]).T for column in self.floats],
            self.ids_key: [column.encode(chunk[column.name])[None] for column in self.categories],
        }
        return {key: np.ascontiguousarray(np.concatenate(parts).T) for key, parts in groups.items() if parts}

    def preprocess(self, ops: Any, arrays: Tensors) -> Any:
        """What the network sees, less the embedded categories, which have weights. None if there are only those."""
        if not self.is_packed:
            return self.columns[0].preprocess(ops, arrays[self.key])
        parts = [*self._float_features(ops, arrays), *self._one_hot(ops, arrays)]
        if len(parts) > 1:
            return ops.concatenate(parts, axis=-1)
        return parts[0] if parts else None

    def _float_features(self, ops: Any, arrays: Tensors) -> list[Any]:
        if not self.floats:
            return []
        raw = arrays[self.key]
        starts = {name: slot.place.start for name, slot in self.slots().items()}
        features = [
            feature._replace(source=starts[column.name] + feature.source)
            for column in self.floats
            for feature in column.features()
        ]
        sources, shift, scale, low, high = zip(*features, strict=True)
        fills = as_float32([fill for column in self.floats for fill in column.fills()])
        x = ops.where(ops.isnan(raw), fills, raw)
        if len(sources) > raw.shape[-1]:
            x = ops.take(x, np.array(sources, np.int32), axis=-1)
        x = (x - as_float32(shift)) * as_float32(scale)
        if min(high) < FLOAT32_MAX:
            x = ops.minimum(ops.maximum(x, as_float32(low)), as_float32(high))
        flagged = [starts[column.name] for column in self.floats if column.has_missing]
        if not flagged:
            return [x]
        is_missing = ops.isnan(ops.take(raw, np.array(flagged, np.int32), axis=-1))
        return [x, ops.cast(is_missing, "float32")]

    def _id_counts(self, are_embedded: bool) -> dict[int, int]:
        places = enumerate(self.categories)
        return {index: column.id_count or 0 for index, column in places if column.is_embedded == are_embedded}

    def _one_hot(self, ops: Any, arrays: Tensors) -> list[Any]:
        """Id 0, an unseen value, is all zeros."""
        counts = self._id_counts(are_embedded=False)
        if not counts:
            return []
        sources = np.concatenate([np.full(count - 1, index, np.int32) for index, count in counts.items()])
        ids = np.concatenate([np.arange(1, count, dtype=np.int32) for count in counts.values()])
        return [ops.cast(ops.equal(ops.take(arrays[self.ids_key], sources, axis=-1), ids), "float32")]

    def embedded(self) -> dict[int, int]:
        """For each embedded category, its place in the array of ids, and its number of ids."""
        return self._id_counts(are_embedded=True)

    @cached_property
    def shape(self) -> tuple[int, ...]:
        """Of one example, as the network sees it."""
        no_rows = {key: np.zeros((0, *shape), dtype) for key, (shape, dtype) in self.specs().items()}
        seen = self.preprocess(NUMPY_OPS, no_rows)
        if not self.is_packed:
            return tuple(seen.shape[1:])
        width = (0 if seen is None else seen.shape[-1]) + EMBEDDING_WIDTH * len(self.embedded())
        return (self.steps, width) if self.steps else (width,)

    def tower(self, width: int) -> Tower:
        return default_tower(self.shape, has_ids=False) if self.is_packed else self.columns[0].tower(self.shape, width)
