"""A row of totals at the end of a table is no example."""

import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dlcli.data.sources.grid import is_figure, is_missing
from dlcli.data.table import Chunk

LAST_ROWS = 3  # notes may follow the totals
MIN_TERMS = 5  # without a label, a sum of fewer numbers may be chance
_SUM = r"(grand |sub-?)?(totals?|sum|summe|gesamt)"
_MEAN = r"average|avg|mean"
_LABEL = re.compile(rf"(?i)({_SUM}|{_MEAN}):?")
# These may also be a film or a short text, so the figures must bear them out.
_LOOSE_LABEL = re.compile(
    rf"(?i)((\w+ )?({_SUM}|insgesamt|gesamt\w+|totale|totaal|suma|somme)( \w+)?|{_MEAN}|all|overall)( ?\(.*\))?:?"
)


def check_totals(chunk: Chunk, is_whole_table: bool) -> None:
    """`chunk` is the last one. Only in a whole table can the sums be checked."""
    columns = list(chunk.columns.values())
    if len(columns) < 2:
        return
    for row in range(max(len(chunk) - LAST_ROWS, 1), len(chunk)):
        cells = [values[row].as_py() for values in columns]
        words = [index for index, cell in enumerate(cells) if not is_missing(cell) and not is_figure(cell)]
        if len(words) > 1:
            continue
        is_last = row == len(chunk) - 1
        if words:
            is_total = _is_labelled_total(columns, cells, words[0], row, is_last, is_whole_table)
        else:
            is_total = is_last and is_whole_table and _is_bare_total(columns, cells, row)
        if is_total:
            index = words[0] if words else next(index for index, cell in enumerate(cells) if cell)
            message = f"this row, '{cells[index]}', sums up the others and is no example. Remove it."
            raise chunk[list(chunk.columns)[index]].error(row, message)


def _is_labelled_total(columns: list[Any], cells: list[str], at: int, row: int, is_last: bool, is_whole: bool) -> bool:
    """`at` is the position of the row's only word."""
    label = cells[at]
    if not _LOOSE_LABEL.fullmatch(label) or pc.sum(pc.equal(columns[at], label)).as_py() > 1:
        return False
    is_mean = bool(re.search(_MEAN, label, re.IGNORECASE))  # 'average' is also a rating
    figures = [index for index, cell in enumerate(cells) if is_figure(cell)]
    can_check = is_whole and bool(figures)
    leads_the_row = not any(cells[:at]) and (at == 0 or bool(figures))
    is_plain_label = is_last and leads_the_row and bool(_LABEL.fullmatch(label))
    if not can_check or (is_plain_label and not is_mean):
        return is_plain_label
    matches = sum(_sums_up(columns[index][: row + 1], is_mean, min_terms=2) for index in figures)
    is_chance = is_mean and matches == 1 and all(cells[index].isdecimal() for index in figures)  # such as 3 stars
    return matches >= len(figures) / 2 and not is_chance


def _is_bare_total(columns: list[Any], cells: list[str], row: int) -> bool:
    """What AutoSum leaves: sums, and nothing else."""
    figures = [index for index, cell in enumerate(cells) if not is_missing(cell)]
    if not figures or pc.any(pc.equal(columns[figures[0]][:row], cells[figures[0]])).as_py():
        return False  # the usual way out: a value that an earlier row has too
    return all(_sums_up(columns[index][: row + 1], is_mean=False, min_terms=MIN_TERMS) for index in figures)


def _sums_up(cells: Any, is_mean: bool, min_terms: int) -> bool:
    """Whether the last cell is the sum, or the mean, of the others, as far as its digits show."""
    for point in ".,":
        digits = pc.replace_substring(pc.replace_substring_regex(cells, rf"[^-0-9{point}]", ""), ",", ".")
        valid = pc.if_else(pc.match_substring_regex(digits, r"^-?\d+(\.\d+)?$"), digits, None)
        numbers = valid.cast(pa.float64()).to_numpy(zero_copy_only=False)
        terms = numbers[:-1][~np.isnan(numbers[:-1])]
        if np.count_nonzero(terms) >= min_terms and numbers[-1]:
            _, _, decimals = digits[-1].as_py().partition(".")
            total = terms.mean() if is_mean else terms.sum()
            if np.isclose(total, numbers[-1], rtol=1e-9, atol=0.5 * 10.0 ** -len(decimals)):
                return True
    return False
