"""Reads a source's raw rows, for the tests of the readers."""

import csv
import io
import logging
import zipfile
from contextlib import contextmanager
from pathlib import Path

import openpyxl

from dlcli.config.schema import Read
from dlcli.data import sources
from dlcli.data.sources.reading import Reading
from dlcli.data.table import Table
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


def cells(name, **read):
    table = Table.collect(sources.read(str(name), Reading(Read(**read))), 10**9)
    return {name: [cell for column in table.column(name) for cell in column.values.to_pylist()] for name in table.names}


def as_r_writes(frame, sep):
    named = frame.set_axis([str(number + 1) for number in range(len(frame))])
    return named.to_csv(sep=sep, quoting=csv.QUOTE_NONNUMERIC, index_label=False)


def sheet(rows, *merges, others=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for merge in merges:
        book.active.merge_cells(merge)
    for name in others:
        book.create_sheet(name).append(["Made by the lab"])
    book.save("t.xlsx")
    return "t.xlsx"


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()
