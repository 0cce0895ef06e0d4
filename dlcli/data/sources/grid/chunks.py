"""Batches of records to chunks of rows. Each row keeps the file's own number, and can tell its line."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow.compute as pc

from dlcli.cells.words import PADDING
from dlcli.data.sources.grid import Layout
from dlcli.data.sources.grid.batches import Batch, rows_equal
from dlcli.data.sources.grid.totals import check_totals
from dlcli.data.sources.reading import Reading
from dlcli.data.table import Array, Chunk, Origin
from dlcli.events import log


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


def to_chunks(
    batches: Iterable[Batch], layout: Layout, origin: Origin, index: LineIndex, reading: Reading
) -> Iterator[Chunk]:
    """Number the rows, and fill `index` with their lines."""
    count = 0
    chunk_count = 0
    left_out = 0
    chunk = None
    for batch, is_empty in _rows(batches, layout, origin.label):
        rows = np.arange(count, count + len(batch))
        numbers: Array | range = range(count, count + len(batch))  # a range takes no memory
        index.add(rows, batch.lines)
        count += len(batch)
        if is_empty.any() and not reading.keeps_empty_rows:
            left_out += int(is_empty.sum())
            batch = batch.where(~is_empty)
            numbers = rows[~is_empty]
        if len(batch):
            chunk = Chunk(dict(zip(layout.names.values(), batch.columns, strict=True)), numbers, origin)
            chunk_count += 1
            yield chunk
    if left_out:
        log.info(f"{origin.label}: left out {left_out:,} empty row(s)")
    if chunk is not None:
        check_totals(chunk, is_whole_table=chunk_count == 1)


def _rows(batches: Iterable[Batch], layout: Layout, label: str) -> Iterator[tuple[Batch, Array]]:
    """The records that are rows, trimmed, and which of them are empty. Empty rows at the end are padding."""
    pending: Batch | None = None  # empty rows that no other row has followed yet
    has_rows = False
    repeats = 0
    for raw in batches:
        batch = replace(raw, columns=[_trimmed(values) for values in raw.columns])
        if layout.width > 1:
            is_header = _repeats_header(batch, layout)
            repeats += int(is_header.sum())
            batch = batch.where(~is_header & ~batch.is_blank_line)
        if pending:
            batch = pending + batch
        is_empty = rows_equal(batch.columns, [""] * len(batch.columns))
        if layout.width == 1:  # from the first value on, "" is a missing value that was written out
            is_leading = np.logical_and.accumulate(is_empty & (not has_rows))
            is_empty = batch.is_blank_line | is_leading
        end = 0 if is_empty.all() else len(batch) - int(np.argmin(is_empty[::-1]))
        is_settled = np.arange(len(batch)) < end
        pending = batch.where(~is_settled) if end < len(batch) else None
        if end:
            has_rows = True
            yield batch.where(is_settled), is_empty[:end]
    if pending and not has_rows:
        yield pending, np.ones(len(pending), bool)
    if repeats:
        log.info(f"{label}: skipped {repeats:,} row(s) that repeat the header")


def _trimmed(values: Any) -> Any:
    """Most columns hold only visible ASCII characters, which is far quicker to see than to trim them."""
    characters = np.frombuffer(values.buffers()[2] or b"", np.int8)  # those beyond ASCII are negative
    if characters.size and characters.min() > ord(" "):
        return values
    return pc.utf8_trim(values, PADDING)


def _repeats_header(batch: Batch, layout: Layout) -> Array:
    if layout.header is None:
        return np.zeros(len(batch), bool)
    return rows_equal(batch.columns, [layout.header[index] for index in layout.names])
