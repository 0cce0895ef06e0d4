"""Some cells of a column, and the facts about them by which a column type recognises it."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dlcli.cells.arrays import to_array
from dlcli.cells.printed import printed_value
from dlcli.cells.tags import listed_tags
from dlcli.cells.words import BLANKS, MISSING
from dlcli.data.numbers import parse_numbers, stray_words
from dlcli.data.table import Array, Column, is_binary, to_mask

QUICK_ROWS = 1000
NEARLY_ALL = 0.9
MAX_INTEGER_CLASSES = 20  # more different whole numbers are a quantity
MAX_TAG_WORDS = 4  # on average; longer parts between commas are clauses
_NUMERIC_START = r"^([^A-Za-z]*|np\.\w+\(-?|tensor\(-?|PT?)\d"


@dataclass(frozen=True)
class Sample:
    """Rows of one column, in the file's order. Each fact is worked out once, when a type first asks for it."""

    pieces: list[Column]

    def __len__(self) -> int:
        return sum(map(len, self.pieces))

    @cached_property
    def first(self) -> Column:
        """The first piece that is not empty."""
        filled = (piece for piece in self.pieces if piece.is_array or piece.values.null_count < len(piece))
        return next(filled, self.pieces[0])

    @cached_property
    def has_times(self) -> bool:
        """Whether the file itself types the cells as dates or times."""
        if self.first.is_array:
            return False
        arrow_type = self.first.values.type
        return pa.types.is_temporal(arrow_type) and not pa.types.is_duration(arrow_type)

    @cached_property
    def has_numbers_or_words(self) -> bool:
        first = self.first
        return not (first.is_nested or is_binary(first.values) or self.has_times or first.values.type == pa.bool_())

    @cached_property
    def is_numeric(self) -> bool:
        return self.has_numbers_or_words and _are_numbers(self.pieces)

    @cached_property
    def numbers(self) -> Array:
        """The finite ones."""
        values = np.concatenate([parse_numbers(piece)[0] for piece in self.pieces])
        return values[~np.isnan(values)]

    @cached_property
    def filled_cells(self) -> list[str]:
        cells = (cell for piece in self.pieces for cell in piece.texts().drop_null().to_pylist())
        return [cell for cell in cells if cell not in MISSING and cell.lower() not in BLANKS]

    @cached_property
    def words(self) -> list[str]:
        """A few of the filled cells. There are none if the column is of numbers, or of another type than text."""
        if not self.has_numbers_or_words or self.is_numeric:
            return []
        return self.filled_cells[:: len(self.filled_cells) // QUICK_ROWS + 1]

    def share(self, test: Callable[..., bool]) -> float:
        """Of the words, how many pass the test."""
        return sum(map(test, self.words)) / max(len(self.words), 1)

    @cached_property
    def lists(self) -> list[Any] | None:
        """The cells as lists, if they are or spell lists. It raises `CutShort` for a list printed with '...'."""
        if self.first.is_nested:
            return [cell for cell in self.first.cells()[:QUICK_ROWS] if cell is not None]
        if self.share(lambda cell: cell[-1] in ")]}") <= NEARLY_ALL:
            return None
        return _printed_lists(self.words)


def are_strays(words: Counter[str], numbers: float, distinct_numbers: int) -> bool:
    """Whether the cells that are no numbers are few enough to count as missing."""
    count = words.total()
    is_small_share = count <= numbers / 19
    are_one_or_two = count <= 2 <= numbers / 4
    are_markers = len(words) <= 3 and distinct_numbers > 20 and count <= numbers
    return is_small_share or are_one_or_two or are_markers


def _are_numbers(pieces: list[Column]) -> bool:
    longest = max(pieces, key=len)
    strays = Counter[str]()
    parsed = []
    for piece in pieces:
        if piece is longest and pa.types.is_string(piece.values.type) and _are_codes_or_words(piece):
            return False
        values, is_word = parse_numbers(piece)
        strays.update(stray_words(piece, is_word))
        parsed.append(values[~np.isnan(values)])
    numbers = np.concatenate(parsed)
    return not strays or are_strays(strays, len(numbers), len(np.unique(numbers)))


def _are_codes_or_words(column: Column) -> bool:
    """A quick look, for codes such as 007 and for cells that hardly ever start like a number."""
    head = column.strings()[:QUICK_ROWS]
    coded = to_mask(pc.match_substring_regex(head, r"^0\d+$")).sum()
    numeric = to_mask(pc.match_substring_regex(head, _NUMERIC_START)).sum()
    return bool(coded > len(head) / 50 or (numeric < 5 and len(column.texts()[:QUICK_ROWS].drop_null()) > 200))


def _printed_lists(cells: list[str]) -> list[Any] | None:
    """Brackets alone make no list: [18-25] is a category, and {8F2C-01} an id."""
    lists = [items for items in map(listed_tags, cells) if items is not None]
    if len(lists) <= NEARLY_ALL * len(cells):
        return None
    unquoted = [listed_tags(cell) or [] for cell in set(cells) if not isinstance(printed_value(cell), list)]
    if len(unquoted) > len(set(cells)) / 2 and not are_shared_parts(unquoted):
        return None
    return lists


def are_shared_parts(lists: list[list[str]]) -> bool:
    """Whether the parts of these different cells are short, and shared between them."""
    tags = Counter(tag.strip() for parts in lists for tag in parts if tag)
    are_short = sum(len(tag.split()) for tag in tags) <= MAX_TAG_WORDS * len(tags)
    return are_short and tags.total() >= 2 * len(tags)


def are_arrays(lists: list[Any]) -> bool:
    """Lists of numbers are. But whole ones that are as many as they like, such as the ids of products, are sets."""
    filled = [items for items in lists if items != []]
    try:
        arrays = list(map(to_array, filled))
    except ValueError:
        return False
    if not arrays or any(isinstance(item, str) for items in filled if isinstance(items, list) for item in items):
        return False
    has_one_shape = len({array.shape for array in arrays}) == 1 and len(filled) == len(lists)
    are_sets = all(array.ndim == 1 and not (array % 1).any() and len(set(array)) == len(array) for array in arrays)
    return has_one_shape or not are_sets
