"""A grid's records as columns of text, each checked to have its cells under the right names."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from operator import itemgetter
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dlcli.data.sources.grid import Grid, Layout, Record, first_cell, is_blank
from dlcli.data.sources.reading import chunk_rows
from dlcli.data.table import Array, to_mask
from dlcli.errors import InputError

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

    def take(self, indices: Array) -> Self:
        columns = [values.take(indices) for values in self.columns]
        return type(self)(columns, self.lines[indices], self.is_blank_line[indices])

    def records(self) -> list[Record]:
        """A blank line has no cells."""
        rows = zip(*(values.to_pylist() for values in self.columns), strict=True)
        return [
            (line, [] if is_blank_line else list(cells))
            for line, is_blank_line, cells in zip(self.lines.tolist(), self.is_blank_line.tolist(), rows, strict=True)
        ]

    def __add__(self, other: Self) -> Self:
        return type(self)(
            [pa.concat_arrays(pair) for pair in zip(self.columns, other.columns, strict=True)],
            np.concatenate([self.lines, other.lines]),
            np.concatenate([self.is_blank_line, other.is_blank_line]),
        )


def to_batches(records: Iterable[Record], layout: Layout, label: str) -> Iterator[Batch]:
    """The records from the table's first line on."""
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


def merge_batches(parts: list[Batch], layout: Layout, label: str) -> Batch:
    """The same for records that are columns already, in one part for each number of fields."""
    fitting = []
    misfits = []
    for part in filter(len, parts):
        is_misfit = _are_misfits(part, layout)
        if is_misfit.any():
            misfits.append(part.where(is_misfit))
        if not is_misfit.all():
            named = replace(part, columns=[part.columns[position] for position in layout.names])
            fitting.append(named.where(~is_misfit))
    fitting += to_batches(records_of(misfits), layout, label)  # which refuses all but the blank ones
    if len(fitting) == 1:
        return fitting[0]
    merged = sum(fitting[1:], start=fitting[0])
    return merged.take(np.argsort(merged.lines))


def _are_misfits(part: Batch, layout: Layout) -> Array:
    """Which records have too few fields, or a value under no name."""
    if len(part.columns) < layout.width:
        return np.ones(len(part), bool)
    is_misfit = np.zeros(len(part), bool)
    for position, values in enumerate(part.columns):
        if position not in layout.names:
            filled = [cell for cell in values.unique().to_pylist() if not is_blank(cell)]
            is_misfit |= to_mask(pc.is_in(values, pa.array(filled, pa.string())))
    return is_misfit


def records_of(batches: list[Batch]) -> list[Record]:
    """In the order of their lines."""
    return sorted(record for batch in batches for record in batch.records())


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


def rows_equal(columns: list[Any], cells: list[str]) -> Array:
    same = np.ones(len(columns[0]), bool)
    for values, cell in zip(columns, cells, strict=True):
        same &= to_mask(pc.equal(values, cell))
        if not same.any():
            break
    return same
