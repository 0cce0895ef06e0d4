"""Values that already have types (Arrow, NumPy, pandas and Python objects) to columns."""

import io
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePath
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dlcli.data.sources.grid import PADDING
from dlcli.data.table import Chunk, Origin, Values
from dlcli.errors import InputError


def from_arrow(values: Any) -> Values:
    if isinstance(values, pa.ChunkedArray):
        values = values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()
    kind = values.type
    if pa.types.is_dictionary(kind):
        return from_arrow(values.dictionary_decode())
    if pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind):
        return pc.utf8_trim(values.cast(pa.string()), PADDING)
    if pa.types.is_decimal(kind):
        return values.cast(pa.float64())
    if pa.types.is_struct(kind) and "bytes" in kind.names:  # how Parquet data sets store images
        return values.field("bytes")
    return values


def from_objects(cells: Sequence[Any]) -> Values:
    if len(cells) and isinstance(cells[0], np.ndarray) and cells[0].dtype.kind in "biuf":
        with suppress(ValueError):
            return np.stack(cells)
    if len(cells) and all(hasattr(cell, "getbands") for cell in cells):  # Pillow images
        return pa.array(map(_saved, cells), pa.binary())
    try:
        return from_arrow(pa.array(cells, from_pandas=True))
    except (pa.ArrowException, OverflowError, UnicodeError):  # a column of mixed types
        return from_arrow(pa.array([_spelt(cell) for cell in cells], pa.string()))


def _saved(image: Any) -> bytes:
    image.save(file := io.BytesIO(), "TIFF", exif=image.getexif())
    return file.getvalue()


def _spelt(cell: Any) -> str | None:
    text = json.dumps(cell, default=str) if isinstance(cell, list | dict | bool) else str(cell)
    return None if cell is None else text.encode(errors="replace").decode()


def from_numpy(values: Any) -> Values:
    if values.ndim > 1 and values.shape[1:] != (1,) and values.dtype.kind in "biuf":
        return values
    flat = values.reshape(len(values)) if values.shape[1:] == (1,) else values
    if flat.dtype.kind in "biufM":
        return pa.array(np.asarray(flat, flat.dtype.newbyteorder("=")))
    cells = flat.astype(str).tolist() if flat.dtype.kind == "S" else list(flat) if flat.ndim == 1 else flat.tolist()
    return from_objects([str(cell) if isinstance(cell, PurePath) else cell for cell in cells])


def from_records(records: Sequence[Mapping[str, Any]], names: Sequence[str], rows: range, origin: Origin) -> Chunk:
    return Chunk({name.strip(): from_objects([record.get(name) for record in records]) for name in names}, rows, origin)


def from_memory(data: Any, origin: Origin) -> Chunk:
    """A DataFrame, a list of rows, one row, or a map of columns."""
    if getattr(data, "ndim", 0) == 1 and hasattr(data, "to_dict"):  # one row of a DataFrame
        data = [data.to_dict()]
    if (
        isinstance(data, Sequence) and data and all(isinstance(cell, str | PurePath) for cell in data)
    ):  # paths, or texts
        return Chunk({"image": from_objects(list(map(str, data)))}, range(len(data)), replace(origin, is_folder=True))
    if isinstance(data, np.ndarray) and data.ndim > 1:
        return Chunk({"x": from_numpy(data)}, range(len(data)), replace(origin, is_folder=True))
    if isinstance(data, Mapping) and not all(
        isinstance(value, list | tuple) or np.ndim(value) for value in data.values()
    ):
        data = [data]
    if isinstance(data, Sequence) and all(isinstance(record, Mapping) for record in data):
        return from_records(data, list({key: None for record in data for key in record}), range(len(data)), origin)
    if not hasattr(data, "items"):
        raise InputError(
            f"Expected a DataFrame, a list of rows, a map of columns or a path, found {type(data).__name__}."
        )
    if getattr(data, "shape", (0,))[0] == 1 and data.ndim == 2:  # a Series for each column costs more than the model
        pairs = [
            (name, from_objects([cell])) for name, cell in zip(data.columns, data.to_numpy(object)[0], strict=True)
        ]
    else:
        pairs = [(name, _from_series(values)) for name, values in data.items()]
    columns = {str(name).strip(): values for name, values in pairs}
    if len(columns) < len(pairs) or len({len(values) for values in columns.values()}) != 1:
        raise InputError(f"{origin.label}: expected columns with different names and one length.")
    return Chunk(columns, range(len(pairs[0][1])), origin)


def _from_series(values: Any) -> Values:
    if isinstance(values, list | tuple):
        return from_objects(values)
    if isinstance(values.dtype, np.dtype) or hasattr(values.dtype, "subtype"):  # sparse columns have one
        return from_numpy(np.asarray(values))
    return from_arrow(pa.array(values))
