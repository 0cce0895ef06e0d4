"""Guesses a column's type from a sample of its cells."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dlcli.cells.arrays import to_array
from dlcli.cells.printed import CutShort, printed_value
from dlcli.cells.tags import listed_tags
from dlcli.cells.words import BLANKS, MISSING
from dlcli.columns.number import are_strays
from dlcli.columns.tags import SEPARATORS
from dlcli.columns.text import words_of
from dlcli.data.dates import COMPACT_DAY, looks_like_date
from dlcli.data.numbers import parse_numbers, stray_words
from dlcli.data.sources.formats import IMAGE_SUFFIXES
from dlcli.data.table import Array, Column, Table, is_binary, subsample, to_mask
from dlcli.errors import InputError
from dlcli.files.loading import named_files

MAX_INTEGER_CLASSES = 20
QUICK_ROWS = 1000
MAX_TAG_WORDS = 4  # on average; longer parts between commas are clauses
_NUMERIC_START = r"^([^A-Za-z]*|np\.\w+\(-?|tensor\(-?|PT?)\d"


def finite_numbers(pieces: list[Column]) -> Array:
    values = np.concatenate([parse_numbers(piece)[0] for piece in pieces])
    return values[~np.isnan(values)]


def infer_type(pieces: list[Column]) -> str:
    first = next((piece for piece in pieces if piece.is_array or piece.values.null_count < len(piece)), pieces[0])
    if first.origin.is_folder and first.name in ("text", "image"):
        return first.name
    if first.name in first.origin.categories:
        return "category"
    if files := named_files(first.origin).get(first.name):
        return files.kind
    if first.is_array:
        return "image" if first.values.dtype == np.uint8 and first.values.ndim in (3, 4) else "array"
    kind = first.values.type
    if first.is_nested:
        return _kind_of_lists([cell for cell in first.cells()[:QUICK_ROWS] if cell is not None])
    if is_binary(first.values):
        return "image"
    if pa.types.is_temporal(kind) and not pa.types.is_duration(kind):
        return "date"
    if pa.types.is_boolean(kind):
        return "category"
    if all(_are_compact_dates(piece.strings()[:size]) for size in (1, None) for piece in pieces):
        return "date"
    if _is_number(pieces):
        return "number"
    words = filled_words(pieces)
    return _kind_of_words(words, has_gaps=len(words) < sum(map(len, pieces)))


def column_types(table: Table, names: list[str]) -> dict[str, str]:
    """A quick guess for columns that the model does not read: those of single values that every file has."""
    sample = table.select(subsample(np.ones(len(table), bool), QUICK_ROWS))
    kinds = {}
    for name in names:
        with suppress(InputError, pa.ArrowException):
            if all(name in chunk.columns for chunk in table.chunks):
                kinds[name] = infer_type(list(sample.column(name)))
    return {name: kind for name, kind in kinds.items() if kind in ("number", "category", "date", "text")}


def _are_compact_dates(cells: Any) -> bool:
    return bool(pc.all(pc.match_substring_regex(cells, f"^({COMPACT_DAY})?$")).as_py()) and (
        len(cells) == 1 or pc.max(cells).as_py() != ""
    )


def filled_words(pieces: list[Column]) -> list[str]:
    cells = (cell for piece in pieces for cell in piece.texts().drop_null().to_pylist())
    return [cell for cell in cells if cell not in MISSING and cell.lower() not in BLANKS]


def _is_number(pieces: list[Column]) -> bool:
    strays, parsed, longest = Counter[str](), [], max(pieces, key=len)
    for piece in pieces:
        if piece is longest and pa.types.is_string(piece.values.type):
            head = piece.strings()[:1000]
            numeric, coded = (
                to_mask(pc.match_substring_regex(head, pattern)).sum() for pattern in (_NUMERIC_START, r"^0\d+$")
            )
            if coded > len(head) / 50 or (numeric < 5 and len(piece.texts()[:1000].drop_null()) > 200):
                return False  # codes such as 007, or words
        values, bad = parse_numbers(piece)
        strays.update(stray_words(piece, bad))
        parsed.append(values[~np.isnan(values)])
    numbers = np.concatenate(parsed)
    return not strays or are_strays(strays, len(numbers), len(np.unique(numbers)))


def _kind_of_words(cells: list[str], has_gaps: bool) -> str:
    some = cells[:: len(cells) // 1000 + 1]

    def share(test: Callable[..., bool]) -> float:
        return sum(map(test, some)) / max(len(some), 1)

    if share(lambda cell: cell.lower().endswith(IMAGE_SUFFIXES) and "://" not in cell) > 0.9:
        return "image"
    if share(looks_like_date) > 0.9:
        return "date"
    if share(lambda cell: cell[-1] in ")]}") > 0.9 and (kind := _kind_of_printed(some, has_gaps)):
        return kind
    distinct = set(some)
    for mark in SEPARATORS:
        varies = len({cell.count(mark) for cell in distinct}) > 1
        is_usual = share(lambda cell, mark=mark: mark in cell) > 0.1
        if is_usual and varies and _are_tags([cell.split(mark) for cell in distinct]):
            return "tags"
    wordy = share(lambda cell: len(words_of(cell[:1000])) >= 3 and (" " in cell or not cell.isascii())) > 0.5
    return "text" if wordy and (len(distinct) > 100 or len(distinct) > max(len(some) / 2, 12)) else "category"


def _are_tags(lists: list[list[str]]) -> bool:
    """Whether the parts of these different cells are short, and shared between them."""
    tags = Counter(tag.strip() for parts in lists for tag in parts if tag)
    are_short = sum(len(tag.split()) for tag in tags) <= MAX_TAG_WORDS * len(tags)
    return are_short and tags.total() >= 2 * len(tags)


def _kind_of_printed(cells: list[str], has_gaps: bool) -> str | None:
    """For cells that spell lists. Brackets alone make none: [18-25] is a category, and {8F2C-01} an id."""
    try:
        lists = [items for items in map(listed_tags, cells) if items is not None]
    except CutShort:
        return "array"  # whose encoder says what is wrong
    if len(lists) <= 0.9 * len(cells):
        return None
    unquoted = [listed_tags(cell) or [] for cell in set(cells) if not isinstance(printed_value(cell), list)]
    if len(unquoted) > len(set(cells)) / 2 and not _are_tags(unquoted):
        return None
    kind = _kind_of_lists(lists)
    if kind == "array" and has_gaps and cells[0].startswith("("):
        return None  # an array cannot have gaps, and a place such as (40.7, -74.0) often has
    return kind


def _kind_of_lists(lists: list[Any]) -> str:
    """Numbers are an array. Whole ones that are as many as they like, such as the ids of products, are tags."""
    filled = [items for items in lists if items != []]
    try:
        arrays = list(map(to_array, filled))
    except ValueError:
        return "tags"
    if not arrays or any(isinstance(item, str) for items in filled if isinstance(items, list) for item in items):
        return "tags"
    has_one_shape = len({array.shape for array in arrays}) == 1 and len(filled) == len(lists)
    are_sets = all(array.ndim == 1 and not (array % 1).any() and len(set(array)) == len(array) for array in arrays)
    return "tags" if are_sets and not has_one_shape else "array"
