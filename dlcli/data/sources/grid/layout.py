"""Finds the table in a grid of cells: past titles, with or without a header."""

import statistics
from collections.abc import Sequence

from dlcli.cells.words import PADDING
from dlcli.data.sources.grid import (
    Grid,
    Layout,
    Merge,
    Record,
    filled_cells,
    first_cell,
    holds_figures,
    is_blank,
)
from dlcli.data.sources.grid.header import count_titles, is_header
from dlcli.data.sources.grid.stacked_header import Header, stacked_header
from dlcli.data.sources.grid.units import check_units
from dlcli.data.sources.reading import Reading
from dlcli.errors import InputError
from dlcli.events import log

NUMERIC_ROWS = 30  # that show whether a table holds only numbers


def find_layout(records: list[Record], reading: Reading, label: str, merges: Sequence[Merge] = ()) -> Layout:
    """`records` are the first ones of the file."""
    skip = reading.stated.skip
    rows = _filled_rows(records, skip or 0)
    if not rows:
        raise InputError(f"{label}: the file is empty.")
    grid = [cells for _, cells in rows]
    lines = [line for line, _ in rows]
    start = count_titles(grid, reading) if skip is None else 0
    header = _header(rows, start, reading, merges)
    if header:
        start = header.start
    if start:
        log.info(f"{label}: skipped the {start} line(s) above line {lines[start]}, from {first_cell(grid[0])!r}")
    used = {index for cells in grid[start:] for index, cell in enumerate(cells) if cell}
    if header is None:
        names = _numbered(grid[start], used, reading, label)
        return Layout(_checked(names, label), lines[start], header=None)

    body = rows[header.stop :]
    lines_below = [line for line, _ in records if line > lines[header.stop - 1]]  # the empty rows too
    if not body and not (reading.keeps_empty_rows and lines_below):
        raise InputError(f"{label}: the file has a header, but no rows.")
    check_units(body, reading, label)
    names = _named(header.names, used, reading, f"{label}, line {lines[start]}")
    is_stacked = header.stop > header.start + 1  # pandas leaves an empty row under such a header
    first_line = lines[header.stop] if body and is_stacked else lines_below[0]
    return Layout(_checked(names, label), first_line, header=grid[header.stop - 1])


def _filled_rows(records: list[Record], skip: int) -> list[Record]:
    """Trimmed, from after the first `skip` lines."""
    rows = []
    for line, cells in records:
        trimmed = ["" if is_blank(cell) else cell.strip(PADDING) for cell in cells]
        if line > skip and any(trimmed):
            rows.append((line, trimmed))
    return rows


def _header(rows: list[Record], start: int, reading: Reading, merges: Sequence[Merge]) -> Header | None:
    if reading.stated.header is False:
        return None
    if header := stacked_header(rows, start, reading, merges):
        return header
    head, *body = (cells for _, cells in rows[start:])
    if reading.stated.header or is_header(head, body, reading):
        return Header(start, start + 1, _uncommented(head, body, reading))
    return None


def _uncommented(head: list[str], body: Grid, reading: Reading) -> list[str]:
    """np.savetxt puts '# ' before its header. In a name such as '# of rooms', the sign is meant."""
    name = head[0].removeprefix("# ")
    if name == head[0] or len(head) == 1 or head[0] in reading.expected:
        return head
    is_numeric = all(holds_figures(filled_cells(body[:NUMERIC_ROWS], index)) for index in range(len(head)))
    if name in reading.expected or (is_numeric and " " not in name):
        return [name, *head[1:]]
    return head


def _named(head: list[str], used: set[int], reading: Reading, place: str) -> dict[int, str]:
    """The names of a file that has a header, in the columns that are `used`."""
    names = {index: " ".join(cell.split()) or f"column_{index + 1}" for index, cell in enumerate(head) if index in used}
    given = reading.stated.names
    fits_usual_names = len(reading.usual.names or ()) == len(names)
    if not given and fits_usual_names and reading.expected.isdisjoint(names.values()):
        given = reading.usual.names
    if not given:
        return names
    is_known_header = reading.stated.header or reading.usual.header or set(given) & set(names.values())
    if not is_known_header:
        log.warning(
            f"{place}: this row, from {first_cell(head)!r}, is taken for a header. If it is data, set"
            " data.read.header to false"
        )
    return _renamed(names, given, place)


def _numbered(first: list[str], used: set[int], reading: Reading, label: str) -> dict[int, str]:
    """The names of a file that has no header."""
    known = {len(layout): layout for layout in reading.layouts}
    width = len(first)
    if width not in known and width != len(reading.stated.names or ()):
        width = max(index for index in used if index < len(first)) + 1
    names = {index: f"column_{index + 1}" for index in range(width)}
    given = reading.stated.names or list(known.get(width, ()))
    if known and not given:
        raise InputError(
            f"{label}: the file has no header and {width} columns, but the training data had {max(known)}. "
            "Add a header, or give --read names=[...]."
        )
    return _renamed(names, given, label) if given else names


def _renamed(names: dict[int, str], given: list[str], place: str) -> dict[int, str]:
    if len(given) != len(names):
        raise InputError(f"{place}: data.read.names has {len(given)} names, but the file has {len(names)} columns.")
    return dict(zip(names, given, strict=True))


def _checked(names: dict[int, str], label: str) -> dict[int, str]:
    if len(set(names.values())) < len(names):
        twice = statistics.mode(names.values())
        raise InputError(f"{label}: two columns are called '{twice}'. Rename one, or name them all in data.read.names.")
    return names
