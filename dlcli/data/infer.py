"""Guesses a column's type from a sample of its cells."""

import re
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dlcli.data.columns.number import are_strays, stray_words
from dlcli.data.columns.tags import SEPARATORS
from dlcli.data.columns.text import words_of
from dlcli.data.dates import COMPACT_DAY, looks_like_date
from dlcli.data.numbers import BLANKS, parse_numbers
from dlcli.data.sources.folders import IMAGE_SUFFIXES
from dlcli.data.table import MISSING, Array, Column, to_mask

MAX_INTEGER_CLASSES = 20
_ID_NAME = re.compile(
    r"(?i:(.*[ _.-])?(id|uuid|guid|idx|index|key|no\.?|nr\.?)|#|row ?(num(ber)?|id)?|unnamed: ?\d+|id["
    r" _.-].*)|.*[a-z]I[Dd]"
)


def finite_numbers(pieces: list[Column]) -> Array:
    values = np.concatenate([parse_numbers(piece)[0] for piece in pieces])
    return values[~np.isnan(values)]


def infer_type(pieces: list[Column]) -> str:
    first = next((piece for piece in pieces if piece.is_array or piece.values.null_count < len(piece)), pieces[0])
    if first.origin.is_folder and first.name in ("text", "image"):
        return first.name
    if first.name in first.origin.categories:
        return "category"
    if first.is_array:
        return "image" if first.values.dtype == np.uint8 and first.values.ndim in (3, 4) else "array"
    kind = first.values.type
    if pa.types.is_nested(kind):
        return "tags" if "string" in str(kind) else "array"
    if pa.types.is_binary(kind) or pa.types.is_large_binary(kind):
        return "image"
    if pa.types.is_temporal(kind) and not pa.types.is_duration(kind):
        return "date"
    if pa.types.is_boolean(kind):
        return "category"
    if all(_are_compact_dates(piece.strings()[:size]) for size in (1, None) for piece in pieces):
        return "date"
    if _is_number(pieces):
        return "number"
    return _kind_of_words(_words(pieces))


def _are_compact_dates(cells: Any) -> bool:
    return bool(pc.all(pc.match_substring_regex(cells, f"^({COMPACT_DAY})?$")).as_py()) and (
        len(cells) == 1 or pc.max(cells).as_py() != ""
    )


def _words(pieces: list[Column]) -> list[str]:
    cells = (cell for piece in pieces for cell in piece.texts().drop_null().to_pylist())
    return [cell for cell in cells if cell not in MISSING and cell.lower() not in BLANKS]


def _is_number(pieces: list[Column]) -> bool:
    strays, parsed, longest = Counter[str](), [], max(pieces, key=len)
    for piece in pieces:
        if piece is longest and pa.types.is_string(piece.values.type):
            head = piece.strings()[:1000]
            numeric, coded = (
                to_mask(pc.match_substring_regex(head, pattern)).sum() for pattern in (r"^[^A-Za-z]*\d", r"^0\d+$")
            )
            if coded > len(head) / 50 or (numeric < 5 and len(piece.texts()[:1000].drop_null()) > 200):
                return False  # codes such as 007, or words
        values, bad = parse_numbers(piece)
        strays.update(stray_words(piece, bad))
        parsed.append(values[~np.isnan(values)])
    numbers = np.concatenate(parsed)
    return not strays or are_strays(strays, len(numbers), len(np.unique(numbers)))


def _kind_of_words(cells: list[str]) -> str:
    some = cells[:: len(cells) // 1000 + 1]

    def share(test: Callable[..., bool]) -> float:
        return sum(map(test, some)) / max(len(some), 1)

    if share(lambda cell: cell.lower().endswith(IMAGE_SUFFIXES) and "://" not in cell) > 0.9:
        return "image"
    if share(looks_like_date) > 0.9:
        return "date"
    if share(lambda cell: bool(re.fullmatch(r"\[[-\d\s.,eE+\[\]]+\]", cell))) > 0.9:
        return "array"
    distinct = set(some)
    for mark in SEPARATORS:
        tags = Counter(tag.strip() for cell in distinct for tag in cell.split(mark))
        counts = {cell.count(mark) for cell in distinct}
        if share(lambda cell, mark=mark: mark in cell) > 0.1 and len(counts) > 1 and tags.total() >= 2 * len(tags):
            return "tags"
    wordy = share(lambda cell: len(words_of(cell)) >= 3 and (" " in cell or not cell.isascii())) > 0.5
    return "text" if wordy and (len(distinct) > 100 or len(distinct) > max(len(some) / 2, 12)) else "category"


def is_identifier(pieces: list[Column], kind: str, is_first: bool) -> bool:
    """Whether the column only tells rows apart. The sample's rows are in the file's order."""
    if kind == "category":
        cells = _words(pieces)
        return len(cells) >= 20 and len(set(cells)) > 0.95 * len(cells)
    if kind != "number":
        return False
    values = finite_numbers(pieces)
    if len(values) < 3 or (values % 1).any() or len(np.unique(values)) < 0.99 * len(values):
        return False
    head, first = parse_numbers(pieces[0])[0], pieces[0]
    offsets = head - np.asarray(first.rows)
    # A counter falls behind the file's row numbers at each empty row that it skips.
    counts_rows = bool(head[0] >= 0 and offsets[0] <= 1 and (np.diff(head) > 0).all() and (np.diff(offsets) <= 0).all())
    unnamed = (
        bool(re.fullmatch(r"column_1", first.name))
        and values.min() >= 0
        and len(values) >= 20
        and values.max() < 10 * first.rows[-1]
    )
    return bool(_ID_NAME.fullmatch(first.name)) or (is_first and (counts_rows or unnamed))
