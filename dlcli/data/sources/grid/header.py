"""Finds where a table starts, under any titles, and whether its first row holds names."""

import statistics
from dataclasses import dataclass
from typing import Self

from dlcli.data.sources.grid import Grid, common_width, filled_cells, holds_figures, is_figure, is_missing
from dlcli.data.sources.reading import Reading

MAX_TITLES = 30
SAMPLE_ROWS = 300
SAMPLE_COLUMNS = 200
STRONG_VOTE = 3  # for a sign that is seldom wrong; the others count once


@dataclass(frozen=True)
class Evidence:
    """How many columns show that a row is a header, or that it is data."""

    words_over_figures: int
    figures_over_figures: int
    votes: int  # all the signs together: above 0 for a header

    @classmethod
    def of(cls, head: list[str], body: Grid) -> Self:
        words_over_figures = 0
        figures_over_figures = 0
        votes = 0
        for index, name in enumerate(head[:SAMPLE_COLUMNS]):
            cells = filled_cells(body[:SAMPLE_ROWS], index)
            if not cells or is_missing(name):
                continue
            if holds_figures(cells):
                if not is_figure(name):
                    words_over_figures += 1
                elif name != str(index):  # pandas numbers its unnamed columns
                    figures_over_figures += 1
            elif name in cells:
                votes -= STRONG_VOTE
            elif len(set(cells)) < len(cells) / 2:  # categories, of which it is none
                votes += 1
        votes += STRONG_VOTE * words_over_figures - figures_over_figures
        return cls(words_over_figures, figures_over_figures, votes)


def is_header(head: list[str], body: Grid, reading: Reading) -> bool:
    if reading.expected & set(head):
        return True
    evidence = Evidence.of(head, body)
    expects_none = reading.expects_no_header or reading.usual.header is False or bool(reading.stated.names)
    was_renamed = bool(reading.usual.names) and evidence.votes > 0
    if reading.is_new_data and (expects_none or was_renamed):
        # A rare category or a stray word does not make a header of the first row.
        has_only_words = evidence.words_over_figures > 0 and not evidence.figures_over_figures
        return has_only_words or reading.expected_among(head) > 0
    if evidence.votes == 0:
        return not expects_none
    return evidence.votes > 0


def count_titles(grid: Grid, reading: Reading) -> int:
    """The rows above the table. A row is only taken for a title if it cannot be one of the table's."""
    filled = [sum(map(bool, cells)) for cells in grid]
    min_filled = min(max(filled), max(2, statistics.median(filled) / 2))
    width = common_width(grid)
    hits = [len(reading.expected & set(cells)) for cells in grid[:MAX_TITLES]]
    for index, cells in enumerate(grid[:MAX_TITLES]):
        if filled[index] < min_filled:
            continue
        below = grid[index + 1 :]
        has_expected_names = hits[index] > 0 and hits[index] == max(hits)
        if has_expected_names and cells not in grid[:index]:
            return index if Evidence.of(cells, below).votes >= 0 else 0
        if len(below) > 1:
            is_unlike_the_next = len(cells) != width or filled[index] < filled[index + 1] - 1
            if is_unlike_the_next and Evidence.of(below[0], below[1:]).votes > 0:
                continue
        are_titles_narrow = all(len(above) < width for above in grid[:index])
        return index if are_titles_narrow or is_header(cells, below, reading) else 0
    return 0
