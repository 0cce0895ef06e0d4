"""Headers of several rows, where a group stands over the names of its columns: `Size` over `width` is `Size width`."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

from dlcli.data.sources.grid import Grid, Merge, Record, filled_cells, holds_figures, is_figure, is_missing
from dlcli.data.sources.grid.header import MAX_TITLES
from dlcli.data.sources.reading import Reading

MAX_DEPTH = 4
SAMPLE_ROWS = 30


@dataclass(frozen=True)
class Header:
    """The rows from `start` up to `stop`, and the names that they give."""

    start: int
    stop: int
    names: list[str]


def stacked_header(rows: list[Record], start: int, reading: Reading, merges: Sequence[Merge]) -> Header | None:
    """One that begins at the table's `start`, or among the rows above it, which look like titles."""
    lowest_line, _ = rows[: start + MAX_DEPTH + 1][-1]
    merges = [merge for merge in merges if merge.lines.start <= lowest_line]
    for top in range(min(start, MAX_TITLES) + 1):
        levels: Grid = []
        for (line, upper), (next_line, lower) in pairwise(rows[top : top + MAX_DEPTH]):
            lower = _across(lower, _merged_groups(merges, next_line), under=None)
            spread = _spread(upper, lower, _merged_groups(merges, line))
            if spread is None or next_line > line + 1:
                break
            levels.append(spread)
            header = _joined([*levels, lower], rows, top, reading, merges)
            if header and header.stop > start:
                lowest = top + len(levels)
                alone = Header(lowest, lowest + 1, rows[lowest][1])
                return alone if _is_preferred(alone, header, reading) else header
    return None


def _merged_groups(merges: Sequence[Merge], line: int) -> list[range]:
    return [merge.columns for merge in merges if line in merge.lines and len(merge.columns) > 1]


def _spread(upper: list[str], lower: list[str], groups: list[range]) -> list[str] | None:
    """A row of groups with each group over all its columns, or None if the row shows no groups."""
    if len(upper) != len(lower):
        return None
    if not groups and any(left and left == right for left, right in pairwise(upper)):
        return upper  # as pandas writes to CSV
    names = list(filter(None, lower))
    if not groups and len(set(names)) < len(names):  # a sheet that was saved as CSV has gaps where it had merges
        starts = [index for index, cell in enumerate(upper) if cell]
        groups = [range(start, stop) for start, stop in pairwise([*starts, len(upper)]) if stop > start + 1]
    if not groups:
        return None
    if sum(map(bool, upper)) == 1 and not any(lower[: groups[0].start]):
        return None  # one cell over the whole table is its title
    spread = _across(upper, groups, under=lower)
    return spread if spread != upper else None


def _across(row: list[str], groups: list[range], under: list[str] | None) -> list[str]:
    """Each group's name in all its columns, or only in those that have a name `under` them."""
    spread = list(row)
    for group in groups:
        for index in range(group.start + 1, min(group.stop, len(row))):
            if under is None or under[index]:
                spread[index] = row[group.start]
    return spread


def _joined(levels: Grid, rows: list[Record], top: int, reading: Reading, merges: Sequence[Merge]) -> Header | None:
    """The header of these levels, if the last one holds names and not data, and the names then differ."""
    names = [" ".join(part for part, _ in groupby(filter(None, parts))) for parts in zip(*levels, strict=True)]
    filled = list(filter(None, names))
    if len(set(filled)) < len(filled):
        return None
    stop = top + len(levels)
    if stop < len(rows) and not names[0] and _is_index_name(rows[stop][1]):
        names[0] = rows[stop][1][0]
        stop += 1
    body = [cells for _, cells in rows[stop : stop + SAMPLE_ROWS]]
    last = levels[-1]
    over_figures = [
        cell for index, cell in enumerate(last) if not is_missing(cell) and holds_figures(filled_cells(body, index))
    ]
    first_line, _ = rows[top]
    last_line, _ = rows[top + len(levels) - 1]
    is_merged_down = any(first_line in merge.lines and last_line in merge.lines for merge in merges)
    is_expected = reading.expected_among(set(names) - {*levels[0], *last}) > 0
    has_words = bool(over_figures) and not any(map(is_figure, over_figures))
    return Header(top, stop, names) if is_merged_down or is_expected or has_words else None


def _is_index_name(cells: list[str]) -> bool:
    """pandas gives the name of its index a row of its own."""
    return bool(cells[0]) and not is_figure(cells[0]) and not any(cells[1:])


def _is_preferred(alone: Header, joined: Header, reading: Reading) -> bool:
    """Whether the config or the run knows the columns by the lowest row alone, so that the groups are a title."""
    names = list(filter(None, alone.names))
    return len(set(names)) == len(names) and reading.expected_among(names) > reading.expected_among(joined.names)
