"""R and pandas write a header that is one field short, over rows that start with their names."""

import re
from dataclasses import replace
from itertools import pairwise

from dlcli.data.sources.delimited.dialect import TextFile, first_lines
from dlcli.data.sources.grid import Grid, Record, is_blank, is_figure
from dlcli.data.sources.reading import Reading
from dlcli.events import log

MIN_ROWS = 3  # fewer do not show a pattern
_ID_NAME = re.compile(r"(?i)(.*[ _])?(id|index|no)")


def with_row_names(file: TextFile, sample: list[Record], reading: Reading) -> TextFile:
    """The file, with an empty first field added to such a header."""
    first_line = file.spacing.first_line if file.spacing else (reading.stated.skip or 0) + 1
    rows = [(line, cells) for line, cells in sample if line >= first_line and not all(map(is_blank, cells))]
    if len(rows) < 2 or reading.stated.header is False:
        return file
    line, head = rows[0]
    body = [cells for _, cells in rows[1:]]
    is_short = len(body[0]) == len(head) + 1 and not all(is_blank(cells[-1]) for cells in body)
    if not is_short or _is_title(head, body[0], reading) or not _are_names(body, 0):
        return file
    is_quoted = all(text.startswith('"') for _, text in first_lines(file, line - 1, 2))
    if not is_quoted and not _shows_row_names(head, body, file, reading):
        return file
    log.info(f"{file.data.label}: the header is one field short, so each row's first field is its name, column_1")
    return replace(file, short_header_line=line)


def _is_title(head: list[str], following: list[str], reading: Reading) -> bool:
    if not reading.expected:
        return False
    is_header_below = reading.expected_among(following) > 0 and not any(map(is_figure, following))
    return is_header_below or not reading.expected_among(head)


def _are_names(body: Grid, index: int) -> bool:
    """Whether a column tells all the rows apart."""
    return len({cells[index].strip() for cells in body if index < len(cells)} - {""}) == len(body)


def _shows_row_names(head: list[str], body: Grid, file: TextFile, reading: Reading) -> bool:
    """A delimiter within a value, or an unnamed last column, also makes a row one field longer."""
    names = [cells[0].strip() for cells in body]
    are_numbers = all(map(str.isdecimal, names))
    if are_numbers and "column_1" in reading.expected:
        return True
    is_own_id = _ID_NAME.fullmatch(head[0].strip()) and not _are_names(body, 1)
    if is_own_id or len(body) < MIN_ROWS or len(head) < 2:
        return False
    if file.delimiter == "," and not file.spacing:  # commas are common within values
        return are_numbers and all(int(above) < int(below) for above, below in pairwise(names))
    return are_numbers or not any(map(is_figure, names))
