"""Values that already have types (Arrow, NumPy and Python objects) to columns, with nothing lost on the way."""

import datetime
import io
import json
import uuid
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from types import NoneType
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dlcli.cells.rows import flat_row, is_object
from dlcli.cells.words import LARGEST_EXACT_FLOAT, PADDING, as_text
from dlcli.data.table import Chunk, Origin, Values, is_binary

UNNAMED_INDEX = "column_1"  # its name once a DataFrame is saved as CSV
_NATIVE = {str, int, float, bool, bytes, list, Decimal, datetime.date, datetime.time, datetime.timedelta}


def from_arrow(values: Any) -> Values:
    if isinstance(values, pa.ChunkedArray):
        values = values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()
    kind = values.type
    if pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind):
        return pc.utf8_trim(values.cast(pa.string()), PADDING)
    if pa.types.is_dictionary(kind):
        return from_arrow(values.dictionary_decode())
    if isinstance(kind, pa.BaseExtensionType):
        return from_arrow(values.storage)
    if kind == pa.binary(16):  # how Parquet stores a UUID
        return pa.array([cell and str(uuid.UUID(bytes=cell)) for cell in values.to_pylist()], pa.string())
    if pa.types.is_fixed_size_binary(kind) or pa.types.is_binary_view(kind):
        return values.cast(pa.binary())
    if pa.types.is_float16(kind):
        return values.cast(pa.float32())
    if pa.types.is_map(kind):
        return from_objects([None if pairs is None else dict(pairs) for pairs in values.to_pylist()])
    if pa.types.is_struct(kind) and "bytes" in kind.names:
        contents = values.flatten()[kind.get_field_index("bytes")]
        if is_binary(contents):  # how Parquet data sets store images
            return contents
    return values


def from_objects(cells: Sequence[Any]) -> Values:
    """Cells of several types each keep their own, so that none changes with its neighbours."""
    kinds = set(map(type, cells)) - {NoneType}
    if kinds == {np.ndarray} and all(cell is not None and cell.dtype.kind in "biuf" for cell in cells):
        with suppress(ValueError):  # they have several shapes
            return np.stack(cells) if cells[0].ndim else from_numpy(np.stack(cells))
    if not kinds <= _NATIVE or len(kinds) > 1:
        cells = list(map(_native, cells))
        kinds = set(map(type, cells)) - {NoneType}
    if kinds == {int, float} and all(type(cell) is not int or abs(cell) < LARGEST_EXACT_FLOAT for cell in cells):
        return pa.array(cells, pa.float64())
    return _of_one_type(cells) if len(kinds) <= 1 else _union(cells)


def _native(cell: Any) -> Any:
    """The cell as a type that Arrow holds exactly."""
    if type(cell) is float:
        return cell if cell == cell else None
    if cell is None or type(cell) in _NATIVE:
        return cell
    if isinstance(cell, dict):
        return cell if is_object(cell) else cell["bytes"]
    if isinstance(cell, np.datetime64 | np.timedelta64):
        return cell.astype(f"{cell.dtype.char}8[us]").item()
    if isinstance(cell, np.ndarray | np.generic):
        return _native(cell.tolist())
    if isinstance(cell, tuple | set | frozenset):
        return list(cell)
    if hasattr(cell, "getbands"):  # a Pillow image
        return _image_bytes(cell)
    text = as_text(cell)
    if text in ("NaT", "<NA>"):  # pandas's own kinds of None
        return None
    # An Arrow array has one zone for all its times, and text keeps each one's clock.
    is_plain_time = isinstance(cell, datetime.datetime | datetime.timedelta) and not getattr(cell, "tzinfo", None)
    return cell if is_plain_time else text


def _image_bytes(image: Any) -> bytes:
    file = io.BytesIO()
    image.save(file, "PNG" if "transparency" in image.info else "TIFF", exif=image.getexif())
    return file.getvalue()


def _of_one_type(cells: Sequence[Any]) -> Values:
    first = next((cell for cell in cells if cell is not None), None)
    if isinstance(first, dict):
        return _struct(cells)
    try:
        return from_arrow(pa.array(cells, from_pandas=True))
    except (pa.ArrowException, OverflowError, UnicodeError):  # such as huge integers, or lists of mixed types
        return from_arrow(pa.array(list(map(_as_string, cells)), pa.string()))


def _as_string(cell: Any) -> str | None:
    if cell is None:
        return None
    text = json.dumps(cell, default=_native) if isinstance(cell, list | dict) else as_text(cell)
    return text.encode(errors="replace").decode()


def _struct(cells: Sequence[Any]) -> Values:
    keys = list({key: None for cell in cells for key in cell or ()})
    if not keys:
        return pa.nulls(len(cells))
    children = [from_objects([_native(cell.get(key)) if cell else None for cell in cells]) for key in keys]
    return pa.StructArray.from_arrays(children, list(map(str, keys)))


def _union(cells: Sequence[Any]) -> Values:
    groups: dict[type, list[Any]] = {}
    codes = []
    offsets = []
    for cell in cells:
        group = groups.setdefault(type(cell), [])
        codes.append(list(groups).index(type(cell)))
        offsets.append(len(group))
        group.append(cell)
    children = [_of_one_type(group) for group in groups.values()]
    return pa.UnionArray.from_dense(pa.array(codes, pa.int8()), pa.array(offsets, pa.int32()), children)


def from_numpy(values: Any) -> Values:
    if values.ndim > 1 and values.shape[1:] != (1,) and values.dtype.kind in "biuf":
        return values
    flat = values.reshape(len(values)) if values.shape[1:] == (1,) else values
    if flat.dtype.kind in "biufMm":
        with suppress(pa.ArrowNotImplementedError):  # a unit of time that Arrow lacks
            return from_arrow(pa.array(np.asarray(flat, flat.dtype.newbyteorder("="))))
        return from_objects(list(flat))
    if flat.dtype.kind == "S":
        flat = flat.astype(str)
    return from_objects(flat.tolist())


def flat_records(records: Sequence[Mapping[Any, Any]], wanted: Collection[str]) -> Sequence[Mapping[str, Any]]:
    """`flat_row` of each record. Most records need nothing done to them, which is quick to see."""
    spare = {key for record in records for key in record}.difference(wanted)
    is_renamed = any(flat_row({key: None}, wanted) != {key: None} for key in spare)
    if is_renamed or any(is_object(record.get(key)) for key in spare for record in records):
        return [flat_row(record, wanted) for record in records]
    return records


def from_records(records: Sequence[Mapping[str, Any]], names: Sequence[str], rows: range, origin: Origin) -> Chunk:
    return Chunk({name: from_objects([record.get(name) for record in records]) for name in names}, rows, origin)
