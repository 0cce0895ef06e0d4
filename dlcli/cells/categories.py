"""Categories, under any of the spellings that spreadsheets, pandas and people give them."""

import datetime
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from typing import Any

from .words import LARGEST_EXACT_FLOAT, MAX_VALUE_LENGTH, MISSING, as_text, quoted, usual_width

UNSEEN = 0
TRUTHS = dict.fromkeys(["true", "yes", "y", "t", "on", "wahr", "vrai", "ja", "oui"], "1")
TRUTHS |= dict.fromkeys(["false", "no", "n", "f", "off", "falsch", "faux", "nein", "non"], "0")
_WHOLE = re.compile(r"(-?\d+)[.,]0{1,2}")  # 1.000 may be a thousand
_EXPONENT = re.compile(r"-?\d(\.\d+)?[eE]\+\d\d")
_NUMBER = re.compile(r"[-+]?(0|[1-9]\d*|(?=\.))(\.\d+|,\d\d?)?([eE][-+]\d\d?)?")
_LONG_CODE = re.compile(r"\d{12,}")  # from this length, spreadsheets show a code with an exponent


def without_fraction(word: str) -> str:
    """7 for 7.0, which is how pandas writes whole numbers once one is missing."""
    match = _WHOLE.fullmatch(word) if word.endswith("0") else None
    return match[1] if match else word


def is_listed(word: str, words: Sequence[str]) -> bool:
    return bool(words) and (word in words or without_fraction(word) in words)


def identity(word: str) -> str:
    """What the spellings of a value share that cannot tell two values apart."""
    return without_fraction(usual_width(word))


def value_of(word: str) -> str:
    """What also stays the same when a column passes through a type: 1.50 and 1.5, or a date with and without 00:00."""
    word = " ".join(identity(word).split())
    if not word or len(word) > MAX_VALUE_LENGTH:
        return word
    if _NUMBER.fullmatch(word):
        number = Decimal(word.replace(",", "."))
        if "e" in word.lower() and abs(number) >= LARGEST_EXACT_FLOAT:
            return word
        return str(int(number)) if number == int(number) else f"{float(number):.7g}"  # float32 keeps 7 digits
    with suppress(ValueError):
        if word[4:5] == word[7:8] == "-":
            return str(datetime.datetime.fromisoformat(word))
        if word[2:3] == ":":
            return str(datetime.time.fromisoformat(word))
    return word


def in_any_case(word: str) -> str:
    return value_of(word).casefold()


def meaning(word: str) -> str:
    """Yes, TRUE and 1.0 all mean 1."""
    word = in_any_case(word)
    return TRUTHS.get(word, word)


def without_zeros(word: str) -> str:
    """Spreadsheets and pandas turn 007 into 7."""
    word = in_any_case(word)
    return str(int(word)) if word.isdecimal() and len(word) < MAX_VALUE_LENGTH else word


class Vocabulary:
    """Finds a word's id, from 1: by its own spelling, or else by a looser one that fits just one value."""

    def __init__(self, values: Sequence[str]) -> None:
        self.values = values
        self.ids = {word: number for number, word in enumerate(values, 1)}

    def find(self, word: str) -> int:
        if word in self.ids or not word:
            return self.ids.get(word, UNSEEN)
        for key, ids in self._loose_lookups:
            if number := ids.get(key(word)):
                return number
        return UNSEEN

    def _keys(self) -> Iterator[Callable[[str], str]]:
        """Ways to compare two spellings, from the strictest to the loosest."""
        yield identity
        yield value_of
        words = [word for word in self.values if word]
        if all(meaning(word) in ("0", "1") for word in words) and len(set(map(meaning, words))) == 2:
            yield meaning
        elif all(word.isdecimal() for word in words):
            yield without_zeros
        else:
            yield in_any_case

    @cached_property
    def _loose_lookups(self) -> list[tuple[Callable[[str], str], dict[str, int]]]:
        lookups = []
        for key in self._keys():
            keys = list(map(key, self.values))
            counts = Counter(keys)
            lookups.append((key, {each: number for number, each in enumerate(keys, 1) if counts[each] == 1}))
        return lookups


@dataclass(frozen=True)
class CategoryReader:
    """Reads a category, and gives its id: its place among `values` from 1, or 0 if it is unseen."""

    values: Sequence[str] = ()  # '' stands for a missing value
    rename: Mapping[str, str] = field(default_factory=dict)
    keep: Sequence[str] = ()  # words such as NA that are values here
    missing: Sequence[str] = ()

    def __call__(self, cell: Any) -> int:
        word = self.word(cell)
        number = self._vocabulary.find(word)
        if number == UNSEEN and _EXPONENT.fullmatch(word) and self._has_long_codes:
            raise ValueError(
                f"{quoted(word)} is a code that has lost digits by being stored as a number. Keep the column as text."
            )
        return number

    def word(self, cell: Any) -> str:
        """The cell's spelling once renamed, or '' if it is missing."""
        word = as_text(cell)
        if is_listed(word, self.missing):
            return ""
        if self.rename:
            word = self.rename.get(word, self.rename.get(identity(word), word))
        if word in MISSING and word not in self.keep:
            return ""
        return without_fraction(word)

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        return Vocabulary(self.values)

    @cached_property
    def _has_long_codes(self) -> bool:
        return any(map(_LONG_CODE.fullmatch, self.values))
