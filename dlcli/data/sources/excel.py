"""Excel and OpenDocument workbooks."""

import datetime
from collections.abc import Iterator
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook

from dlcli.data.numbers import decimal_mark
from dlcli.data.sources import grid
from dlcli.data.sources.reading import Reading, shown
from dlcli.data.table import Chunk
from dlcli.errors import InputError, listing, suggest


def read(path: Path, reading: Reading) -> Iterator[Chunk]:
    label = shown(path)
    try:
        with CalamineWorkbook.from_path(path) as book:
            rows = book.get_sheet_by_name(_sheet(book, reading, label)).to_python(skip_empty_area=False)
    except CalamineError as error:
        raise InputError(f"{label}: cannot read this workbook: {error}.") from error
    records = [(line, [_text(cell) for cell in row]) for line, row in enumerate(rows, 1)]
    layout = grid.find_layout(records[:500], reading, label)
    typed = (cell for row in rows[:500] for cell in row if isinstance(cell, str))
    has_fractions = any(isinstance(cell, float) and not cell.is_integer() for row in rows for cell in row)
    origin = reading.origin(
        path,
        decimal="." if has_fractions else decimal_mark(typed),
        line_of=lambda row: grid.line_of(grid.body_records(records, layout, label), layout, row),
    )
    yield from grid.to_chunks(grid.batches(grid.body_records(records, layout, label), layout), layout, origin)


def _sheet(book: CalamineWorkbook, reading: Reading, label: str) -> str:
    wanted = reading.stated.sheet
    if wanted and wanted not in book.sheet_names:
        raise InputError(f"{label}: there is no sheet '{wanted}'. {suggest(wanted, book.sheet_names)}")
    if wanted or reading.usual.sheet in book.sheet_names:
        return wanted or reading.usual.sheet or ""
    if len(book.sheet_names) == 1:
        return book.sheet_names[0]
    heads = {name: book.get_sheet_by_name(name).to_python(nrows=30) for name in book.sheet_names}
    filled = [name for name, head in heads.items() if head] or book.sheet_names[:1]
    likely = [
        name for name in filled if any(reading.expected & {_text(cell).strip() for cell in row} for row in heads[name])
    ]
    if len(likely or filled) > 1:
        raise InputError(f"{label}: several sheets hold data: {listing(likely or filled)}. Set data.read.sheet.")
    return (likely or filled)[0]


def _text(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:.15g}"
    return cell.isoformat() if isinstance(cell, datetime.date | datetime.time) else str(cell)
