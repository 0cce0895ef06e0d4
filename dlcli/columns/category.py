"""Categories, and the classes of a target."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field

from dlcli.cells.categories import TRUTHS, CategoryReader, identity, is_listed, meaning
from dlcli.cells.categories import UNSEEN as UNSEEN_ID
from dlcli.cells.words import MISSING
from dlcli.columns.base import EMPTY, UNSEEN, Encoder, Fitting, Pieces, Settings
from dlcli.columns.identifiers import are_row_names
from dlcli.columns.options import Encode
from dlcli.columns.sample import Sample
from dlcli.config.columns import ColumnConfig
from dlcli.config.fields import Name, Names, Section
from dlcli.data.table import Array, Column, Origin
from dlcli.errors import InputError

ONE_HOT_LIMIT = 50
MAX_ONE_HOT = 10_000
_TRUTH_WORDS = ("true", "false", "yes", "no", "1", "0")  # F and N may well be two different things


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


class CategoryOptions(Section):
    """The options of a `category` column."""

    encode: Encode = None
    rename: dict[str, Name] | None = Field(default=None, description="Other spellings of a value, mapped to the value")
    keep: Names | None = Field(default=None, description="Words such as NA that are values here, not missing")


class Category(Encoder):
    """One of a list of values."""

    Options = CategoryOptions
    is_label = True
    lists_all_classes = True
    reconstruction_options = {"encode": "one_hot"}

    type: Literal["category"] = "category"
    encoding: str = "one_hot"
    values: list[str] = []  # id - 1; '' stands for a missing value
    rename: dict[str, str] = {}
    keep: list[str] = []

    @classmethod
    def recognises(cls, sample: Sample) -> bool:
        return True  # whatever no other type has

    @classmethod
    def recognises_target(cls, sample: Sample, as_input: str) -> bool:
        is_class_folder = sample.first.origin.is_folder and sample.first.name == "label"
        return is_class_folder or as_input == "text"

    @classmethod
    def is_row_id(cls, sample: Sample, header: list[str], sorted_by: str | None) -> bool:
        return are_row_names(sample, header)

    @classmethod
    def options_for_backbone(cls, preset: str) -> Settings:
        return {"type": "text", "tokenizer": preset}

    @classmethod
    def options_for_embedding(cls, stated: ColumnConfig) -> Settings:
        return {"encode": "ids"}

    @classmethod
    def fit(cls, fitting: Fitting) -> Self:
        options = fitting.options(CategoryOptions)
        as_written = count_words(fitting)
        rename = options.rename or {}
        keep = list(dict.fromkeys([*(options.keep or []), *_country_codes(as_written)]))
        counts = _count_values(as_written, CategoryReader(rename=rename, keep=keep))
        gaps = {EMPTY: counts[""] / max(counts.total(), 1), UNSEEN: unseen_share(counts, 1)}
        encoding = options.encode or ("one_hot" if len(counts) <= ONE_HOT_LIMIT else "embedding")
        if fitting.is_target:
            encoding = options.encode or "ids"
            counts.pop("", None)
        elif encoding == "embedding" and len(counts) > ONE_HOT_LIMIT:
            # Values seen once share id 0 with the unseen ones, so that its embedding is trained.
            gaps[UNSEEN] = unseen_share(counts, 2)
            counts = Counter({word: count for word, count in counts.items() if count > 1})
        elif encoding == "one_hot" and len(counts) > MAX_ONE_HOT:
            raise InputError(
                f"The column '{fitting.name}' has {len(counts):,} values, past the {MAX_ONE_HOT:,} of one_hot. Use"
                " encode: embedding."
            )
        values = in_order(list(counts))
        return cls(name=fitting.name, encoding=encoding, values=values, rename=rename, keep=keep, usual_gaps=gaps)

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
    def shape(self) -> tuple[int, ...]:
        return ()

    @property
    def is_packed(self) -> bool:
        return self.encoding != "ids"

    @property
    def id_count(self) -> int:
        return len(self.values) + 1

    @property
    def is_embedded(self) -> bool:
        return self.encoding == "embedding"

    def why_useless(self, training: Pieces) -> str | None:
        if self.encoding == "one_hot":
            return "constant" if len(self.values) <= 1 else None
        if self.values:
            return None
        return "an id" if self.is_embedded else "constant"

    def settings(self) -> Settings:
        spellings = {"rename": self.rename, "keep": self.keep}
        return {"type": self.type, "encode": self.encoding} | {key: each for key, each in spellings.items() if each}

    def describe(self) -> str:
        return f"category, {len(self.values):,} values, {self.encoding}"

    def request_schema(self) -> dict[str, object]:
        return {
            "type": ["string", "number", "boolean", "null"],
            "description": "Unseen values are accepted",
            "examples": [word for word in self.values[:20] if word],
        }

    def lookup(self, origin: Origin) -> dict[str, int]:
        """The values, and their usual other spellings. Anything else is unseen."""
        words = [form for word in self.values for form in (word, word.lower(), word.upper(), word.title(), f"{word}.0")]
        words += self.rename
        words += [form for word in _TRUTH_WORDS for form in (word, word.upper(), word.title())]
        words += [*MISSING, *origin.missing]
        ids = {word: _id_or_unseen(self.reader(origin), word) for word in words}
        return {word: number for word, number in ids.items() if number != UNSEEN_ID}


def _country_codes(counts: Counter[str]) -> list[str]:
    """Among codes of two capitals, NA is Namibia or North America."""
    is_among_codes = "NA" in counts and any(re.fullmatch("[A-Z]{2}", word) for word in counts if word != "NA")
    return ["NA"] if is_among_codes else []


def _count_values(as_written: Counter[str], reader: CategoryReader) -> Counter[str]:
    counts = Counter[str]()
    for word, count in as_written.items():
        counts[unicodedata.normalize("NFC", reader.word(word))] += count
    is_boolean = {word.casefold() for word in counts} <= {"", *_TRUTH_WORDS}
    return merge_spellings(counts, meaning if is_boolean else identity)


def _id_or_unseen(reader: CategoryReader, word: str) -> int:
    try:
        return reader(word)
    except ValueError:
        return UNSEEN_ID
