"""A grid of text cells, such as a CSV file or a sheet, and where a table lies in it."""

import re
import statistics
from dataclasses import dataclass
from functools import lru_cache

from dlcli.cells.words import BLANKS, MISSING, PADDING
from dlcli.data.dates import looks_like_date

Record = tuple[int, list[str]]  # its first line, and its cells
Grid = list[list[str]]

MAX_FIGURE_LENGTH = 50
MIN_FIGURE_SHARE = 0.8  # of a column of figures; the rest are stray words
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
    return len(cell) < MAX_FIGURE_LENGTH and _is_figure(cell)


@lru_cache(maxsize=4096)  # the search for the header asks about the same cells many times
def _is_figure(cell: str) -> bool:
    return bool(_FIGURE.fullmatch(cell)) or looks_like_date(cell)


def filled_cells(rows: Grid, index: int) -> list[str]:
    """A column's cells, less the missing ones."""
    return [row[index] for row in rows if index < len(row) and not is_missing(row[index])]


def holds_figures(cells: list[str]) -> bool:
    """Whether a column is of numbers or dates, a few stray words aside."""
    return bool(cells) and sum(map(is_figure, cells)) >= MIN_FIGURE_SHARE * len(cells)


def common_width(grid: Grid) -> int:
    """The most common number of cells. In a tie the lower rows win, since titles stand at the top."""
    return statistics.mode(len(cells) for cells in reversed(grid))


def first_cell(cells: list[str]) -> str:
    """For messages."""
    return next(filter(None, map(str.strip, cells)), "")[:40]
