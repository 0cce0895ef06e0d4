"""Columns that are known by their position on the line, as in a printed DataFrame."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from dlcli.data.sources.delimited.spacing import Spacing
from dlcli.data.sources.grid import Grid
from dlcli.data.sources.text import Line

MAX_ALIGNED_CHARACTERS = 4 << 20  # only one line far longer than the others makes a sample this large


def find_alignment(spacing: Spacing, lines: list[Line], grid: Grid) -> Spacing | None:
    """Columns by position, where values may hold spaces or be absent."""
    texts = [text for _, text in lines]
    is_padded = any("  " in text or text.startswith(" ") for text in texts)
    if len(texts) < 2 or not is_padded or any('"' in text or "\t" in text for text in texts):
        return None
    if len(texts) * max(map(len, texts)) > MAX_ALIGNED_CHARACTERS:
        return None
    ends = {len(text.rstrip()) for text in texts}
    lengths = {len(text) for text in texts}
    is_flush_right = len(ends) == 1 or lengths == {len(texts[0].rstrip())}
    spans = _column_spans(texts, is_flush_right)
    if len(spans) < 2 or all(len(cells) == len(spans) for cells in grid):
        return None  # then splitting at spaces gives the same, and needs no alignment
    if is_flush_right:
        cuts = (0, *(stop for _, stop in spans[:-1]))
    elif all(start - stop > 1 for (_, stop), (start, _) in pairwise(spans)):
        cuts = (0, *(start - 1 for start, _ in spans[1:]))
    else:
        return None
    spacing = replace(spacing, cuts=cuts)
    head, second = map(spacing.cut, texts[:2])
    if not head[0] and not any(second[1:]):  # pandas gives the name of its index a line of its own
        return replace(spacing, header=(lines[0][0], [second[0], *head[1:]]), ignored_line=lines[1][0])
    return spacing


def _column_spans(texts: list[str], is_flush_right: bool) -> list[tuple[int, int]]:
    """The stretches between the positions where every line has a space.

    One with no name, or with no values, is part of its neighbour: a word of a name, or the day before a time.
    """
    length = max(map(len, texts))
    is_filled = np.array([list(text.ljust(length)) for text in texts]) != " "
    edges = np.flatnonzero(np.diff(is_filled.any(axis=0), prepend=False, append=False))
    spans: list[tuple[int, int]] = []
    was_partial = False
    for start, stop in edges.reshape(-1, 2).tolist():
        is_partial = not (is_filled[0, start:stop].any() and is_filled[1:, start:stop].any())
        if is_flush_right:
            follows_index = len(spans) == 1 and not is_filled[0, : spans[0][1]].any() and start - spans[0][1] > 1
            joins = was_partial and not follows_index
        else:
            joins = is_partial and bool(spans) and start - spans[-1][1] == 1
        if joins:
            start = spans.pop()[0]
        spans.append((start, stop))
        was_partial = is_partial
    return spans
