"""HTTP requests to rows, and the OpenAPI description of those rows. No request can name a file or a URL."""

import base64
import json
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from dlcli.columns.base import Encoder
from dlcli.data.sources.typed import flat_records, from_objects, from_records
from dlcli.data.table import CellError, Chunk
from dlcli.encoding.encoding import Encoding
from dlcli.errors import InputError

MAX_ROWS = 100_000
Upload = tuple[str, str, bytes]  # the form's field, the file's name, its content


def parse_rows(body: bytes | str) -> list[Any]:
    try:
        rows = json.loads(body, object_hook=lambda row: row)  # a call into Python lets other threads run between rows
    except (ValueError, RecursionError) as error:
        raise InputError(f"The body is not JSON: {error}.") from error
    if not isinstance(rows, list):
        raise InputError('Expected a JSON list of rows, such as [{"column": value}].')
    return rows


def to_chunk(encoding: Encoding, rows: list[Any], uploads: Sequence[Upload] = ()) -> Chunk:
    """Uploaded files fill a column that takes files, one for each row in order."""
    files = _by_column(encoding, uploads)
    rows = rows or [{} for _ in next(iter(files.values()), ())]
    names = encoding.task.request_columns(encoding)
    rows = _checked_rows(encoding, rows, [name for name in names if name not in files])
    if encoding.id and any(encoding.id in row for row in rows):
        names.append(encoding.id)
    origin = encoding.reading().spelling(label="request", is_folder=bool(files))
    chunk = from_records(rows, names, range(len(rows)), origin)
    for name in encoding.upload_columns:
        if name in files:
            if len(files[name]) != len(rows):
                raise InputError(f"There are {len(rows)} rows, but {len(files[name])} files for '{name}'.")
            chunk.columns[name] = pa.array([content for *_, content in files[name]], pa.binary())
            chunk.columns.setdefault("path", pa.array([filename for _, filename, _ in files[name]], pa.string()))
        elif any(not isinstance(row[name], list) for row in rows):
            column = encoding.columns[name]
            chunk.columns[name] = from_objects([_decoded(row[name], number, column) for number, row in enumerate(rows)])
    return chunk


def _by_column(encoding: Encoding, uploads: Sequence[Upload]) -> dict[str, list[Upload]]:
    """Where only one column takes files, the form's field may have any name."""
    columns = encoding.upload_columns
    files: dict[str, list[Upload]] = {}
    for upload in uploads:
        field = upload[0]
        if field not in columns and len(columns) != 1:
            raise InputError(f"The file field '{field}' is none of the model's columns of files: {columns}.")
        files.setdefault(field if field in columns else columns[0], []).append(upload)
    return files


def _checked_rows(encoding: Encoding, rows: list[Any], required: list[str]) -> list[dict[str, Any]]:
    if len(rows) > MAX_ROWS:
        raise InputError(f"A request may have {MAX_ROWS:,} rows, and this one has {len(rows):,}.")
    for number, row in enumerate(rows):
        if not isinstance(row, dict):
            raise InputError(f"row {number}: expected an object of column names and values.")
    rows = list(flat_records(rows, encoding.file_columns))
    needed = set(required)
    for number, row in enumerate(rows):
        if not needed <= row.keys():
            absent = next(name for name in required if name not in row)
            raise _bad(number, absent, "it is absent; send null for a missing value.")
    return rows


def _decoded(cell: Any, row: int, column: Encoder) -> bytes | list[Any]:
    if isinstance(cell, list):  # the values themselves, such as pixels
        return cell
    try:
        return base64.b64decode(cell.partition(",")[2] if cell.startswith("data:") else cell, validate=True)
    except (ValueError, AttributeError):
        problem = f"expected the {column.type} file in base64. Paths and URLs are never read."
        raise _bad(row, column.name, problem) from None


def _bad(row: int, column: str, message: str) -> CellError:
    return CellError(f"request, row {row}, column '{column}': {message}", row, column)


def request_body(encoding: Encoding) -> dict[str, object]:
    required = encoding.task.request_columns(encoding)
    names = [*required, encoding.id] if encoding.id else required
    properties = {name: encoding.columns[name].request_schema() if name in encoding.columns else {} for name in names}
    row = {"type": "object", "properties": properties, "required": required}
    content = {"application/json": {"schema": {"type": "array", "items": row}}}
    if uploads := encoding.upload_columns:
        files = {"type": "array", "items": {"type": "string", "format": "binary"}}
        fields: dict[str, object] = dict.fromkeys(uploads, files)
        if len(required) > len(uploads):
            fields["rows"] = {"type": "string", "description": "The other columns, as a JSON list"}
        content["multipart/form-data"] = {"schema": {"type": "object", "properties": fields}}
    return {"required": True, "content": content}
