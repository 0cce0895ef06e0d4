"""Sets of tags: `red|round`, a list, or a list as it is printed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .categories import Vocabulary, without_fraction
from .printed import printed_value
from .words import MISSING, as_text

_UNQUOTED = re.compile(r"\[([^\[\]]*)\]|\{([^{}]*)\}")  # as Spark and PostgreSQL print a list


def listed_tags(text: str) -> list[Any] | None:
    """The items of a printed list, or None if the text is no list."""
    items = printed_value(text)
    if isinstance(items, list):
        return items
    if match := _UNQUOTED.fullmatch(text):
        return [item.strip().strip('"') for item in (match[1] or match[2] or "").split(",")]
    return None


@dataclass(frozen=True)
class TagsReader:
    """Reads a set of tags, and gives 1 for each of `values` that is in it."""

    separator: str = "|"
    values: Sequence[str] = ()
    missing: Sequence[str] = ()

    def __call__(self, cell: Any) -> NDArray[np.float32]:
        hot = np.zeros(len(self.values) + 1, np.float32)
        hot[self.ids(cell)] = 1
        return hot[1:]

    def ids(self, cell: Any) -> list[int]:
        """Each tag's place among `values` from 1, or 0 if it is unseen."""
        return [self._vocabulary.find(tag) for tag in self.tags(cell)]

    def tags(self, cell: Any) -> list[str]:
        if not isinstance(cell, list | tuple | set | frozenset | dict | np.ndarray):
            items = self._split(as_text(cell))
        elif self._is_multi_hot(cell):
            items = np.flatnonzero(np.asarray(cell)).tolist()
        else:
            items = list(cell)
        words = {without_fraction(as_text(item)) for item in items if item == item}  # NaN is no tag
        return sorted(words - {""})

    def _split(self, text: str) -> list[Any]:
        if text in MISSING or text in self.missing:
            return []
        items = None if text[0] in self._first_letters else listed_tags(text)
        return text.split(self.separator) if items is None else items

    def _is_multi_hot(self, cell: Any) -> bool:
        if len(cell) != len(self.values) or not self._is_numbered:
            return False
        could_be_ids = len(cell) <= 2 and not isinstance(cell, np.ndarray)
        return not could_be_ids and all(item in (0, 1) for item in cell)

    @cached_property
    def _is_numbered(self) -> bool:
        return list(self.values) == [str(number) for number in range(len(self.values))]

    @cached_property
    def _first_letters(self) -> set[str]:
        """Where a tag starts with a bracket, that bracket opens no list."""
        return {tag[:1] for tag in self.values} & set("[({")

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        return Vocabulary(self.values)
