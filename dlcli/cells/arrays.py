"""Arrays of numbers: NumPy's, nested lists, or either as it is printed."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .numbers import FLOAT32_MAX
from .printed import printed_value
from .words import as_text, quoted


def to_array(cell: Any) -> NDArray[Any]:
    """At least one axis, with NaN for a missing element."""
    value = cell
    if isinstance(cell, str):
        text = as_text(cell)
        printed = printed_value(text)
        value = text if printed is None else printed
    with suppress(ValueError, TypeError, OverflowError):
        array = np.atleast_1d(value)
        if array.dtype.kind not in "biuf":
            array = array.astype(float)
        if value is not None and array.size:
            return array
    raise ValueError(f"expected an array of numbers, such as [1, 2.5], found {quoted(cell)}.")


@dataclass(frozen=True)
class ArrayReader:
    """Reads an array of one shape: as float32 with NaN for what is missing or infinite, or as ids."""

    dimensions: Sequence[int]
    id_count: int = 0  # if the array holds ids for an Embedding

    def __call__(self, cell: Any) -> NDArray[Any]:
        return self.convert(to_array(cell)[None])[0]

    def convert(self, rows: NDArray[Any]) -> NDArray[Any]:
        if rows.shape[1:] != tuple(self.dimensions):
            raise ValueError(f"expected an array of shape {tuple(self.dimensions)}, found {rows.shape[1:]}.")
        if not self.id_count:
            return finite(rows).astype(np.float32, copy=False)
        if ((rows < 0) | (rows % 1 != 0)).any():
            raise ValueError("the array holds an id that is no whole number from 0.")
        return np.where(rows < self.id_count, rows, 0).astype(np.int32)


def finite(values: NDArray[Any]) -> NDArray[Any]:
    """With NaN in place of what is infinite."""
    if values.dtype.kind != "f":
        return values
    is_huge = np.abs(values) > np.float64(FLOAT32_MAX)
    if not is_huge.any():
        return values
    if np.isfinite(values[is_huge]).any():
        raise ValueError("the array holds a value that is too large for float32.")
    return np.where(is_huge, np.nan, values)
