"""R and pandas write a header that is one field short, over rows that start with their names."""

import re
from itertools import pairwise

from dlcli.data.sources.delimited.dialect import Dialect
from dlcli.data.sources.delimited.spacing import Spacing
from dlcli.data.sources.grid import Grid, Record, is_blank, is_figure
from dlcli.data.sources.reading import Reading
from dlcli.data.sources.text import TextFile
from dlcli.events import log

MIN_ROWS = 3  # fewer do not show a pattern
MAX_ROWS = 50
_ID_NAME = re.compile(r"(?i)(.*[ _])?(id|index|no)")


def with_row_names(sample: list[Record], file: TextFile, dialect: Dialect | Spacing, reading: Reading) -> list[Record]:
    """The sample, with an empty first field added to such a header."""
    first_line = dialect.first_line if isinstance(dialect, Spacing) else (reading.stated.skip or 0) + 1
    rows = [(line, cells) for line, cells in sample[:MAX_ROWS] if line >= first_line and not all(map(is_blank, cells))]
    if len(rows) < 2 or reading.stated.header is False:
        return sample
    header_line, head = rows[0]
    body = [cells for _, cells in rows[1:]]
    is_short = len(body[0]) == len(head) + 1 and not all(is_blank(cells[-1]) for cells in body)
    if not is_short or _is_title(head, body[0], reading) or not _are_names(body, 0):
        return sample
    is_quoted = all(text.startswith('"') for _, text in file.first_lines(2, skip=header_line - 1))
    has_commas = isinstance(dialect, Dialect) and dialect.delimiter == ","
    if not is_quoted and not _shows_row_names(head, body, has_commas, reading):
        return sample
    log.info(f"{file.label}: the header is one field short, so each row's first field is its name, column_1")
    return [(line, ["", *cells] if line == header_line else cells) for line, cells in sample]


def _is_title(head: list[str], following: list[str], reading: Reading) -> bool:
    if not reading.expected:
        return False
    is_header_below = reading.expected_among(following) > 0 and not any(map(is_figure, following))
    return is_header_below or not reading.expected_among(head)


def _are_names(body: Grid, index: int) -> bool:
    """Whether a column tells all the rows apart."""
    return len({cells[index].strip() for cells in body if index < len(cells)} - {""}) == len(body)


def _shows_row_names(head: list[str], body: Grid, has_commas: bool, reading: Reading) -> bool:
    """A delimiter within a value, or an unnamed last column, also makes a row one field longer."""
    names = [cells[0].strip() for cells in body]
    are_numbers = all(map(str.isdecimal, names))
    if are_numbers and "column_1" in reading.expected:
        return True
    is_own_id = _ID_NAME.fullmatch(head[0].strip()) and not _are_names(body, 1)
    if is_own_id or len(body) < MIN_ROWS or len(head) < 2:
        return False
    if has_commas:  # commas are common within values
        return are_numbers and all(int(above) < int(below) for above, below in pairwise(names))
    return are_numbers or not any(map(is_figure, names))
