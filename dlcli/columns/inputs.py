"""A model input: how its columns are packed, and the arithmetic that turns the pack into what the network sees."""

from functools import cached_property
from types import SimpleNamespace
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict

from dlcli.columns import SavedEncoder
from dlcli.columns.array import NumberArray
from dlcli.columns.base import FLOAT32_MAX, Encoder, FloatEncoder
from dlcli.columns.category import Category
from dlcli.columns.image import Image
from dlcli.columns.text import Text
from dlcli.data.table import Array, Chunk

EMBEDDING_WIDTH = 16
# The arithmetic is written once, for `keras.ops` or for this stand-in.
NUMPY = SimpleNamespace(
    cast=lambda x, dtype: x.astype(dtype),
    **{name: getattr(np, name) for name in ("where", "isnan", "take", "minimum", "maximum", "equal", "concatenate")},
)


def is_tabular(encoder: Encoder) -> bool:
    return isinstance(encoder, FloatEncoder) or (isinstance(encoder, Category) and encoder.encoding != "ids")


class Input(BaseModel):
    model_config = ConfigDict(defer_build=True)

    name: str
    key: str  # the name as Keras can take it
    columns: list[SavedEncoder]
    steps: int | None = None  # of a window
    ahead: bool = False  # whether the window looks forward

    @property
    def is_packed(self) -> bool:
        return is_tabular(self.columns[0])

    @cached_property
    def floats(self) -> list[FloatEncoder]:
        return [column for column in self.columns if isinstance(column, FloatEncoder)]

    @cached_property
    def categories(self) -> list[Category]:
        return [column for column in self.columns if isinstance(column, Category) and self.is_packed]

    @property
    def ids_key(self) -> str:
        return f"{self.key}_ids"

    @property
    def id_count(self) -> int | None:
        """How many different ids the network can see, if it sees ids."""
        column = self.columns[0]
        if isinstance(column, Text):
            return column.tokens + column.buckets
        if isinstance(column, Category):
            return None if self.is_packed else len(column.values) + 1
        return (column.ids or None) if isinstance(column, NumberArray) else None

    def row_specs(self) -> dict[str, tuple[tuple[int, ...], str]]:
        """The shape and type of one row of each array."""
        if not self.is_packed:
            column = self.columns[0]
            return {
                self.key: (
                    column.shape,
                    "int32" if self.id_count else "uint8" if isinstance(column, Image) else "float32",
                )
            }
        widths = {self.key: sum(column.shape[0] for column in self.floats), self.ids_key: len(self.categories)}
        return {key: ((width,), "float32" if key == self.key else "int32") for key, width in widths.items() if width}

    def specs(self) -> dict[str, tuple[tuple[int, ...], str]]:
        steps = (self.steps,) if self.steps else ()
        return {key: (steps + shape, dtype) for key, (shape, dtype) in self.row_specs().items()}

    def slots(self) -> dict[str, tuple[str, Any]]:
        """Where each column lies: its array, and its index on the last axis."""
        if not self.is_packed:
            return {self.columns[0].name: (self.key, slice(None))}
        ends = np.cumsum([column.shape[0] for column in self.floats]).tolist()
        floats = {c.name: (self.key, slice(end - c.shape[0], end)) for c, end in zip(self.floats, ends, strict=True)}
        return floats | {c.name: (self.ids_key, slice(index, index + 1)) for index, c in enumerate(self.categories)}

    def pack(self, chunk: Chunk) -> dict[str, Array]:
        if not self.is_packed:
            return {self.key: self.columns[0].encode(chunk[self.columns[0].name])}
        groups = {
            self.key: [column.encode(chunk[column.name]).T for column in self.floats],
            self.ids_key: [column.encode(chunk[column.name])[None] for column in self.categories],
        }
        return {key: np.ascontiguousarray(np.concatenate(parts).T) for key, parts in groups.items() if parts}

    def view(self, ops: Any, arrays: dict[str, Any]) -> Any:
        """What the network sees, less the embedded categories, which have weights. None if there are only those."""
        column = self.columns[0]
        if self.is_packed:
            parts = [*self._float_features(ops, arrays), *self._one_hot(ops, arrays)]
            return ops.concatenate(parts, axis=-1) if len(parts) > 1 else parts[0] if parts else None
        x = arrays[self.key]
        if isinstance(column, Image):
            return ops.cast(x, "float32") * _f32(1 / 255)
        if isinstance(column, NumberArray) and not column.ids:
            return (ops.where(ops.isnan(x), _f32(column.mean), x) - _f32(column.shift)) * _f32(
                1 / np.array(column.spread)
            )
        if isinstance(column, Text):
            x = column.for_layers(ops, x)
        if isinstance(column, Text) and column.buckets:
            first, second = x[..., :-1], x[..., 1:]
            pairs = (first % 30_011 * 31_337 + second * 97) % column.buckets + column.tokens
            return ops.concatenate([x, pairs * ops.minimum(second, 1)], axis=-1)
        return x

    def _float_features(self, ops: Any, arrays: dict[str, Any]) -> list[Any]:
        if not self.floats:
            return []
        raw, slots = arrays[self.key], self.slots()
        starts = [slots[column.name][1].start for column in self.floats]
        table = [
            (start + source, *rest)
            for column, start in zip(self.floats, starts, strict=True)
            for source, *rest in column.features()
        ]
        sources, shift, scale, low, high = zip(*table, strict=True)
        x = ops.where(ops.isnan(raw), _f32([fill for column in self.floats for fill in column.fills()]), raw)
        if len(sources) > raw.shape[-1]:
            x = ops.take(x, np.array(sources, np.int32), axis=-1)
        x = (x - _f32(shift)) * _f32(scale)
        if min(high) < FLOAT32_MAX:
            x = ops.minimum(ops.maximum(x, _f32(low)), _f32(high))
        flagged = [start for column, start in zip(self.floats, starts, strict=True) if column.has_missing]
        return (
            [x, ops.cast(ops.isnan(ops.take(raw, np.array(flagged, np.int32), axis=-1)), "float32")] if flagged else [x]
        )

    def _one_hot(self, ops: Any, arrays: dict[str, Any]) -> list[Any]:
        hot = [
            (index, len(column.values)) for index, column in enumerate(self.categories) if column.encoding == "one_hot"
        ]
        if not hot:
            return []
        sources = np.concatenate([np.full(count, index, np.int32) for index, count in hot])
        ids = np.concatenate([np.arange(1, count + 1, dtype=np.int32) for _, count in hot])
        return [ops.cast(ops.equal(ops.take(arrays[self.ids_key], sources, axis=-1), ids), "float32")]

    def embedded(self) -> dict[int, int]:
        """For each embedded category, its place in the pack and its number of ids."""
        return {index: len(c.values) + 1 for index, c in enumerate(self.categories) if c.encoding == "embedding"}

    @cached_property
    def shape(self) -> tuple[int, ...]:
        """Of one row, as the network sees it."""
        seen = self.view(NUMPY, {key: np.zeros((0, *shape), dtype) for key, (shape, dtype) in self.specs().items()})
        if not self.is_packed:
            return tuple(seen.shape[1:])
        width = (0 if seen is None else seen.shape[-1]) + EMBEDDING_WIDTH * len(self.embedded())
        return (self.steps, width) if self.steps else (width,)


def _f32(values: Any) -> Array:
    return np.asarray(np.clip(values, -FLOAT32_MAX, FLOAT32_MAX), np.float32)
