"""The merged cells of a sheet."""

import zipfile
from typing import Any
from xml.etree import ElementTree

from python_calamine import CalamineSheet, CalamineWorkbook, MergedCellsNotSupported

from dlcli.data.sources.files import DataFile
from dlcli.data.sources.grid import Layout, Merge

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def sheet_with_merges(book: CalamineWorkbook, name: str, file: DataFile) -> tuple[CalamineSheet, list[Merge]]:
    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:
        return book.get_sheet_by_name(name, load_merged_cells=False), _opendocument_merges(file, name)
    corners = sheet.merged_cell_ranges
    return sheet, [
        Merge(range(top + 1, bottom + 2), range(left, right + 1)) for (top, left), (bottom, right) in corners
    ]


def _opendocument_merges(file: DataFile, sheet: str) -> list[Merge]:
    with zipfile.ZipFile(file.open_seekable()) as archive:
        content = archive.read("content.xml")
    if b"-spanned" not in content:
        return []
    tables = ElementTree.fromstring(content).iter(f"{_TABLE}table")
    table = next(table for table in tables if table.get(f"{_TABLE}name") == sheet)
    merges = []
    line = 1
    for row in table.iter(f"{_TABLE}table-row"):
        column = 0
        for cell in row:
            height = max(int(cell.get(f"{_TABLE}number-rows-spanned", 1)), 1)  # pandas writes 0 for no span
            width = max(int(cell.get(f"{_TABLE}number-columns-spanned", 1)), 1)
            if height * width > 1:
                merges.append(Merge(range(line, line + height), range(column, column + width)))
            column += int(cell.get(f"{_TABLE}number-columns-repeated", 1))
        line += int(row.get(f"{_TABLE}number-rows-repeated", 1))
    return merges


def fill_merged(cells: list[list[Any]], merges: list[Merge], layout: Layout, empty_lines: set[int]) -> None:
    """Give each of the table's merged cells the value that it shows. A merge makes no row out of an empty line."""
    for merge in merges:
        columns = [index for index in merge.columns if index in layout.names]
        is_note = len(columns) == len(layout.names) > 1  # it runs across the whole table
        if is_note or not layout.first_line <= merge.lines.start <= len(cells) or not columns:
            continue
        value = cells[merge.lines.start - 1][merge.columns.start]
        for line in range(merge.lines.start, min(merge.lines.stop, len(cells) + 1)):
            if line in empty_lines:
                continue
            for index in columns:
                cells[line - 1][index] = value
