"""Excel and OpenDocument workbooks. The layout is found from the cells as text, and the columns keep their types."""

from collections.abc import Iterator
from dataclasses import replace
from operator import itemgetter
from typing import Any

import numpy as np
from python_calamine import CalamineError, CalamineWorkbook

from dlcli.data.numbers import decimal_mark
from dlcli.data.sources.excel.columns import cell_text, typed_column
from dlcli.data.sources.excel.merges import fill_merged, sheet_with_merges
from dlcli.data.sources.files import DataFile
from dlcli.data.sources.grid import Layout, Merge, Record, is_blank
from dlcli.data.sources.grid.batches import to_batches
from dlcli.data.sources.grid.chunks import LineIndex, to_chunks
from dlcli.data.sources.grid.layout import find_layout
from dlcli.data.sources.reading import Reading
from dlcli.data.table import Chunk
from dlcli.errors import InputError, listing, suggest
from dlcli.events import log

SAMPLE_ROWS = 500
HEAD_ROWS = 30  # in which a sheet must show the expected names


def read(file: DataFile, reading: Reading) -> Iterator[Chunk]:
    try:
        with CalamineWorkbook.from_filelike(file.open_seekable()) as book:
            sheet, merges = sheet_with_merges(book, _choose_sheet(book, reading, file.label), file)
            cells: list[list[Any]] = sheet.to_python(skip_empty_area=False)
    except CalamineError as error:
        raise InputError(f"{file.label}: cannot read this workbook: {error}.") from error
    records = [(line, [cell_text(cell) for cell in row]) for line, row in enumerate(cells, 1)]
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
        columns = {}
        for position, name in layout.names.items():
            as_text = None if position in merged else chunk.columns[name]
            columns[name] = typed_column(list(map(itemgetter(position), picked)), as_text)
        yield replace(chunk, columns=columns)


def _table_records(
    records: list[Record], merges: list[Merge], layout: Layout, empty_lines: set[int], reading: Reading
) -> list[Record]:
    """An empty line is a row, unless it is the lower part of a merged one, or padding under a single column."""
    if layout.width > 1:
        covered = empty_lines.intersection(line for merge in merges for line in merge.lines[1 : len(records)])
        return [(line, cells) for line, cells in records if line not in covered]
    return [(line, [] if line in empty_lines and reading.keeps_empty_rows else cells) for line, cells in records]


def _choose_sheet(book: CalamineWorkbook, reading: Reading, label: str) -> str:
    if wanted := reading.stated.sheet:
        if wanted not in book.sheet_names:
            raise InputError(f"{label}: there is no sheet '{wanted}'. {suggest(wanted, book.sheet_names)}")
        return wanted
    if len(book.sheet_names) == 1:
        return book.sheet_names[0]
    heads = {
        name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(nrows=HEAD_ROWS)
        for name in book.sheet_names
    }
    filled = [name for name, head in heads.items() if head] or book.sheet_names[:1]
    words = {name: {cell_text(cell).strip() for row in heads[name] for cell in row} for name in filled}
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
