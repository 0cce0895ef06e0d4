"""A grid's records to chunks. Each row keeps the file's own number, and can tell its line."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from operator import itemgetter
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dlcli.cells.words import PADDING
from dlcli.data.sources.grid import Grid, Layout, Record, first_cell, is_blank
from dlcli.data.sources.grid.totals import check_totals
from dlcli.data.sources.reading import Reading, chunk_rows
from dlcli.data.table import Array, Chunk, Origin, to_mask
from dlcli.errors import InputError
from dlcli.events import log

MAX_BATCH_RECORDS = 100_000


@dataclass(frozen=True)
class Batch:
    """Records as columns of text."""

    columns: list[Any]
    lines: Array
    is_blank_line: Array  # a line with no delimiter and no value. Its cells are empty

    def __len__(self) -> int:
        return len(self.lines)

    def where(self, mask: Array) -> Self:
        if mask.all():
            return self
        return type(self)([values.filter(mask) for values in self.columns], self.lines[mask], self.is_blank_line[mask])

    def __add__(self, other: Self) -> Self:
        return type(self)(
            [pa.concat_arrays(pair) for pair in zip(self.columns, other.columns, strict=True)],
            np.concatenate([self.lines, other.lines]),
            np.concatenate([self.is_blank_line, other.is_blank_line]),
        )


class LineIndex:
    """The line of each row, kept only where the lines stop running in step with the rows."""

    def __init__(self) -> None:
        self.rows = np.empty(0, np.int64)
        self.offsets = np.empty(0, np.int64)

    def add(self, rows: Array, lines: Array) -> None:
        offsets = lines - rows
        changes = np.flatnonzero(np.diff(offsets, prepend=-1))
        self.rows = np.append(self.rows, rows[changes])
        self.offsets = np.append(self.offsets, offsets[changes])

    def lines_of(self, rows: Array) -> Array:
        return rows + self.offsets[np.searchsorted(self.rows, rows, "right") - 1]

    def line_of(self, row: int) -> int:
        return int(self.lines_of(np.array([row]))[0])


def batches(records: Iterable[Record], layout: Layout, label: str) -> Iterator[Batch]:
    """The table's records, each checked to have its cells under the right names."""
    width = layout.width
    size = min(chunk_rows(width), MAX_BATCH_RECORDS)
    unnamed = [index for index in range(width) if index not in layout.names]
    rows: Grid = []
    lines: list[int] = []
    for line, cells in records:
        if line < layout.first_line:
            continue
        if len(cells) != width or unnamed:
            cells = _fitted(cells, width, unnamed, f"{label}, line {line}")
        rows.append(cells)
        lines.append(line)
        if len(rows) == size:
            yield _batch(rows, lines, layout)
            rows = []
            lines = []
    if rows:
        yield _batch(rows, lines, layout)


def _fitted(cells: list[str], width: int, unnamed: list[int], place: str) -> list[str]:
    """A blank line has no cells."""
    if all(map(is_blank, cells)):
        return [""] * width if len(cells) > 1 else []
    if len(cells) < width or not all(map(is_blank, cells[width:])):
        raise InputError(
            f"{place}: expected {width} fields, found {len(cells)}, starting {first_cell(cells)!r}."
            " Quote values that hold the delimiter and remove notes, or set data.read.delimiter or data.read.skip."
        )
    if stray := [cells[index] for index in unnamed if not is_blank(cells[index])]:
        raise InputError(f"{place}: {stray[0]!r} is in a column that has no name.")
    return cells


def _batch(rows: Grid, lines: list[int], layout: Layout) -> Batch:
    is_blank_line = ~np.fromiter(map(bool, rows), bool, len(rows))
    for index in np.flatnonzero(is_blank_line):
        rows[index] = [""] * layout.width
    columns = [pa.array(list(map(itemgetter(index), rows)), pa.string()) for index in layout.names]
    return Batch(columns, np.array(lines), is_blank_line)


def to_chunks(
    batches: Iterable[Batch], layout: Layout, origin: Origin, index: LineIndex, reading: Reading
) -> Iterator[Chunk]:
    """Number the rows, and fill `index` with their lines."""
    count = chunks = left_out = 0
    chunk = None
    for batch, is_empty in _rows(batches, layout, origin.label):
        rows = np.arange(count, count + len(batch))
        numbers: Array | range = range(count, count + len(batch))
        index.add(rows, batch.lines)
        count += len(batch)
        if is_empty.any() and not reading.keeps_empty_rows:
            left_out += int(is_empty.sum())
            batch = batch.where(~is_empty)
            numbers = rows[~is_empty]
        if len(batch):
            chunk = Chunk(dict(zip(layout.names.values(), batch.columns, strict=True)), numbers, origin)
            chunks += 1
            yield chunk
    if left_out:
        log.info(f"{origin.label}: left out {left_out:,} empty row(s)")
    if chunk is not None:
        check_totals(chunk, is_whole_table=chunks == 1)


def _rows(batches: Iterable[Batch], layout: Layout, label: str) -> Iterator[tuple[Batch, Array]]:
    """The records that are rows, trimmed, and which of them are empty. Empty rows at the end are padding."""
    waiting: Batch | None = None  # empty rows that no other row has followed yet
    has_rows = False
    repeats = 0
    for raw in batches:
        batch = Batch([pc.utf8_trim(values, PADDING) for values in raw.columns], raw.lines, raw.is_blank_line)
        if layout.width > 1:
            is_header = _repeats_header(batch, layout)
            repeats += int(is_header.sum())
            batch = batch.where(~is_header & ~batch.is_blank_line)
        if waiting:
            batch = waiting + batch
        is_empty = rows_equal(batch.columns, [""] * len(batch.columns))
        if layout.width == 1:  # from the first value on, "" is a missing value that was written out
            is_leading = np.logical_and.accumulate(is_empty & (not has_rows))
            is_empty = batch.is_blank_line | is_leading
        end = 0 if is_empty.all() else len(batch) - int(np.argmin(is_empty[::-1]))
        is_settled = np.arange(len(batch)) < end
        waiting = batch.where(~is_settled) if end < len(batch) else None
        if end:
            has_rows = True
            yield batch.where(is_settled), is_empty[:end]
    if waiting and not has_rows:
        yield waiting, np.ones(len(waiting), bool)
    if repeats:
        log.info(f"{label}: skipped {repeats:,} row(s) that repeat the header")


def _repeats_header(batch: Batch, layout: Layout) -> Array:
    if layout.header is None:
        return np.zeros(len(batch), bool)
    return rows_equal(batch.columns, [layout.header[index] for index in layout.names])


def rows_equal(columns: list[Any], cells: list[str]) -> Array:
    same = np.ones(len(columns[0]), bool)
    for values, cell in zip(columns, cells, strict=True):
        same &= to_mask(pc.equal(values, cell))
        if not same.any():
            break
    return same
