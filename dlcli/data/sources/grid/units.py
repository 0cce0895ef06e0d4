"""A row of units under the header is no example."""

import re

from dlcli.data.sources.grid import Record, filled_cells, first_cell, is_figure, is_missing
from dlcli.data.sources.reading import Reading
from dlcli.errors import InputError
from dlcli.events import log

SAMPLE_ROWS = 30
MIN_FIGURES = 3  # fewer do not show that a column holds only numbers
NO_UNIT = {"", "-", "–", "—"}
_SYMBOL = (
    r"[kcdmµμunhMG]?(m|g|s|[lL]|N|Pa|W|Wh|J|V|A|Hz|B|bar|mol|cal)[23²³]?|[%‰$€£¥#K]|(°|deg) ?[CF]?|USD|EUR|GBP|CHF|JPY"
    r"|(?i:h|hrs?|min|sec|yrs?|in|ft|mi|lbs?|oz|mph|rpm|bpm|pp[mb]|psi|pcs|mmHg|dB|inch(es)?|feet|percent"
    r"|(year|month|week|day|hour|minute|second|degree|met(er|re)|mile|gram|pound|dollar|euro|unit|count|point)s?)"
)
_UNIT = re.compile(rf"\(.*\)|\[.*\]|({_SYMBOL}|1(?=/))([/·*]({_SYMBOL}))*")


def check_units(body: list[Record], reading: Reading, label: str) -> None:
    """Refuse a first row that is surely units, and name one that may be."""
    if not body:
        return
    line, first = body[0]
    missing = (*reading.stated.missing, *reading.usual.missing)
    cells = {index: cell for index, cell in enumerate(first) if not is_missing(cell) and cell not in missing}
    rows = [row for _, row in body[1:SAMPLE_ROWS]]
    below = {index: filled_cells(rows, index) for index in cells}
    numeric = [index for index in cells if below[index] and all(map(is_figure, below[index]))]
    surely_numeric = [index for index in numeric if len(below[index]) >= MIN_FIGURES]
    misplaced = [cells[index] for index in numeric if not is_figure(cells[index])]  # words above numbers
    misplaced_units = list(filter(_UNIT.fullmatch, misplaced))
    is_wide = len(first) > 1
    is_only_units = is_wide and bool(cells) and all(map(_UNIT.fullmatch, cells.values()))

    words = {cells[index] for index in surely_numeric}
    has_several_words = len(words) > 1 and not any(map(is_figure, words))
    # Training only names the weaker cases: such a row seldom has a target, so it is left out anyway.
    if has_several_words or (reading.is_new_data and is_only_units and misplaced):
        raise InputError(
            f"{label}, line {line}: this row holds words, such as units, above columns of numbers. Remove it."
        )

    has_no_figure = not any(map(is_figure, cells.values()))
    signs = (
        is_only_units,
        is_wide and set(first) <= NO_UNIT,
        is_wide and 0 < len(misplaced) == len(cells),
        len(misplaced_units) > len(numeric) / 2,
        has_no_figure and (bool(surely_numeric) or len(misplaced) > 1),
    )
    if any(signs):
        word = first_cell(misplaced or first)
        log.warning(f"{label}, line {line}: this row holds {word!r}, and may be a row of units. If so, remove it")
