"""Categories, and the classes of a target."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

from dlcli.cells.categories import TRUTHS, CategoryReader, identity, is_listed, meaning
from dlcli.columns.base import EMPTY, UNSEEN, Encoder, Fitting
from dlcli.data.table import Array, Column, Origin
from dlcli.errors import InputError

ONE_HOT_LIMIT = 50
MAX_ONE_HOT = 10_000
_PLAINLY_BOOLEAN = {"", "true", "false", "yes", "no", "1", "0"}  # F and N may well be two different things


def in_order(words: list[str]) -> list[str]:
    """Numbers by value, then the rest by letter, whatever order the rows came in."""
    keys = {word: TRUTHS.get(word.casefold()) or identity(word) for word in words}
    numeric = {word: float(key) for word, key in keys.items() if re.fullmatch(r"-?\d{1,15}(\.\d+)?", key)}
    is_truth = set(keys.values()) <= {"", "0", "1"}
    numeric = {word: value for word, value in numeric.items() if is_truth or word.casefold() not in TRUTHS}
    return sorted(
        words, key=lambda word: (word != "", word not in numeric, numeric.get(word, 0), word.casefold(), word)
    )


def merge_spellings(counts: Counter[str], key: Callable[[str], str] = identity) -> Counter[str]:
    """Each value under its commonest spelling."""
    commonest = {key(word): word for word, _ in sorted(counts.items(), key=lambda item: item[::-1])}
    if len(commonest) == len(counts):
        return counts
    merged = Counter[str]()
    for word, count in counts.items():
        merged[commonest[key(word)]] += count
    return merged


def unseen_share(counts: Counter[str], fewest: int) -> float:
    """The share of new values that will be unseen, if a value is kept from `fewest` rows on (Good-Turing)."""
    return sum(count for word, count in counts.items() if word and count <= fewest) / max(counts.total(), 1)


def count_words(fitting: Fitting) -> Counter[str]:
    counts = Counter[str]()
    for column in fitting.pieces():
        words, rows = column.distinct()
        for word, count in zip(words, np.bincount(rows).tolist(), strict=True):
            counts["" if is_listed(word, column.origin.missing) else word] += count
    return counts


class Category(Encoder):
    """One of a list of values."""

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
        reader = CategoryReader(rename=fitted.rename, keep=keep)
        counts = Counter[str]()
        for word, count in raw.items():
            counts[unicodedata.normalize("NFC", reader.word(word))] += count
        is_boolean = {word.casefold() for word in counts} <= _PLAINLY_BOOLEAN
        counts = merge_spellings(counts, meaning if is_boolean else identity)
        fitted.usual_gaps = {EMPTY: counts[""] / max(counts.total(), 1), UNSEEN: unseen_share(counts, 1)}
        fitted.encoding = options.encode or ("one_hot" if len(counts) <= ONE_HOT_LIMIT else "embedding")
        if fitting.is_target:
            counts.pop("", None)
        elif fitted.encoding == "embedding" and len(counts) > ONE_HOT_LIMIT:
            # Values seen once share id 0 with the unseen ones, so that its embedding is trained.
            fitted.usual_gaps[UNSEEN] = unseen_share(counts, 2)
            counts = Counter({word: count for word, count in counts.items() if count > 1})
        elif fitted.encoding == "one_hot" and len(counts) > MAX_ONE_HOT:
            raise InputError(
                f"The column '{fitting.name}' has {len(counts):,} values, past the {MAX_ONE_HOT:,} of one_hot. Use"
                " encode: embedding."
            )
        fitted.values = in_order(list(counts))
        return fitted

    def reader(self, origin: Origin | None = None) -> CategoryReader:
        missing = origin.missing if origin else ()
        if missing not in self._readers:
            self._readers[missing] = CategoryReader(self.values, self.rename, self.keep, missing)
        return self._readers[missing]

    @cached_property
    def _readers(self) -> dict[tuple[str, ...], CategoryReader]:
        """A reader indexes all the values, so it is kept."""
        return {}

    def id_of(self, word: str) -> int:
        return self.reader()(word)

    def encode(self, column: Column) -> Array:
        words, rows = column.distinct()
        return np.array(column.read(self.reader(column.origin), words, rows), np.int32)[rows]

    def is_filled(self, column: Column) -> Array:
        words, rows = column.distinct()
        return np.array(list(map(self.reader(column.origin).word, words)), object)[rows] != ""

    def gaps(self, column: Column, encoded: Array) -> dict[str, Array]:
        if encoded.all() and "" not in self.values[:1]:
            return {}
        filled = self.is_filled(column)
        return {EMPTY: ~filled, UNSEEN: filled & (encoded.ravel() == 0)}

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
