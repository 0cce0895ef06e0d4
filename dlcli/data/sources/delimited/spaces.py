"""Tables whose columns are set apart by spaces or runs of tabs, as R, pandas, NumPy and people write them."""

import csv
import re
import statistics
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from dlcli.data.sources.grid import Grid, Record, filled_cells, holds_figures, is_figure
from dlcli.data.sources.reading import Reading
from dlcli.errors import InputError

MAX_TITLES = 10
MAX_IRREGULAR = 0.1  # the share of a table's lines with another number of fields. Each is an error that names it
MAX_ALIGNED_CHARACTERS = 4 << 20  # only one line far longer than the others makes a sample this large
Line = tuple[int, str]
_SPACED_FIGURES = re.compile(r"\d {2,}-?\d")
_TOKEN = re.compile(r""""((?:\\"|""|[^"])*)"(?![^ \t])|([^ \t]+)""")


@dataclass(frozen=True)
class Spacing:
    """How to split a file's lines."""

    width: int = 0
    first_line: int = 1  # those above it are titles
    only_tabs: bool = False  # so that values may hold spaces
    cuts: tuple[int, ...] = ()  # where columns start, if they are aligned
    header: Record | None = None  # one that stands in a comment, or on two lines
    ignored_line: int = 0

    def split(self, text: str) -> list[str]:
        if self.only_tabs:
            return [_unquoted(cell.strip()) for cell in text.split("\t") if cell.strip()]
        cells = _quoted_tokens(text) if '"' in text else text.split()
        if len(cells) < self.width:  # single spaces may stand around missing values
            with_missing = next(csv.reader([text], delimiter=" "), [])
            if len(with_missing) >= self.width and with_missing[self.width :] in ([], [""]):
                return with_missing[: self.width]
        return cells

    def records(self, lines: Iterable[str], label: str) -> Iterator[Record]:
        for line, text in enumerate(lines, 1):
            text = text.rstrip("\n")
            if self.header and line == self.header[0]:
                yield self.header
            elif line < self.first_line:
                yield line, [] if text.startswith("#") else [text]
            elif line == self.ignored_line or _is_comment(text):
                yield line, []
            elif not self.cuts:
                yield line, self.split(text)
            elif all(cut >= len(text) or " " in text[cut - 1 : cut + 1] for cut in self.cuts[1:]):
                yield line, self.cut(text)
            else:
                raise InputError(f"{label}, line {line}: its values are not aligned with the columns above.")

    def cut(self, text: str) -> list[str]:
        return [text[start:stop].strip() for start, stop in pairwise((*self.cuts, len(text)))]


def _is_comment(text: str) -> bool:
    """A blank line counts as one."""
    return text.startswith("# ") or not text.strip("# \t")


def _quoted_tokens(text: str) -> list[str]:
    return [bare or _unescaped(quoted) for quoted, bare in _TOKEN.findall(text)]


def _unescaped(text: str) -> str:
    return re.sub(r'\\"|""', '"', text)


def _unquoted(cell: str) -> str:
    return _unescaped(cell[1:-1]) if len(cell) > 1 and cell[0] == cell[-1] == '"' else cell


def has_spaced_figures(texts: list[str]) -> bool:
    """Whether runs of spaces stand between numbers on most lines, whatever tabs they also have."""
    return sum(bool(_SPACED_FIGURES.search(text)) for text in texts) > len(texts) / 2


def find_spacing(sample: list[Line], reading: Reading, needs_names: bool = False) -> Spacing | None:
    """None unless the lines show a table. With `needs_names`, only the expected names in a header can show it."""
    texts = [text for _, text in sample]
    has_tabs = any("\t" in text for text in texts) and not has_spaced_figures(texts)
    for spacing in [Spacing(only_tabs=True), Spacing()] if has_tabs else [Spacing()]:
        if result := _fitted(spacing, sample, reading, needs_names):
            return result
    return None


def _fitted(spacing: Spacing, sample: list[Line], reading: Reading, needs_names: bool) -> Spacing | None:
    """The spacing with the table's place and width, if the lines show one."""
    comments = next((index for index, (_, text) in enumerate(sample) if not text.startswith("#")), 0)
    lines = [(line, text) for line, text in sample[comments:] if not _is_comment(text)]
    if not lines:
        return None
    grid = [spacing.split(text) for _, text in lines]
    titles = _titles(grid, reading)
    lines = lines[titles:]
    grid = grid[titles:]
    spacing = replace(spacing, first_line=lines[0][0])
    if comments and (header := _commented_header(spacing, sample[comments - 1], grid, reading)):
        return _by_fields(replace(spacing, header=header), header[1], lines, reading, needs_names)
    if aligned := _aligned(spacing, lines, grid):
        head, *body = (aligned.cut(text) for _, text in lines)
        if _shows_table(head, body, reading, needs_names):
            return aligned
    return _by_fields(spacing, grid[0], lines[1:], reading, needs_names)


