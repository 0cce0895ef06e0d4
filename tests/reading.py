"""Reads a source's raw rows, for the tests of the readers."""

import logging
from contextlib import contextmanager
from pathlib import Path

from dlcli.config.schema import Read
from dlcli.data import sources
from dlcli.data.sources.reading import Reading
from dlcli.events import listening


def saved_as(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def for_training(*names, **read):
    return Reading(Read(**read), expected=frozenset(names))


def for_predicting(*names, **usual):
    """For a run whose columns were `names`, with the target last."""
    return Reading(Read(), Read(**usual), frozenset(names), (names[:-1], names), keeps_empty_rows=True)


def chunks_of(location, reading=None):
    return list(sources.read(str(location), reading or Reading()))


def columns_of(location, reading=None):
    columns = {}
    for chunk in chunks_of(location, reading):
        for name, values in chunk.columns.items():
            columns.setdefault(name, []).extend(values.to_pylist())
    return columns


def numbers_of(location, reading=None):
    return [int(row) for chunk in chunks_of(location, reading) for row in chunk.rows]


@contextmanager
def messages():
    lines = []
    handler = logging.Handler()
    handler.emit = lambda record: lines.append(record.getMessage())
    with listening(handler):
        yield lines
