"""Columns that hold an array of numbers in each row."""

import json
from typing import Any, Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dlcli.data.columns.base import FLOAT32_MAX, Encoder, Fitting, Moments
from dlcli.data.table import Array, Column, to_mask
from dlcli.errors import InputError


def as_array(column: Column) -> Array:
    """NumPy arrays, nested lists, or cells such as [1, 2.5], as one array."""
    if column.is_array:
        return column.values
    values, shape = column.values, [len(column)]
    if pa.types.is_string(values.type):
        try:
            values = pa.array([json.loads(cell or "null") for cell in values.to_pylist()])
        except (ValueError, pa.ArrowException, RecursionError) as error:
            raise column.error(0, f"expected an array of numbers, such as [1, 2.5], in every row ({error}).") from error
    while hasattr(values.type, "value_type"):
        lengths = pc.list_value_length(values).fill_null(-1)
        if (uneven := to_mask(pc.or_(pc.not_equal(lengths, lengths[0]), pc.less(lengths, 1)))).any():
            raise column.error(
                np.argmax(uneven) * len(column) // len(uneven),
                "expected arrays of one shape in every row, and none missing or empty.",
            )
        shape.append(lengths[0].as_py())
        values = values.flatten()
    numbers = values.to_numpy(zero_copy_only=False)
    if numbers.dtype.kind not in "biuf":
        raise column.error(0, f"expected an array of numbers, found {column.cell(0)}.")
    return numbers.reshape(shape if len(shape) > 1 else (-1, 1))


class NumberArray(Encoder):
    options = ("scale", "encode")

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
        if options.scale == "bins":
            raise InputError(f"The column '{fitting.name}' is an array, whose scale is standard, minmax or none.")
        for column in fitting.pieces():
            values = as_array(column)
            for block in np.array_split(values, values.size // 4_000_000 + 1):
                moments.add(block.reshape(-1, values.shape[-1]).astype(float))
            count += values.size // values.shape[-1]
            _refuse(column, np.abs(values) > FLOAT32_MAX, "a value that is too large for float32")
        shift, spread = moments.scaling(options.scale or "standard")
        low, high = float(np.min(moments.low)), float(np.max(moments.high))
        return cls(
            name=fitting.name,
            scale=options.scale or "standard",
            dimensions=list(values.shape[1:]),
            ids=int(high) + 1 if options.encode == "ids" else 0,
            has_missing=bool((moments.count < count).any()),
            mean=moments.mean.tolist(),
            shift=shift.tolist(),
            spread=spread.tolist(),
            low=low,
            high=high,
        )

    def encode(self, column: Column) -> Array:
        values = as_array(column)
        if values.shape[1:] != self.shape:
            raise column.error(0, f"expected an array of shape {self.shape}, found {values.shape[1:]}.")
        if self.ids:
            _refuse(column, (values < 0) | (values % 1 != 0), "an id that is no whole number from 0")
            return np.where(values < self.ids, values, 0).astype(np.int32)
        _refuse(column, np.abs(values) > FLOAT32_MAX, "a value that is too large for float32")
        return values.astype(np.float32, copy=False)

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


def _refuse(column: Column, wrong: Array, what: str) -> None:
    if wrong.any():
        raise column.error(np.argmax(wrong.reshape(len(column), -1).any(1)), f"the array holds {what}.")
