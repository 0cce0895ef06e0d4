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
    is_figure,
    is_missing,
)
from dlcli.data.sources.grid.stacked_header import Header, stacked_header
from dlcli.data.sources.grid.units import check_units
from dlcli.data.sources.reading import Reading
from dlcli.errors import InputError
from dlcli.events import log


def find_layout(records: list[Record], reading: Reading, label: str, merges: Sequence[Merge] = ()) -> Layout:
    """`records` are the first ones of the file."""
    stated = reading.stated
    rows = [
        (line, ["" if is_blank(cell) else cell.strip(PADDING) for cell in cells])
        for line, cells in records
        if line > (stated.skip or 0) and not all(map(is_blank, cells))
    ]
    if not rows:
        raise InputError(f"{label}: the file is empty.")
    grid = [cells for _, cells in rows]
    start = 0 if stated.skip is not None else _start(grid, reading)
    header = _header(rows, start, reading, merges)
    if top := header.start if header else start:
        log.info(f"{label}: skipped the {top} line(s) above line {rows[top][0]}, from {first_cell(grid[0])!r}")
    used = {index for cells in grid[top:] for index, cell in enumerate(cells) if cell}
    if header is None:
        return Layout(_checked(_numbered(grid[start], used, reading, label), label), rows[start][0], None)
    body = rows[header.stop :]
    below = [(line, cells) for line, cells in records if line > rows[header.stop - 1][0]]
    if not body and not (reading.keeps_empty_rows and below):
        raise InputError(f"{label}: the file has a header, but no rows.")
    check_units(body, reading, label)
    names = _named(header.names, used, reading, f"{label}, line {rows[top][0]}")
    is_stacked = header.stop > header.start + 1  # pandas leaves an empty row under such a header
    first_line = body[0][0] if body and is_stacked else below[0][0]
    return Layout(_checked(names, label), first_line, grid[header.stop - 1])


def _header(rows: list[Record], start: int, reading: Reading, merges: Sequence[Merge]) -> Header | None:
    if reading.stated.header is False:
        return None
    if header := stacked_header(rows, start, reading, merges):
        return header
    head, *body = (cells for _, cells in rows[start:])
    if reading.stated.header or _is_header(head, body, reading):
        return Header(start, start + 1, _uncommented(head, body, reading))
    return None


def _uncommented(head: list[str], body: Grid, reading: Reading) -> list[str]:
    """np.savetxt puts '# ' before its header. In a name such as '# of rooms', the sign is meant."""
    name = head[0].removeprefix("# ")
    if name == head[0] or len(head) == 1 or head[0] in reading.expected:
        return head
    is_numeric = all(holds_figures(filled_cells(body[:30], index)) for index in range(len(head)))
    return [name, *head[1:]] if name in reading.expected or (is_numeric and " " not in name) else head


def _named(head: list[str], used: set[int], reading: Reading, place: str) -> dict[int, str]:
    names = {index: " ".join(cell.split()) or f"column_{index + 1}" for index, cell in enumerate(head) if index in used}
    is_foreign = not reading.expected & set(names.values()) and len(reading.usual.names or ()) == len(names)
    given = reading.stated.names or (reading.usual.names if is_foreign else None)
    if not given:
        return names
    is_known_header = reading.stated.header or reading.usual.header or {*given} & {*names.values()}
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
    if width not in (*known, len(reading.stated.names or ())):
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


def _start(grid: Grid, reading: Reading) -> int:
    """The row where the table starts. A row is only taken for a title if it cannot be one of the table's."""
    filled = [sum(map(bool, cells)) for cells in grid]
    width = statistics.mode(len(cells) for cells in reversed(grid))
    hits = [len(reading.expected & set(cells)) for cells in grid[:30]]
    for index, cells in enumerate(grid[:30]):
        sparse = filled[index] < min(max(filled), max(2, statistics.median(filled) / 2))
        if hits[index] and hits[index] == max(hits) and not sparse and cells not in grid[:index]:
            return index if _is_header(cells, grid[index + 1 :], Reading()) else 0
        followed = index + 2 < len(grid) and _is_header(grid[index + 1], grid[index + 2 :], Reading(), unsure=False)
        if not sparse and not (followed and (len(cells) != width or filled[index] < filled[index + 1] - 1)):
            all_narrow = all(len(above) < width for above in grid[:index])
            return index if all_narrow or _is_header(cells, grid[index + 1 :], reading) else 0
    return 0


def _is_header(head: list[str], body: Grid, reading: Reading, unsure: bool = True) -> bool:
    if reading.expected & set(head):
        return True
    votes = words_over_figures = figures_over_figures = 0
    for index, name in enumerate(head[:200]):
        cells = filled_cells(body[:300], index)
        if not cells or is_missing(name):
            continue
        if holds_figures(cells):
            if not is_figure(name):
                words_over_figures += 1
            elif name != str(index):  # pandas numbers its unnamed columns
                figures_over_figures += 1
        elif name in cells:
            votes -= 3
        elif len(set(cells)) < len(cells) / 2:
            votes += 1
    votes += 3 * words_over_figures - figures_over_figures
    has_none = reading.expects_no_header or reading.usual.header is False or bool(reading.stated.names)
    if reading.is_new_data and (has_none or reading.usual.names) and (votes > 0 or has_none):
        # A rare category or a stray word does not make a header of the first row.
        return reading.expected_among(head) > 0 or (words_over_figures > 0 and not figures_over_figures)
    return votes > 0 if votes or not unsure else not has_none
