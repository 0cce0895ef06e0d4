"""Columns that hold an array of numbers in each row."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dlcli.cells.arrays import ArrayReader, finite, to_array
from dlcli.cells.printed import CutShort
from dlcli.columns import hashing
from dlcli.columns.base import EMPTY, Encoder, Fitting, Scaling, Settings, as_float32
from dlcli.columns.options import Encode, Folder
from dlcli.columns.sample import Sample, are_arrays
from dlcli.config.columns import ColumnConfig
from dlcli.config.fields import Section
from dlcli.data.moments import Moments
from dlcli.data.table import Array, Column, Origin

BLOCK_VALUES = 4_000_000  # that are measured at once, in float64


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
    values = column.values
    shape = [len(column)]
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


class ArrayOptions(Section):
    """The options of an `array` column."""

    scale: Literal["standard", "minmax", "none"] | None = None
    encode: Encode = None
    folder: Folder = None


class NumberArray(Encoder):
    """An array of numbers, of one shape in every row."""

    Options = ArrayOptions
    is_tensor = True
    is_free_form = True
    holds_one_value = False
    file_suffixes = (".npy",)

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
    def recognises(cls, sample: Sample) -> bool:
        if sample.first.is_array:
            return True
        try:
            lists = sample.lists
        except CutShort:
            return True  # and `fit` says what is wrong
        if lists is None or not are_arrays(lists):
            return False
        # An array cannot have gaps, and a place such as (40.7, -74.0) often has.
        are_pairs = bool(sample.words) and sample.words[0].startswith("(")
        return not (are_pairs and len(sample.filled_cells) < len(sample))

    @classmethod
    def hash_cells(cls, column: Column) -> Array:
        return hashing.hash_arrays(as_array(column))

    @classmethod
    def load_file(cls, path: Path) -> Array:
        return np.load(path)

    @classmethod
    def options_for_embedding(cls, stated: ColumnConfig) -> Settings:
        return {"encode": "ids"}

    @classmethod
    def fit(cls, fitting: Fitting) -> Self:
        options = fitting.options(ArrayOptions)
        moments = Moments()
        count = rows = holed = 0
        for column in fitting.pieces():
            values = convert_rows(column, finite, as_array(column))
            for block in np.array_split(values, values.size // BLOCK_VALUES + 1):
                moments.add(block.reshape(-1, values.shape[-1]).astype(float))
            count += values.size // values.shape[-1]
            rows += len(values)
            holed += int(_has_holes(values).sum())
        shift, spread = moments.scaling(options.scale or "standard")
        low = float(np.min(moments.low))
        high = float(np.max(moments.high))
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

    @property
    def id_count(self) -> int | None:
        return self.ids or None

    @property
    def is_unscaled(self) -> bool:
        return self.scale == "none"

    @property
    def scaling(self) -> Scaling:
        return Scaling(self.low, self.high, self.shift, self.spread)

    def preprocess(self, ops: Any, encoded: Any) -> Any:
        if self.ids:
            return encoded
        return (self.as_target(ops, encoded) - as_float32(self.shift)) * as_float32(1 / np.array(self.spread))

    def as_target(self, ops: Any, encoded: Any) -> Any:
        return ops.where(ops.isnan(encoded), as_float32(self.mean), encoded)

    def settings(self) -> Settings:
        return {"type": self.type, "encode": "ids"} if self.ids else {"type": self.type, "scale": self.scale}

    def request_schema(self) -> dict[str, object]:
        return {"type": "array", "description": self.describe()}

    def describe(self) -> str:
        return "array, " + " × ".join(map(str, self.shape))


def _has_holes(values: Array) -> Array:
    return np.isnan(values).reshape(len(values), -1).sum(1) > 0
