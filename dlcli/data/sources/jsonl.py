"""JSON Lines, and JSON files that hold a list of rows."""

import io
import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from dlcli.data.sources.delimited import encoding_of
from dlcli.data.sources.files import DataFile
from dlcli.data.sources.reading import Reading, shown
from dlcli.data.sources.typed import flat_records, from_records
from dlcli.data.table import Chunk
from dlcli.errors import InputError


def read(path: DataFile, reading: Reading) -> Iterator[Chunk]:
    encoding = encoding_of(path, reading)
    # A row may leave out a key, so the columns are only known once every row is seen.
    is_filled: dict[str, bool] = {}
    for rows in _batches(path, encoding, reading):
        for row in rows:
            for name, cell in row.items():
                is_filled[name] = is_filled.get(name) or cell is not None
    holders = {name.rpartition(".")[0] for name in is_filled}  # in which null stands for an object
    names = [name for name, filled in is_filled.items() if filled or name not in holders]
    origin = reading.origin(path, line_of=lambda row: next(islice(_records(path, encoding), row, None))[0])
    count = 0
    for rows in _batches(path, encoding, reading):
        yield from_records(rows, names, range(count, count + len(rows)), origin)
        count += len(rows)


def _batches(path: DataFile, encoding: str, reading: Reading) -> Iterator[Sequence[Mapping[str, Any]]]:
    records = _records(path, encoding)
    while rows := [record for _, record in islice(records, 20_000)]:
        yield flat_records(rows, reading.expected)


def _records(path: DataFile, encoding: str) -> Iterator[tuple[int, dict[str, Any]]]:
    with io.TextIOWrapper(path.open(), encoding) as file:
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
