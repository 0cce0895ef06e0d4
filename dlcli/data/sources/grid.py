"""Finds the table in a grid of cells, such as a CSV file or a sheet: past titles, with or without a header."""

import re
import statistics
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dlcli.data.dates import looks_like_date
from dlcli.data.numbers import BLANKS
from dlcli.data.sources.reading import Reading, chunk_rows
from dlcli.data.table import MISSING, Chunk, Origin, to_mask
from dlcli.errors import InputError
from dlcli.events import log

Record = tuple[int, list[str]]  # its first line, and its cells
PADDING = " \t\r\n\u00a0\u200b\u202f\u3000\ufeff"
_FIGURE = re.compile(r"[-+−(]?[$€£]?[-+]?\d*[\d.,' \u00a0]*\d\.?([eE][-+]?\d+)? ?[%)$€£]?")
_TOTAL = re.compile(r"(grand |sub)?(totals?|sum|summe|gesamt|average|mean):?", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    names: dict[int, str]  # position to name; any other position must be empty
    first_line: int
    header: list[str] | None

    @property
    def width(self) -> int:
        return max(self.names) + 1


def is_blank(cell: str) -> bool:
    return not cell.strip(PADDING + ",\x1a")


def find_layout(records: list[Record], reading: Reading, label: str) -> Layout:
    """`records` are the first ones of the file."""
    rows = [
        (line, ["" if is_blank(cell) else cell.strip(PADDING) for cell in cells])
        for line, cells in records
        if line > (reading.stated.skip or 0) and not all(map(is_blank, cells))
    ]
    if not rows:
        raise InputError(f"{label}: the file is empty.")
    grid = [cells for _, cells in rows]
    start = 0 if reading.stated.skip is not None else _start(grid, reading)
    if start:
        log.info(f"{label}: skipped the {start} line(s) above the table, from {_first(grid[0])!r}")
    head, body = grid[start], grid[start + 1 :]
    stated = reading.stated
    has_header = stated.header if stated.header is not None else _is_header(head, body, reading)
    used = {index for cells in grid[start:] for index, cell in enumerate(cells) if cell}
    if has_header:
        if not body:
            raise InputError(f"{label}: the file has a header, but no rows.")
        if _is_second_header(body):
            raise InputError(
                f"{label}, line {rows[start + 1][0]}: this row holds words, such as units, above columns of numbers."
                " Remove it."
            )
        names = {
            index: " ".join(cell.split()) or f"column_{index + 1}" for index, cell in enumerate(head) if index in used
        }
        foreign = not reading.expected & set(names.values()) and len(reading.usual.names or ()) == len(names)
        given = stated.names or (reading.usual.names if foreign else None)
    else:
        known = {len(layout): layout for layout in reading.layouts}
        width = (
            len(head) if len(head) in (*known, len(stated.names or ())) else max(i for i in used if i < len(head)) + 1
        )
        names = {index: f"column_{index + 1}" for index in range(width)}
        given = stated.names or list(known.get(width, ()))
        if known and not given:
            raise InputError(
                f"{label}: the file has no header and {width} columns, but the training data had {max(known)}. "
                "Add a header, or give --read names=[...]."
            )
    if given:
        if len(given) != len(names):
            raise InputError(f"{label}: data.read.names has {len(given)} names, but the file has {len(names)} columns.")
        names = dict(zip(names, given, strict=True))
    if len(set(names.values())) < len(names):
        twice = statistics.mode(names.values())
        raise InputError(f"{label}: two columns are called '{twice}'. Rename one, or name them all in data.read.names.")
    return Layout(names, rows[start + has_header][0], head if has_header else None)


def _first(cells: list[str]) -> str:
    return next(filter(None, cells))[:40]


def _start(grid: list[list[str]], reading: Reading) -> int:
    """The row where the table starts. A row is only taken for a title if it cannot be one of the table's."""
    filled = [sum(map(bool, cells)) for cells in grid]
    width = statistics.mode(len(cells) for cells in reversed(grid))
    hits = [reading.expected_among(cells) for cells in grid[:30]]
    for index, cells in enumerate(grid[:30]):
        sparse = filled[index] < min(max(filled), max(2, statistics.median(filled) / 2))
        if hits[index] and hits[index] == max(hits) and not sparse and cells not in grid[:index]:
            return index if _is_header(cells, grid[index + 1 :], Reading()) else 0
        followed = index + 2 < len(grid) and _is_header(grid[index + 1], grid[index + 2 :], Reading(), unsure=False)
        if not sparse and not (followed and (len(cells) != width or filled[index] < filled[index + 1] - 1)):
            all_narrow = all(len(above) < width for above in grid[:index])
            return index if all_narrow or _is_header(cells, grid[index + 1 :], reading) else 0
    return 0


def _is_header(head: list[str], body: list[list[str]], reading: Reading, unsure: bool = True) -> bool:
    if reading.expected_among(head):
        return True
    numbered = reading.expected and all(re.fullmatch(r"column_\d+", name) for name in reading.expected)
    votes = 0
    for index, name in enumerate(head[:200]):
        cells = [row[index] for row in body[:300] if index < len(row) and not _is_missing(row[index])]
        if not cells or _is_missing(name):
            continue
        if sum(map(_is_figure, cells)) >= 0.8 * len(cells):
            if not _is_figure(name):
                votes += 3
            elif name != str(index):  # pandas numbers its unnamed columns
                votes -= 1
        elif name in cells:
            votes -= 3
        elif len(set(cells)) < len(cells) / 2:
            votes += 1
    return votes > 0 if votes or not unsure else not (numbered or reading.usual.header is False or reading.stated.names)


def _is_second_header(body: list[list[str]]) -> bool:
    """Whether the first row has words, and no figure, in columns that otherwise hold only figures."""
    columns = [[cell for cell in column if not _is_missing(cell)] for column in zip(*body[1:30], strict=False)]
    above = [
        cell for cell, cells in zip(body[0], columns, strict=False) if len(cells) > 2 and all(map(_is_figure, cells))
    ]
    words = {cell for cell in above if not _is_missing(cell)}
    return len(words) > 1 and not any(map(_is_figure, words))


def _is_missing(cell: str) -> bool:
    return cell in MISSING or cell.lower() in BLANKS


def _is_figure(cell: str) -> bool:
    return len(cell) < 50 and (bool(_FIGURE.fullmatch(cell)) or looks_like_date(cell))


def body_records(records: Iterable[Record], layout: Layout, label: str) -> Iterator[Record]:
    """The table's rows, each checked to have its cells under the right names."""
    width = layout.width
    unnamed = [index for index in range(width) if index not in layout.names]
    for line, cells in records:
        if line < layout.first_line or (width == 1 and not cells):
            continue
        if len(cells) != width or unnamed:
            if all(map(is_blank, cells)):
                cells = [""] * width
            elif len(cells) < width or not all(map(is_blank, cells[width:])):
                raise InputError(
                    f"{label}, line {line}: expected {width} fields, found {len(cells)}, starting {_first(cells)!r}."
                    " Quote values that hold the delimiter and remove notes, or set data.read.delimiter or"
                    " data.read.skip."
                )
            elif stray := [cells[index] for index in unnamed if not is_blank(cells[index])]:
                raise InputError(f"{label}, line {line}: {stray[0]!r} is in a column that has no name.")
        yield line, cells


def batches(records: Iterator[Record], layout: Layout) -> Iterator[list[Any]]:
    while rows := [cells for _, cells in islice(records, min(chunk_rows(layout.width), 100_000))]:
        columns = list(zip(*rows, strict=False))
        yield [pa.array(columns[index], pa.string()) for index in layout.names]


def line_of(records: Iterator[Record], layout: Layout, row: int) -> int:
    kept = (
        line
        for line, cells in records
        if layout.width == 1
        or (any(trimmed := [cells[index].strip(PADDING) for index in layout.names]) and trimmed != _heading(layout))
    )
    return next(islice(kept, row, None))


def _heading(layout: Layout) -> list[str] | None:
    return layout.header and [layout.header[index] for index in layout.names]


def to_chunks(arrays: Iterable[list[Any]], layout: Layout, origin: Origin) -> Iterator[Chunk]:
    """Trim the cells, and leave out what is no data: empty rows and repeats of the header."""
    count, skipped, chunk = 0, 0, None
    for raw in arrays:
        columns = [pc.utf8_trim(values, PADDING) for values in raw]
        void = _rows_equal(columns, [""] * len(columns)) & (layout.width > 1)  # alone, "" is a missing value
        if heading := layout.width > 1 and _heading(layout):
            void |= _rows_equal(columns, heading)
        if void.any():
            columns = [values.filter(~void) for values in columns]
            skipped += int(void.sum())
        if size := len(columns[0]):
            chunk = Chunk(dict(zip(layout.names.values(), columns, strict=True)), range(count, count + size), origin)
            yield chunk
            count += size
    if skipped:
        log.info(f"{origin.label}: skipped {skipped:,} row(s) that are empty or repeat the header")
    if chunk is not None and len(chunk) > 2:
        first = chunk[layout.names[min(layout.names)]]
        last = first.values[-1].as_py()
        if _TOTAL.fullmatch(last) and pc.sum(pc.equal(first.values, last)).as_py() == 1 and _has_gap_or_sum(chunk):
            raise first.error(
                len(chunk) - 1, f"the last row, '{last}', sums up the others and is no example. Remove it."
            )


def _has_gap_or_sum(chunk: Chunk) -> bool:
    return all(not (cell := values[-1].as_py()) or _is_figure(cell) for values in list(chunk.columns.values())[1:])


def _rows_equal(columns: list[Any], cells: list[str]) -> Any:
    same = np.ones(len(columns[0]), bool)
    for values, cell in zip(columns, cells, strict=True):
        same &= to_mask(pc.equal(values, cell))
        if not same.any():
            break
    return same
