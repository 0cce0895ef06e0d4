"""Rows that a program holds: a DataFrame, a list of rows, one row, or a map of columns."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import Any

import numpy as np
import pyarrow as pa

from dlcli.data.sources.typed import UNNAMED_INDEX, flat_records, from_arrow, from_numpy, from_objects, from_records
from dlcli.data.table import Chunk, Origin, Values
from dlcli.errors import InputError


def from_memory(data: Any, origin: Origin, wanted: Collection[str] = ()) -> Chunk:
    """`wanted` are the columns of the training data."""
    if _is_series(data):  # one row of a DataFrame
        data = [data.to_dict()]
    if isinstance(data, Sequence) and data and all(isinstance(cell, str | PurePath) for cell in data):
        paths_or_texts = from_objects(list(map(str, data)))
        return Chunk({"image": paths_or_texts}, range(len(data)), replace(origin, is_folder=True))
    if isinstance(data, np.ndarray) and data.ndim > 1:
        return Chunk({"x": from_numpy(data)}, range(len(data)), replace(origin, is_folder=True))
    if isinstance(data, Mapping) and not all(map(_is_column, data.values())):
        data = [data]
    if isinstance(data, Sequence) and all(isinstance(record, Mapping) for record in data):
        records = flat_records(data, wanted)
        names = list({key: None for record in records for key in record})
        return from_records(records, names, range(len(records)), origin)
    if not hasattr(data, "items"):
        raise InputError(
            f"Expected a DataFrame, a list of rows, a map of columns or a path, found {type(data).__name__}."
        )
    pairs = _named_columns(data)
    columns = {str(name).strip(): values for name, values in pairs}
    if len(columns) < len(pairs) or len({len(values) for values in columns.values()}) != 1:
        raise InputError(f"{origin.label}: expected columns with different names and one length.")
    return Chunk(_index_columns(data) | columns, range(len(pairs[0][1])), origin)


def index_of(data: Any) -> Any:
    """The labels that pandas gives these rows, or None."""
    if _is_series(data):
        return None if data.name is None else [data.name]
    return data.index if hasattr(data, "iloc") else None


def _is_series(data: Any) -> bool:
    return getattr(data, "ndim", 0) == 1 and hasattr(data, "to_dict")


def _is_column(values: Any) -> bool:
    return isinstance(values, list | tuple) or bool(np.ndim(values))


def _named_columns(data: Any) -> list[tuple[Any, Values]]:
    if getattr(data, "shape", (0,))[0] == 1 and data.ndim == 2:  # a Series for each column costs more than the model
        cells = data.to_numpy(object)[0]
        return [(name, from_objects([cell])) for name, cell in zip(data.columns, cells, strict=True)]
    return [(name, _from_series(values)) for name, values in data.items()]


def _index_columns(data: Any) -> dict[str, Values]:
    """An index with a name, or of times, is a column, as it is once the DataFrame is saved."""
    names = data.index.names if hasattr(data, "iloc") else []
    if list(names) == [None] and data.index.inferred_type in ("datetime64", "date", "period"):
        return {UNNAMED_INDEX: _from_series(data.index)}
    return {str(name): _from_series(data.index.get_level_values(name)) for name in names if name is not None}


def _from_series(values: Any) -> Values:
    if isinstance(values, list | tuple):
        return from_objects(values)
    if isinstance(values.dtype, np.dtype) or hasattr(values.dtype, "subtype"):  # sparse columns and intervals have one
        return from_numpy(np.asarray(values))
    if values.dtype.name == "category":
        categories = [*values.array.categories.tolist(), None]
        codes = values.array.codes.astype(int)  # -1 where missing
        return from_objects(categories).take(codes % len(categories))
    if values.dtype.name.startswith("period"):
        return from_objects(values.tolist())
    return from_arrow(pa.array(values))
