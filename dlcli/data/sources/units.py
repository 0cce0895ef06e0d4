"""A row of units under the header is no example."""

import re

from dlcli.data.sources.grid import Record, filled_cells, is_figure, is_missing
from dlcli.data.sources.reading import Reading
from dlcli.errors import InputError
from dlcli.events import log

SAMPLE_ROWS = 30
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
    words = {index: cell for index, cell in cells.items() if not is_figure(cell)}
    rows = [row for _, row in body[1:SAMPLE_ROWS]]
    below = {index: filled_cells(rows, index) for index in cells}
    numeric = [index for index in cells if below[index] and all(map(is_figure, below[index]))]
    over_figures = [words[index] for index in numeric if index in words]
    units = [cell for cell in words.values() if _UNIT.fullmatch(cell)]
    units_over_figures = [cell for cell in over_figures if cell in units]
    well_founded = {cells[index] for index in numeric if len(below[index]) > 2}

    has_no_figure = len(words) == len(cells)
    is_only_units = len(units) == len(cells) and len(first) > 1 and bool(over_figures)
    is_sure = len(well_founded) > 1 and not any(map(is_figure, well_founded))
    is_likely = (
        len(units_over_figures) > len(numeric) / 2
        or (has_no_figure and bool(well_founded or units_over_figures or len(over_figures) > 1))
        or (len(first) > 1 and 0 < len(over_figures) == len(cells))
        or (len(first) > 1 and 0 < len(units) == len(cells))
    )
    place = f"{label}, line {line}"
    # Training only names the row: it has no target, and the runs that were trained on such a file must still read it.
    if is_sure or (is_only_units and reading.is_new_data):
        raise InputError(f"{place}: this row holds words, such as units, above columns of numbers. Remove it.")
    if is_likely:
        log.warning(
            f"{place}: this row holds {(over_figures or units)[0]!r}, and may be a row of units. If so, remove it"
        )
