"""JSON Lines, and JSON files that hold a list of rows."""

import json
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import Any

from dlcli.data.sources.files import DataFile
from dlcli.data.sources.reading import Reading
from dlcli.data.sources.text import TextFile
from dlcli.data.sources.typed import flat_records, from_records
from dlcli.data.table import Chunk
from dlcli.errors import InputError

BATCH_ROWS = 20_000


def read(data: DataFile, reading: Reading) -> Iterator[Chunk]:
    file = TextFile.of(data, reading)
    names = _column_names(file, reading)
    origin = reading.origin(data, line_of=partial(_line_of, file))
    count = 0
    for rows in _batches(file, reading):
        yield from_records(rows, names, range(count, count + len(rows)), origin)
        count += len(rows)


def _column_names(file: TextFile, reading: Reading) -> list[str]:
    """A row may leave out a key, so the columns are only known once every row is seen."""
    is_filled: dict[str, bool] = {}
    for rows in _batches(file, reading):
        for row in rows:
            for name, cell in row.items():
                is_filled[name] = is_filled.get(name) or cell is not None
    parents = {name.rpartition(".")[0] for name in is_filled}  # in which null stands for an object
    return [name for name, filled in is_filled.items() if filled or name not in parents]


def _line_of(file: TextFile, row: int) -> int:
    line, _ = next(islice(_records(file), row, None))
    return line


def _batches(file: TextFile, reading: Reading) -> Iterator[Sequence[Mapping[str, Any]]]:
    records = _records(file)
    while rows := [record for _, record in islice(records, BATCH_ROWS)]:
        yield flat_records(rows, reading.expected)


def _records(file: TextFile) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each row, with its line."""
    with file.open() as stream:
        for line, text in enumerate(stream, 1):
            if not text.strip():
                continue
            is_list = text.lstrip().startswith("[")
            if is_list:
                text += stream.read()
            try:
                value = json.loads(text)
            except (ValueError, RecursionError) as error:
                if is_list:
                    line += getattr(error, "lineno", 1) - 1
                cause = getattr(error, "msg", error)
                raise InputError(f"{file.label}, line {line}: expected one JSON object a line: {cause}.") from error
            for record in value if is_list else [value]:
                if not isinstance(record, dict):
                    raise InputError(f"{file.label}, line {line}: expected a JSON object, found {repr(record)[:40]}.")
                yield line, record
