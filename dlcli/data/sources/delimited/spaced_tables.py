"""Recognises tables that are set out with spaces or runs of tabs, as R, pandas, NumPy and people write them."""

import re
from dataclasses import replace

from dlcli.data.sources.delimited.alignment import find_alignment
from dlcli.data.sources.delimited.dialect import DELIMITERS
from dlcli.data.sources.delimited.spacing import Spacing, is_comment
from dlcli.data.sources.grid import Grid, Record, common_width, filled_cells, holds_figures, is_figure
from dlcli.data.sources.reading import Reading
from dlcli.data.sources.text import Line, TextFile

MAX_TITLES = 10
MAX_IRREGULAR = 0.1  # the share of a table's lines with another number of fields. Each is an error that names it
SAMPLE_CHARACTERS = 1 << 17  # a wide sample, since only the longest values show where a column ends
MIN_SAMPLE_LINES = 60
FIGURE_ROWS = 50  # that show whether a column holds figures
_SPACED_FIGURES = re.compile(r"\d {2,}-?\d")


def find_spacing(file: TextFile, lines: list[str], delimiters: list[str], reading: Reading) -> Spacing | None:
    """None unless the first `lines` show such a table, and none of the possible `delimiters` explains them."""
    stated = reading.stated
    if stated.delimiter not in (None, " ") or stated.quote not in (None, '"'):
        return None
    if not any(len(line.split()) > 1 for line in lines):
        return None
    if "\t" in delimiters and not (_has_runs_of_tabs(lines, reading) or _has_spaced_figures(lines)):
        return None
    # Other delimiters may be decimal commas, or lie within texts. Then they are in no line that holds the names,
    # and only those names can show the table.
    marks = [mark for mark in delimiters if not mark.isspace()]
    headers = [line for line in lines if reading.expected_among(re.split(f'[{DELIMITERS}"]', line))]
    if any(mark in line for mark in marks for line in (lines[0], *headers)):
        return None
    count = max(SAMPLE_CHARACTERS // max(map(len, lines)), MIN_SAMPLE_LINES)
    sample = file.first_lines(count, stated.skip or 0)
    for spacing in _possible_spacings([text for _, text in sample]):
        if fitted := _fitted(spacing, sample, reading, needs_names=bool(marks)):
            return fitted
    if stated.delimiter == " ":
        return Spacing(width=common_width([Spacing().split(line) for line in lines]))
    return None


def _possible_spacings(texts: list[str]) -> list[Spacing]:
    if any("\t" in text for text in texts) and not _has_spaced_figures(texts):
        return [Spacing(only_tabs=True), Spacing()]
    return [Spacing()]


def _has_runs_of_tabs(lines: list[str], reading: Reading) -> bool:
    """Whether tabs only pad the values. In a file where each tab is a delimiter, every row has as many."""
    rows = [line.split("\t") for line in lines if "\t" in line.strip()]
    start = next((index for index, cells in enumerate(rows) if reading.expected_among(cells)), None)
    body = rows if start is None else rows[start + 1 :]
    if len({len(cells) for cells in body}) > 1:
        inner_tabs = {"\t".join(cells).rstrip().count("\t") for cells in rows[start:]}
        return len(inner_tabs) > 1
    if start is None or not rows[start][0]:
        return False
    named = {index for index, name in enumerate(rows[start]) if name}
    filled = [{index for index, cell in enumerate(cells) if cell} for cells in body]
    return all(len(places) == len(named) for places in filled) and any(places != named for places in filled)


def _has_spaced_figures(texts: list[str]) -> bool:
    """Whether runs of spaces stand between numbers on most lines, whatever tabs they also have."""
    return sum(bool(_SPACED_FIGURES.search(text)) for text in texts) > len(texts) / 2


def _fitted(spacing: Spacing, sample: list[Line], reading: Reading, needs_names: bool) -> Spacing | None:
    """The spacing with the table's place and width, if the lines show one."""
    comments = next((index for index, (_, text) in enumerate(sample) if not text.startswith("#")), 0)
    lines = [(line, text) for line, text in sample[comments:] if not is_comment(text)]
    if not lines:
        return None
    grid = [spacing.split(text) for _, text in lines]
    titles = _count_titles(grid, reading)
    lines = lines[titles:]
    grid = grid[titles:]
    spacing = replace(spacing, first_line=lines[0][0])
    if comments and (header := _commented_header(spacing, sample[comments - 1], grid, reading)):
        return _by_fields(replace(spacing, header=header), header[1], lines, reading, needs_names)
    if aligned := find_alignment(spacing, lines, grid):
        head, *body = (aligned.cut(text) for _, text in lines)
        if _shows_table(head, body, reading, needs_names):
            return aligned
    return _by_fields(spacing, grid[0], lines[1:], reading, needs_names)


def _commented_header(spacing: Spacing, comment: Line, grid: Grid, reading: Reading) -> Record | None:
    """np.savetxt writes its header as a comment."""
    line, text = comment
    names = spacing.split(text.lstrip("#"))
    fits = len(names) == common_width(grid) and any(map(is_figure, grid[0])) and not any(map(is_figure, names))
    return (line, names) if fits and not reading.expects_no_header else None


def _by_fields(
    spacing: Spacing, head: list[str], lines: list[Line], reading: Reading, needs_names: bool
) -> Spacing | None:
    """Columns by count, where `lines` are those under `head`."""
    # Most rows may have a missing value, between single spaces.
    width = max(len(head), common_width([spacing.split(text) for _, text in lines] or [head]))
    spacing = replace(spacing, width=width)
    if len(head) < width:  # a header over row names is not one with a missing name
        spacing = replace(spacing, header=(spacing.first_line, head))
        needs_names = needs_names or bool(reading.expected)
    body = [spacing.split(text) for _, text in lines]
    irregular = sum(len(cells) != width for cells in body)
    is_regular = irregular <= MAX_IRREGULAR * len(body) or (irregular == 1 and len(body) > 2)
    is_table = len(head) > 1 and len(head) >= width - 1 and is_regular
    return spacing if is_table and _shows_table(head, body, reading, needs_names) else None


def _count_titles(grid: Grid, reading: Reading) -> int:
    """How many lines stand above the header, which has the expected names and fits the rows."""
    width = common_width(grid)
    hits = [reading.expected_among(cells) if len(cells) >= width - 1 else 0 for cells in grid[:MAX_TITLES]]
    best = hits.index(max(hits))
    return best if all(len(cells) != width or not any(map(is_figure, cells)) for cells in grid[:best]) else 0


def _shows_table(head: list[str], body: Grid, reading: Reading, needs_names: bool) -> bool:
    """Sentences also have spaces, and some the same number of them."""
    names = reading.expected_among(head)
    width = len(body[0]) if body else len(head)
    figures = sum(holds_figures(filled_cells(body[:FIGURE_ROWS] or [head], index)) for index in range(width))
    if any(len(layout) == 1 for layout in reading.layouts):  # the model reads a single column, such as a text
        if names != 1:
            return names > 1
        return len(head) <= len(reading.expected) and bool(body) and figures > 0
    if names or needs_names:
        return names > 0
    trained_without_header = reading.expects_no_header or reading.usual.names
    if reading.is_new_data and not trained_without_header:
        return figures > width / 2
    return figures > 0
