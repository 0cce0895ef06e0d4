"""JSON Lines, and JSON files that hold a list of rows."""

import io
import json
from collections.abc import Iterator
from itertools import islice
from typing import Any

from dlcli.data.sources.delimited import encoding_of, open_bytes
from dlcli.data.sources.files import DataFile
from dlcli.data.sources.reading import Reading, shown
from dlcli.data.sources.typed import from_records
from dlcli.data.table import Chunk
from dlcli.errors import InputError


def read(path: DataFile, reading: Reading) -> Iterator[Chunk]:
    encoding = encoding_of(path, reading)
    # A row may leave out a key, so the columns are only known once every row is seen.
    names = list({key: None for _, record in _records(path, encoding) for key in record})
    origin = reading.origin(path, line_of=lambda row: next(islice(_records(path, encoding), row, None))[0])
    records, count = _records(path, encoding), 0
    while rows := [record for _, record in islice(records, 20_000)]:
        yield from_records(rows, names, range(count, count + len(rows)), origin)
        count += len(rows)


def _records(path: DataFile, encoding: str) -> Iterator[tuple[int, dict[str, Any]]]:
    with io.TextIOWrapper(open_bytes(path), encoding) as file:
        for line, text in enumerate(file, 1):
            if not text.strip():
                continue
            is_list = text.lstrip().startswith("[")
            try:
                value = json.loads(text + file.read() if is_list else text)
            except (ValueError, RecursionError) as error:
                place = f"{shown(path)}, line {line + getattr(error, 'lineno', 1) - 1 if is_list else line}"
                raise InputError(
                    f"{place}: expected one JSON object a line: {getattr(error, 'msg', error)}."
                ) from error
            for record in value if is_list else [value]:
                if not isinstance(record, dict):
                    raise InputError(f"{shown(path)}, line {line}: expected a JSON object, found {repr(record)[:40]}.")
                yield line, record
