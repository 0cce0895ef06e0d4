"""HTTP requests to rows, and the OpenAPI description of those rows. No request can name a file or a URL."""

import base64
import json
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from dlcli.columns import AnyEncoder
from dlcli.columns.category import Category
from dlcli.columns.number import Number
from dlcli.data.sources.typed import flat_records, from_objects, from_records
from dlcli.data.table import CellError, Chunk
from dlcli.encoding.encoding import Encoding
from dlcli.errors import InputError

MAX_ROWS = 100_000
Upload = tuple[str, str, bytes]  # the form's field, the file's name, its content


def required_columns(encoding: Encoding) -> list[str]:
    window = (
        [encoding.order, encoding.window.series, *(target.name for target in encoding.targets)]
        if encoding.window
        else []
    )
    return list(dict.fromkeys([*encoding.columns, *filter(None, window)]))


def image_columns(encoding: Encoding) -> list[str]:
    return [name for name, column in encoding.columns.items() if column.type == "image"]


def parse_rows(body: bytes | str) -> list[Any]:
    try:
        rows = json.loads(body, object_hook=lambda row: row)  # a call into Python lets other threads run between rows
    except (ValueError, RecursionError) as error:
        raise InputError(f"The body is not JSON: {error}.") from error
    if not isinstance(rows, list):
        raise InputError('Expected a JSON list of rows, such as [{"column": value}].')
    return rows


def to_chunk(encoding: Encoding, rows: list[Any], uploads: Sequence[Upload] = ()) -> Chunk:
    """Uploaded files fill an image column, one for each row in order."""
    images, names = image_columns(encoding), required_columns(encoding)
    files: dict[str, list[Upload]] = {}
    for upload in uploads:
        if upload[0] not in images and len(images) != 1:
            raise InputError(f"The file field '{upload[0]}' is none of the model's image columns: {images}.")
        files.setdefault(upload[0] if upload[0] in images else images[0], []).append(upload)
    rows = rows or [{} for _ in next(iter(files.values()), ())]
    if len(rows) > MAX_ROWS:
        raise InputError(f"A request may have {MAX_ROWS:,} rows, and this one has {len(rows):,}.")
    for number, row in enumerate(rows):
        if not isinstance(row, dict):
            raise InputError(f"row {number}: expected an object of column names and values.")
    rows = list(flat_records(rows, encoding.file_columns))
    needed = set(names) - set(files)
    for number, row in enumerate(rows):
        if not needed <= row.keys():
            absent = next(name for name in names if name in needed and name not in row)
            raise _bad(number, absent, "it is absent; send null for a missing value.")
    names += [encoding.id] if encoding.id and any(encoding.id in row for row in rows) else []
    reading = encoding.reading()
    chunk = from_records(rows, names, range(len(rows)), reading.spelling(label="request", is_folder=bool(files)))
    for name in images:
        if name in files:
            if len(files[name]) != len(rows):
                raise InputError(f"There are {len(rows)} rows, but {len(files[name])} files for '{name}'.")
            chunk.columns[name] = pa.array([content for *_, content in files[name]], pa.binary())
            chunk.columns.setdefault("path", pa.array([filename for _, filename, _ in files[name]], pa.string()))
        elif any(not isinstance(row[name], list) for row in rows):
            chunk.columns[name] = from_objects([_decoded(row[name], number, name) for number, row in enumerate(rows)])
    return chunk


def _decoded(cell: Any, row: int, column: str) -> bytes | list[Any]:
    if isinstance(cell, list):  # pixels
        return cell
    try:
        return base64.b64decode(cell.partition(",")[2] if cell.startswith("data:") else cell, validate=True)
    except (ValueError, AttributeError):
        raise _bad(row, column, "expected an image file in base64. Paths and URLs are never read.") from None


def _bad(row: int, column: str, message: str) -> CellError:
    return CellError(f"request, row {row}, column '{column}': {message}", row, column)


def _column_schema(column: AnyEncoder | None) -> dict[str, Any]:
    if isinstance(column, Number):
        return {"type": ["number", "null"], "examples": [column.median]}
    if isinstance(column, Category):
        return {
            "type": ["string", "number", "boolean", "null"],
            "description": "Unseen values are accepted",
            "examples": [word for word in column.values[:20] if word],
        }
    if column and column.type == "image":
        return {"type": "string", "contentEncoding": "base64", "description": "An image file"}
    if column and column.type == "array":
        return {"type": "array", "description": column.describe()}
    return {"type": ["string", "null"], "description": column.describe()} if column else {}


def request_body(encoding: Encoding) -> dict[str, Any]:
    names = required_columns(encoding)
    properties = {name: _column_schema(encoding.columns.get(name)) for name in [*names, *filter(None, [encoding.id])]}
    content = {
        "application/json": {
            "schema": {"type": "array", "items": {"type": "object", "properties": properties, "required": names}}
        }
    }
    if images := image_columns(encoding):
        fields = {name: {"type": "array", "items": {"type": "string", "format": "binary"}} for name in images}
        others = (
            {"rows": {"type": "string", "description": "The other columns, as a JSON list"}}
            if len(names) > len(images)
            else {}
        )
        content["multipart/form-data"] = {"schema": {"type": "object", "properties": fields | others}}
    return {"required": True, "content": content}
