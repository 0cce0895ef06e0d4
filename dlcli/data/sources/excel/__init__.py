"""Excel and OpenDocument workbooks. The layout is found from the cells as text, and the columns keep their types."""

import datetime
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from python_calamine import CalamineError, CalamineWorkbook

from dlcli.cells.words import PADDING
from dlcli.data.numbers import decimal_mark
from dlcli.data.sources.excel.merges import fill_merged, sheet_with_merges
from dlcli.data.sources.files import DataFile
from dlcli.data.sources.grid import Layout, Merge, Record, is_blank
from dlcli.data.sources.grid.batches import to_batches
from dlcli.data.sources.grid.chunks import LineIndex, to_chunks
from dlcli.data.sources.grid.layout import find_layout
from dlcli.data.sources.reading import Reading
from dlcli.data.sources.typed import from_objects
from dlcli.data.table import Chunk, Values
from dlcli.errors import InputError, listing, suggest
from dlcli.events import log

SAMPLE_ROWS = 500
DIGITS = 15  # what Excel keeps of a number; the rest is noise from its formulas


def read(file: DataFile, reading: Reading) -> Iterator[Chunk]:
    try:
        with CalamineWorkbook.from_filelike(file.open_seekable()) as book:
            sheet, merges = sheet_with_merges(book, _sheet(book, reading, file.label), file)
            cells: list[list[Any]] = sheet.to_python(skip_empty_area=False)
    except CalamineError as error:
        raise InputError(f"{file.label}: cannot read this workbook: {error}.") from error
    records = [(line, [_text(cell) for cell in row]) for line, row in enumerate(cells, 1)]
    layout = find_layout(records[:SAMPLE_ROWS], reading, file.label, merges)
    empty_lines = {line for line, row in records if all(map(is_blank, row))}
    fill_merged(cells, merges, layout, empty_lines)
    texts = (cell.strip() for row in cells[:SAMPLE_ROWS] for cell in row if isinstance(cell, str))
    index = LineIndex()
    origin = reading.origin(file, decimal=decimal_mark(texts), line_of=index.line_of)
    batches = to_batches(_table_records(records, merges, layout, empty_lines, reading), layout, file.label)
    merged = {position for merge in merges if merge.lines.start >= layout.first_line for position in merge.columns}
    for chunk in to_chunks(batches, layout, origin, index, reading):
        picked = [cells[line - 1] for line in index.lines_of(np.asarray(chunk.rows)).tolist()]
        columns = {
            name: _column(list(map(itemgetter(position), picked)), None if position in merged else chunk.columns[name])
            for position, name in layout.names.items()
        }
        yield replace(chunk, columns=columns)


def _table_records(
    records: list[Record], merges: list[Merge], layout: Layout, empty_lines: set[int], reading: Reading
) -> list[Record]:
    """An empty line is a row, unless it is the lower part of a merged one, or padding under a single column."""
    if layout.width > 1:
        covered = empty_lines.intersection(line for merge in merges for line in merge.lines[1 : len(records)])
        return [(line, cells) for line, cells in records if line not in covered]
    return [(line, [] if line in empty_lines and reading.keeps_empty_rows else cells) for line, cells in records]


def _sheet(book: CalamineWorkbook, reading: Reading, label: str) -> str:
    if wanted := reading.stated.sheet:
        if wanted not in book.sheet_names:
            raise InputError(f"{label}: there is no sheet '{wanted}'. {suggest(wanted, book.sheet_names)}")
        return wanted
    if len(book.sheet_names) == 1:
        return book.sheet_names[0]
    heads = {
        name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(nrows=30) for name in book.sheet_names
    }
    filled = [name for name, head in heads.items() if head] or book.sheet_names[:1]
    words = {name: {_text(cell).strip() for row in heads[name] for cell in row} for name in filled}
    likely = (
        [name for name in filled if reading.expected & words[name]]
        or [name for name in filled if reading.expected_among(words[name])]
        or filled
    )
    if reading.usual.sheet in book.sheet_names:
        likely = [reading.usual.sheet]
    if len(likely) > 1:
        raise InputError(f"{label}: several sheets hold data: {listing(likely)}. Set data.read.sheet.")
    if others := [name for name in filled if name not in likely]:
        log.info(f"{label}: read the sheet {likely[0]}, not {listing(others)}. data.read.sheet chooses another")
    return likely[0]


def _text(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:.{DIGITS}g}"
    if isinstance(cell, datetime.timedelta):
        return _text(cell.total_seconds())
    return cell.isoformat() if isinstance(cell, datetime.date | datetime.time) else str(cell)


def _column(cells: list[Any], texts: Values | None) -> Values:
    """`texts` are the same cells, trimmed and rounded, which saves a column of one type from doing that again."""
    kinds = set(map(type, cells))
    if len(kinds) > 1:
        kinds = {type(cell) for cell in cells if cell != ""}
    if texts is not None and kinds in ({str}, {float}):
        filled = pc.if_else(pc.equal(texts, ""), None, texts)
        if kinds == {str}:
            return filled
        with suppress(pa.ArrowInvalid):
            return filled.cast(pa.int64())
        numbers = filled.cast(pa.float64())
        if pc.max(pc.abs(numbers)).as_py() < 10**DIGITS:  # a longer whole number keeps every digit
            return numbers
    values = [_value(cell) for cell in cells]
    if any(isinstance(value, datetime.datetime) for value in values):  # a time of midnight comes as a bare date
        midnight = datetime.time()
        values = [datetime.datetime.combine(day, midnight) if type(day) is datetime.date else day for day in values]
    return from_objects(values)


def _value(cell: Any) -> Any:
    if isinstance(cell, str):
        return cell.strip(PADDING) or None
    if not isinstance(cell, float):
        return cell
    number = cell if cell.is_integer() else float(_text(cell))
    return int(number) if number.is_integer() and abs(number) < 2**63 else number
