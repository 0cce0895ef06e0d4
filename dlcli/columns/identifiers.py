"""Finds the columns that only tell rows apart: ids, and the index that a data frame was saved with."""

import re

import numpy as np

from dlcli.columns.sample import Sample
from dlcli.data.numbers import parse_numbers
from dlcli.data.table import Column

_ID_NAME = re.compile(
    r"(?i:(.*[ _.-])?(id|uuid|guid|idx|index|key|no\.?|nr\.?)|#|row ?(num(ber)?|id)?|unnamed: ?\d+|id["
    r" _.-].*)|.*[a-z]I[Dd]"
)
# What pandas, R and Spark call an index that had no name.
_NAMELESS_INDEX = re.compile(r"(?i:unnamed: ?0(\.\d+)*|__index_level_\d+__|\.\.\.1|row[._ ]?names?)")
_RESET_INDEX = re.compile(r"index(\.\d+|_[xy])?|level_\d+")
_QUANTITY_NAME = re.compile(  # of a name in snake case
    r"(.*_)?(n|num|count|total|sum|mean|avg|min|max|per|of|age|year|yr|month|week|day|hour|minute|second|time|duration"
    r"|tenure|price|cost|fare|fee|amount|income|salary|sale|gain|loss|balance|quantity|qty|rating|score|star|rank"
    r"|size|area|length|width|height|weight|distance|speed|temp|temperature|humidity|pixel|px)s?(_.*|\d+)?"
)
_ORDINAL_NAME = re.compile("(.*_)?(n|num|rank)")
MIN_UNIQUE_ROWS = 20  # fewer could all differ by chance
UNIQUE_NAMES_SHARE = 0.95
UNIQUE_NUMBERS_SHARE = 0.99
# An index that was reset repeats after a concat. So it is enough that this share of it differs, or that this one rises.
RESET_DISTINCT_SHARE = 0.25
RESET_RISING_SHARE = 0.7
MAX_IDS_A_ROW = 10  # ids skip some numbers, but not many


def is_saved_index(name: str, header: list[str]) -> bool:
    return bool(_NAMELESS_INDEX.fullmatch(name)) or name in _unnamed_lead(header)


def are_row_names(sample: Sample, header: list[str]) -> bool:
    """Whether nearly every row has a word of its own."""
    cells = sample.filled_cells
    are_enough = len(cells) >= MIN_UNIQUE_ROWS or is_saved_index(sample.first.name, header)
    return are_enough and len(set(cells)) > UNIQUE_NAMES_SHARE * len(cells)


def are_row_numbers(sample: Sample, header: list[str], sorted_by: str | None) -> bool:
    """Whether they only number the rows. `sorted_by` is what the target's strata are, if they order the file."""
    pieces = sample.pieces
    name = sample.first.name
    if is_saved_index(name, header):
        return True
    values = sample.numbers
    if len(values) < 3 or (values % 1).any():
        return False
    distinct_share = len(np.unique(values)) / len(values)
    rising_share = np.mean(np.diff(values) > 0)
    if _RESET_INDEX.fullmatch(name) and (distinct_share > RESET_DISTINCT_SHARE or rising_share > RESET_RISING_SHARE):
        return True
    if distinct_share < UNIQUE_NUMBERS_SHARE:
        return False
    if _ID_NAME.fullmatch(name):
        return True
    is_first = name == header[0]
    step = _step_per_row(pieces[0])
    if is_first and _counts_rows(pieces[0]):
        return True
    if len(values) < MIN_UNIQUE_ROWS:
        return False
    has_no_header = name == "column_1"
    if has_no_header and values.min() >= 0 and values.max() < MAX_IDS_A_ROW * pieces[0].rows[-1]:
        return True
    if is_named_as_quantity(name) and not _ORDINAL_NAME.fullmatch(snake_case(name)):
        return False  # such as an age or a year that the file is sorted by
    if sorted_by == "classes" and rising_share in (0, 1):
        return is_first or step is not None
    return sorted_by is not None and step == 1  # any cause of a sorted number rises with it, but not row for row


def _unnamed_lead(header: list[str]) -> list[str]:
    """The first columns, where they have no name but most others do."""
    for position, name in enumerate(header):
        if name != f"column_{position + 1}":
            return header[:position] if position <= len(header) / 2 else []
    return []


def _counts_rows(column: Column) -> bool:
    """From 0 or 1. A counter falls behind the file's row numbers at each empty row that it skips."""
    values = parse_numbers(column)[0]
    ahead = values - np.asarray(column.rows)
    return bool(values[0] >= 0 and ahead[0] <= 1 and (np.diff(values) > 0).all() and (np.diff(ahead) <= 0).all())


def _step_per_row(column: Column) -> float | None:
    """How much the column grows with each row of the file, if that is constant."""
    steps = np.diff(parse_numbers(column)[0]) / np.diff(column.rows)
    return float(steps[0]) if len(steps) and (steps == steps[0]).all() else None


def is_named_as_quantity(name: str) -> bool:
    return bool(_QUANTITY_NAME.fullmatch(snake_case(name)))


def snake_case(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)
    return re.sub(r"[\W_]+", "_", spaced).strip("_").lower()