def _commented_header(spacing: Spacing, comment: Line, grid: Grid, reading: Reading) -> Record | None:
    """np.savetxt writes its header as a comment."""
    line, text = comment
    names = spacing.split(text.lstrip("#"))
    fits = len(names) == _usual_width(grid) and any(map(is_figure, grid[0])) and not any(map(is_figure, names))
    return (line, names) if fits and not reading.expects_no_header else None


def _by_fields(
    spacing: Spacing, head: list[str], lines: list[Line], reading: Reading, needs_names: bool
) -> Spacing | None:
    """Columns by count, where `lines` are those under `head`."""
    # Most rows may have a missing value, between single spaces.
    width = max(len(head), _usual_width([spacing.split(text) for _, text in lines] or [head]))
    spacing = replace(spacing, width=width)
    if len(head) < width:  # a header over row names is not one with a missing name
        spacing = replace(spacing, header=(spacing.first_line, head))
        needs_names = needs_names or bool(reading.expected)
    body = [spacing.split(text) for _, text in lines]
    irregular = sum(len(cells) != width for cells in body)
    is_regular = irregular <= MAX_IRREGULAR * len(body) or (irregular == 1 and len(body) > 2)
    is_table = len(head) > 1 and len(head) >= width - 1 and is_regular
    return spacing if is_table and _shows_table(head, body, reading, needs_names) else None


def _usual_width(grid: Grid) -> int:
    return statistics.mode(len(cells) for cells in reversed(grid))


def _titles(grid: Grid, reading: Reading) -> int:
    """How many lines stand above the header, which has the expected names and fits the rows."""
    width = _usual_width(grid)
    hits = [reading.expected_among(cells) if len(cells) >= width - 1 else 0 for cells in grid[:MAX_TITLES]]
    best = hits.index(max(hits))
    return best if all(len(cells) != width or not any(map(is_figure, cells)) for cells in grid[:best]) else 0


def _shows_table(head: list[str], body: Grid, reading: Reading, needs_names: bool) -> bool:
    """Sentences also have spaces, and some the same number of them."""
    names = reading.expected_among(head)
    width = len(body[0]) if body else len(head)
    figures = sum(holds_figures(filled_cells(body[:50] or [head], index)) for index in range(width))
    if any(len(layout) == 1 for layout in reading.layouts):  # the model reads a single column, such as a text
        return names > 1 or (names == 1 and len(head) <= len(reading.expected) and bool(body) and figures > 0)
    if names or needs_names:
        return names > 0
    was_bare = reading.expects_no_header or reading.usual.names
    return figures > (width / 2 if reading.is_new_data and not was_bare else 0)


def _aligned(spacing: Spacing, lines: list[Line], grid: Grid) -> Spacing | None:
    """Columns by position, where values may hold spaces or be absent."""
    texts = [text for _, text in lines]
    is_padded = any("  " in text or text.startswith(" ") for text in texts)
    if len(texts) < 2 or not is_padded or any('"' in text or "\t" in text for text in texts):
        return None
    if len(texts) * max(map(len, texts)) > MAX_ALIGNED_CHARACTERS:
        return None
    ends = {len(text.rstrip()) for text in texts}
    is_flush_right = len(ends) == 1 or {len(text) for text in texts} == {len(texts[0].rstrip())}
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
    inked = np.array([list(text.ljust(length)) for text in texts]) != " "
    edges = np.flatnonzero(np.diff(inked.any(axis=0), prepend=False, append=False))
    spans: list[tuple[int, int]] = []
    was_partial = False
    for start, stop in edges.reshape(-1, 2).tolist():
        is_partial = not (inked[0, start:stop].any() and inked[1:, start:stop].any())
        if is_flush_right:
            follows_index = len(spans) == 1 and not inked[0, : spans[0][1]].any() and start - spans[0][1] > 1
            joins = was_partial and not follows_index
        else:
            joins = is_partial and bool(spans) and start - spans[-1][1] == 1
        if joins:
            start = spans.pop()[0]
        spans.append((start, stop))
        was_partial = is_partial
    return spans
