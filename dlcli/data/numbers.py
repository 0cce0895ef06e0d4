"""Numbers as people spell them: decimal commas, thousands separators, currencies and percentages."""

from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import regex

from dlcli.data.table import MISSING, Array, Column, to_mask

# Words that are missing in a column of numbers or dates, though they could be a category.
BLANKS = ("-", "--", "–", "—", ".", "na", "n.a.", "n/a", "nan", "none", "null", "nil", "missing", "#div/0!", "#value!")
_GROUPS = r"([1-9][0-9]{{0,2}}({group}[0-9]{{2,3}})*{group}[0-9]{{3}}|[0-9]+)"
_NUMBER = r"^[-+]?(" + _GROUPS + r"({point}[0-9]*)?|{point}[0-9]+)([eE][-+]?[0-9]+)?$"
_STYLES = {".": _NUMBER.format(group="[, ']", point=r"\."), ",": _NUMBER.format(group="[. ']", point=",")}
_TIDY = (
    (r"[\p{Z}]+", " "),
    ("[−–]", "-"),
    ("’", "'"),
    (r" ?(\p{Sc}|%$) ?", ""),
    (r"^\((.*)\)$", r"-\1"),
    (r"^([0-9][0-9., ']*)-$", r"-\1"),
)


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark, if the cells that only one mark explains all agree."""
    point, comma = (regex.compile(pattern) for pattern in _STYLES.values())
    marks = {
        "." if point.match(cell) else ","
        for cell in set(cells)
        if len(cell) < 40 and ("." in cell or "," in cell) and bool(point.match(cell)) != bool(comma.match(cell))
    }
    return marks.pop() if len(marks) == 1 else None


def parse_numbers(column: Column) -> tuple[Array, Array]:
    """float64 values with NaN for the missing ones, and which cells hold something that is no number."""
    values = column.scalars()
    kind = values.type
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind) or pa.types.is_null(kind):
        numbers, bad = values.to_numpy(zero_copy_only=False).astype(float), np.zeros(len(column), bool)
    else:
        numbers, bad = _from_text(column)
    if sentinels := [float(word) for word in column.origin.missing if regex.fullmatch(r"-?\d+(\.\d+)?|-?inf", word)]:
        numbers = np.where(np.isin(numbers, sentinels), np.nan, numbers)
    return numbers, bad


def _from_text(column: Column) -> tuple[Array, Array]:
    origin = column.origin
    if origin.decimal == "." or (origin.decimal is None and origin.point_is_usual):
        for cells in (column.strings, column.texts):
            with suppress(pa.ArrowInvalid):
                return cells().cast(pa.float64()).to_numpy(zero_copy_only=False), np.zeros(len(column), bool)
    coded = column.strings().dictionary_encode(null_encoding="encode")
    words, rows = coded.dictionary.fill_null(""), coded.indices.to_numpy()
    blank = to_mask(pc.is_in(words, pa.array(MISSING + origin.missing)))
    blank |= to_mask(pc.is_in(pc.utf8_lower(words), pa.array(BLANKS)))
    tidy = pc.utf8_normalize(words, "NFKC")
    for pattern, replacement in _TIDY:
        tidy = pc.replace_substring_regex(tidy, pattern, replacement)
    point, comma = (_read(tidy, mark) for mark in _STYLES)
    only_point, only_comma = (~np.isnan(point) & np.isnan(comma)).any(), (~np.isnan(comma) & np.isnan(point)).any()
    mark = ("." if only_point else ",") if only_point != only_comma else origin.decimal
    if origin.decimal and (np.abs(point - comma) > 0).any():
        mark = origin.decimal
    if mark is None:
        unclear = np.abs(point - comma) > 0
        if origin.point_is_usual:
            unclear &= to_mask(pc.match_substring(tidy, ","))
        if unclear.any() and not np.isnan(point[~blank]).mean() > 0.5:
            index = np.argmax(unclear[rows])
            raise column.error(
                index,
                f"{column.cell(index)} is ambiguous: its mark could be a decimal or a thousands separator. "
                "Set data.read.decimal to '.' or ','.",
            )
    numbers, other = (comma, point) if mark == "," else (point, comma)
    if not (np.abs(point - comma) > 0).any():  # each cell has one reading, whichever mark it uses
        numbers = np.where(np.isnan(numbers), other, numbers)
    numbers = np.where(to_mask(pc.ends_with(words, "%")), numbers / 100, numbers)
    numbers[to_mask(pc.match_substring_regex(words, "(?i)^[-+]?inf(inity)?$"))] = np.inf
    numbers[blank] = np.nan
    return numbers[rows], (np.isnan(numbers) & ~blank)[rows]


def _read(words: pa.Array, mark: str) -> Array:
    valid = pc.if_else(pc.match_substring_regex(words, _STYLES[mark]), words, None)
    plain = pc.replace_substring(pc.replace_substring_regex(valid, "[, ']" if mark == "." else "[. ']", ""), ",", ".")
    return plain.cast(pa.float64()).to_numpy(zero_copy_only=False, writable=True)
