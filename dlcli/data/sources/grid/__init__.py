"""A grid of text cells, such as a CSV file or a sheet, and where a table lies in it."""

import re
from dataclasses import dataclass

from dlcli.cells.words import BLANKS, MISSING, PADDING
from dlcli.data.dates import looks_like_date

Record = tuple[int, list[str]]  # its first line, and its cells
Grid = list[list[str]]

_FIGURE = re.compile(r"[-+−(]?[$€£]?[-+]?\d*[\d.,' \u00a0]*\d\.?([eE][-+]?\d+)? ?[%)$€£]?")


@dataclass(frozen=True)
class Layout:
    """Where the table's rows start, and what its columns are called."""

    names: dict[int, str]  # position to name; any other position must be empty
    first_line: int
    header: list[str] | None

    @property
    def width(self) -> int:
        return max(self.names) + 1


@dataclass(frozen=True)
class Merge:
    """Cells of a sheet that show as one."""

    lines: range
    columns: range


def is_blank(cell: str) -> bool:
    return not cell.strip(PADDING + ",\x1a")


def is_missing(cell: str) -> bool:
    return cell in MISSING or cell.lower() in BLANKS


def is_figure(cell: str) -> bool:
    """Whether a cell is a number or a date."""
    return len(cell) < 50 and (bool(_FIGURE.fullmatch(cell)) or looks_like_date(cell))


def filled_cells(rows: Grid, index: int) -> list[str]:
    """A column's cells, less the missing ones."""
    return [row[index] for row in rows if index < len(row) and not is_missing(row[index])]


def holds_figures(cells: list[str]) -> bool:
    """Whether a column is of numbers or dates, a few stray words aside."""
    return bool(cells) and sum(map(is_figure, cells)) >= 0.8 * len(cells)


def first_cell(cells: list[str]) -> str:
    """For messages."""
    return next(filter(None, cells))[:40]
