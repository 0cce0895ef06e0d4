"""Columns that hold an array of numbers in each row."""

from collections.abc import Callable
from typing import Any, Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dlcli.cells.arrays import ArrayReader, finite, to_array
from dlcli.columns.base import EMPTY, Encoder, Fitting, Moments
from dlcli.data.table import Array, Column, Origin
from dlcli.errors import InputError


def as_array(column: Column) -> Array:
    """NumPy arrays, nested lists, or cells such as [1, 2.5], as one array."""
    if (regular := regular_array(column)) is not None:
        return regular
    arrays = column.read(to_array, column.cells(), np.arange(len(column)))
    for index, array in enumerate(arrays):
        if array.shape != arrays[0].shape:
            raise column.error(
                index, f"expected arrays of one shape in every row, found {arrays[0].shape} and {array.shape}."
            )
    return np.stack(arrays)


def regular_array(column: Column) -> Array | None:
    """The column's own numbers, if they are typed and have one shape."""
    if column.is_array:
        return column.values
    values, shape = column.values, [len(column)]
    while hasattr(values.type, "value_type"):
        lengths = pc.list_value_length(values).fill_null(0).to_numpy()
        if not lengths[0] or (lengths != lengths[0]).any():
            return None
        shape.append(lengths[0])
        values = values.flatten()
    if len(shape) == 1 or not (pa.types.is_integer(values.type) or pa.types.is_floating(values.type)):
        return None
    return values.to_numpy(zero_copy_only=False).reshape(shape)


def convert_rows(column: Column, convert: Callable[[Array], Array], values: Array) -> Array:
    """`convert` of all the rows at once. If it refuses them, the error names the first row that it refuses."""
    try:
        return convert(values)
    except ValueError:
        return np.concatenate(column.read(convert, list(values[:, None]), np.arange(len(values))))


class NumberArray(Encoder):
    """An array of numbers, of one shape in every row."""

    options = ("scale", "encode", "folder")

    type: Literal["array"] = "array"
    scale: str = "standard"
    dimensions: list[int]
    ids: int = 0  # how many ids there are, if the array holds ids for an Embedding
    has_missing: bool = False
    mean: list[float]  # these are along the last axis
    shift: list[float]
    spread: list[float]
    low: float
    high: float

    @classmethod
    def fit(cls, fitting: Fitting) -> Self:
        options, moments, count = fitting.options, Moments(), 0
        rows = holed = 0
        if options.scale == "bins":
            raise InputError(f"The column '{fitting.name}' is an array, whose scale is standard, minmax or none.")
        for column in fitting.pieces():
            values = convert_rows(column, finite, as_array(column))
            for block in np.array_split(values, values.size // 4_000_000 + 1):
                moments.add(block.reshape(-1, values.shape[-1]).astype(float))
            count += values.size // values.shape[-1]
            rows += len(values)
            holed += int(_has_holes(values).sum())
        shift, spread = moments.scaling(options.scale or "standard")
        low, high = float(np.min(moments.low)), float(np.max(moments.high))
        return cls(
            name=fitting.name,
            scale=options.scale or "standard",
            dimensions=list(values.shape[1:]),
            ids=int(high) + 1 if options.encode == "ids" else 0,
            has_missing=bool((moments.count < count).any()),
            usual_gaps={EMPTY: holed / rows},
            mean=moments.mean.tolist(),
            shift=shift.tolist(),
            spread=spread.tolist(),
            low=low,
            high=high,
        )

    def reader(self, origin: Origin) -> ArrayReader:
        return ArrayReader(self.dimensions, self.ids)

    def encode(self, column: Column) -> Array:
        return convert_rows(column, self.reader(column.origin).convert, as_array(column))

    def gaps(self, column: Column, encoded: Array) -> dict[str, Array]:
        return {EMPTY: _has_holes(encoded)}

    def example(self, rows: int, rng: np.random.Generator) -> Any:
        if self.ids:
            return rng.integers(1, max(self.ids, 2), (rows, *self.shape), np.int32)
        return np.clip(rng.normal(self.mean, self.spread, (rows, *self.shape)), self.low, self.high).astype(np.float32)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.dimensions)

    def settings(self) -> dict[str, Any]:
        return {"type": self.type, **({"encode": "ids"} if self.ids else {"scale": self.scale})}

    def describe(self) -> str:
        return "array, " + " × ".join(map(str, self.shape))


def _has_holes(values: Array) -> Array:
    return np.isnan(values).reshape(len(values), -1).sum(1) > 0
