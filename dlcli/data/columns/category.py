"""Categories, and the classes of a target."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

from dlcli.data.columns.base import Encoder, Fitting
from dlcli.data.table import MISSING, Array, Column
from dlcli.errors import InputError

ONE_HOT_LIMIT = 50
MAX_ONE_HOT = 10_000
_TRUTH = dict.fromkeys(["true", "yes", "y", "t", "on", "wahr", "vrai", "ja", "oui"], "1")
_TRUTH |= dict.fromkeys(["false", "no", "n", "f", "off", "falsch", "faux", "nein", "non"], "0")
_PLAINLY_BOOLEAN = {"", "true", "false", "yes", "no", "1", "0"}  # F and N may well be two different things


def meaning(word: str) -> str:
    """What the spellings of one value share: Yes, TRUE and 1.0 all mean 1."""
    word = " ".join(unicodedata.normalize("NFC", word).casefold().split())
    return _TRUTH.get(word) or _plain(word)


def _plain(word: str) -> str:
    return re.sub(r"^(-?\d+)[.,]0{1,2}$", r"\1", word) if word.endswith("0") else word


def _without_padding(word: str) -> str:
    return word.lstrip("0") or word[:1]


def in_order(words: list[str]) -> list[str]:
    """Numbers by value, then the rest by letter, whatever order the rows came in."""
    keys = {word: meaning(word) for word in words}
    numeric = {word: float(key) for word, key in keys.items() if re.fullmatch(r"-?\d{1,15}(\.\d+)?", key)}
    is_truth = set(keys.values()) <= {"", "0", "1"}
    numeric = {word: value for word, value in numeric.items() if is_truth or word.casefold() not in _TRUTH}
    return sorted(
        words, key=lambda word: (word != "", word not in numeric, numeric.get(word, 0), word.casefold(), word)
    )


def count_words(fitting: Fitting) -> Counter[str]:
    counts = Counter[str]()
    for column in fitting.pieces():
        words, rows = column.distinct()
        for word, count in zip(words, np.bincount(rows).tolist(), strict=True):
            counts["" if word in column.origin.missing else word] += count
    return counts


class Category(Encoder):
    options = ("encode", "positive", "threshold", "rename", "keep")

    type: Literal["category"] = "category"
    encoding: str = "one_hot"
    values: list[str] = []  # id - 1; '' stands for a missing value
    rename: dict[str, str] = {}
    keep: list[str] = []

    @classmethod
    def fit(cls, fitting: Fitting) -> Self:
        options, raw = fitting.options, count_words(fitting)
        among_codes = "NA" in raw and any(re.fullmatch("[A-Z]{2}", word) for word in raw if word != "NA")
        keep = list(dict.fromkeys([*(options.keep or []), *(["NA"] if among_codes else [])]))
        fitted = cls(name=fitting.name, rename=options.rename or {}, keep=keep)
        counts = Counter[str]()
        for word, count in raw.items():
            counts[fitted.tidy(word)] += count
        if {word.casefold() for word in counts} <= _PLAINLY_BOOLEAN:  # each truth value takes its commonest spelling
            spelling = {meaning(word): word for word, _ in sorted(counts.items(), key=lambda item: item[::-1])}
            counts = Counter({word: counts[word] for word in spelling.values()})
        fitted.encoding = options.encode or ("one_hot" if len(counts) <= ONE_HOT_LIMIT else "embedding")
        if fitting.is_target:
            counts.pop("", None)
        elif fitted.encoding == "embedding" and len(counts) > ONE_HOT_LIMIT:
            # Values seen once share id 0 with the unseen ones, so that its embedding is trained.
            counts = Counter({word: count for word, count in counts.items() if count > 1})
        elif fitted.encoding == "one_hot" and len(counts) > MAX_ONE_HOT:
            raise InputError(
                f"The column '{fitting.name}' has {len(counts):,} values, past the {MAX_ONE_HOT:,} of one_hot. Use"
                " encode: embedding."
            )
        fitted.values = in_order(list(counts))
        return fitted

    def tidy(self, word: str) -> str:
        word = self.rename.get(word, word)
        if word in MISSING and word not in self.keep:
            return ""
        return _plain(word) if word.isascii() else unicodedata.normalize("NFC", word)

    @cached_property
    def ids(self) -> dict[str, int]:
        return {word: index for index, word in enumerate(self.values, 1)}

    @cached_property
    def _loosely(self) -> tuple[Callable[[str], str], dict[str, int]]:
        """What other spellings of a value share with it, and the id for each where just one value could be meant."""
        key: Callable[[str], str] = str.casefold
        if {meaning(word) for word in self.values} - {""} == {"0", "1"}:
            key = meaning
        elif all(word.isdigit() or not word for word in self.values):
            key = _without_padding  # spreadsheets and pandas turn 007 into 7
        counts = Counter(map(key, self.values))
        return key, {key(word): index for word, index in self.ids.items() if counts[key(word)] == 1}

    def id_of(self, word: str) -> int:
        word, (key, loose) = self.tidy(word), self._loosely
        return self.ids.get(word) or loose.get(key(word), 0)

    def encode(self, column: Column) -> Array:
        words, rows = column.distinct()
        ids, missing = self.ids, column.origin.missing
        found = [self.id_of("") if word in missing else ids.get(word) or self.id_of(word) for word in words]
        return np.array(found, np.int32)[rows]

    def example(self, rows: int, rng: np.random.Generator) -> Any:
        words = [*self.values, "", "never seen before"]
        return [words[-1 - index % 2] if index % 7 > 4 else words[rng.integers(len(words))] for index in range(rows)]

    @property
    def is_constant(self) -> bool:
        return len(self.values) <= (self.encoding == "one_hot")

    def settings(self) -> dict[str, Any]:
        return {"type": self.type, "encode": self.encoding} | {
            key: value for key in ("rename", "keep") if (value := getattr(self, key))
        }

    def describe(self) -> str:
        return f"category, {len(self.values):,} values, {self.encoding}"
