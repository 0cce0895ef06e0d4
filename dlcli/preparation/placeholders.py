"""Notices rows that were published without their labels, such as a competition's test file."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dlcli.cells.categories import meaning
from dlcli.columns.base import Fitting
from dlcli.columns.category import Category
from dlcli.columns.infer import MAX_INTEGER_CLASSES, finite_numbers, infer_type
from dlcli.columns.number import Number
from dlcli.config import schema
from dlcli.config.schema import Config
from dlcli.data.numbers import parse_numbers
from dlcli.data.table import SPLITS, Array, Chunk, Column, Table, subsample
from dlcli.errors import InputError, listing
from dlcli.events import log
from dlcli.preparation.hints import implied_target_type, measured_target_type
from dlcli.splits.splitter import TEST, TRAIN, VALIDATION, given_splits
from dlcli.targets.base import Target

_NUMBERS = (0, -1, -9, -99, -999, -9999)
_WORDS = re.compile(
    r"0|-1|-9+|[-?._*]+|x+|none|unk(nown)?|unlabell?ed|no[ _]?label|hidden|missing|tbd|test(ing)?|dummy|placeholder"
)
TRAINING_ROWS = 200_000  # to learn the labels from
TOO_UNLIKELY = 1e-6  # for real labels to be all the same
CHANCE_OUT_OF_RANGE = 1e-3  # of one label that lies outside the training range


@dataclass(frozen=True)
class KnownLabels:
    """What training knows of one target: its classes, or the spread of its numbers."""

    name: str
    classes: Category | None = None
    numbers: Number | None = None

    @classmethod
    def of(cls, target: Target) -> "KnownLabels":
        encoder = target.encoder
        if isinstance(encoder, Category):
            return cls(target.name, classes=encoder)
        return cls(target.name, numbers=encoder if isinstance(encoder, Number) else None)

    def placeholders(self, column: Column) -> set[str] | None:
        """The column's different cells, less the empty ones, if none of them is a label."""
        if self.classes:
            words = set(filter(self.classes.reader(column.origin).word, column.distinct()[0]))
            if any(self.classes.id_of(word) or not _WORDS.fullmatch(meaning(word)) for word in words):
                return None
            return {meaning(word) for word in words}
        if self.numbers:
            values, bad = parse_numbers(column)
            values = values[~np.isnan(values)]
            if bad.any() or not np.isin(values, _NUMBERS).all():
                return None
            return {str(int(value)) for value in np.unique(values)}
        return set() if not column.is_array and column.values.null_count == len(column) else None

    def could_all_be(self, word: str, rows: int) -> bool:
        """Whether real labels could all be this one, as in a few rows of a target that is mostly 0."""
        if not self.numbers:
            return False
        value = float(word)
        if not self.numbers.low <= value <= self.numbers.high:
            chance = CHANCE_OUT_OF_RANGE
        elif value in (self.numbers.low, self.numbers.median):
            variance = self.numbers.spread**2
            chance = variance / (variance + (self.numbers.shift - value) ** 2)  # Cantelli's bound
        else:
            chance = 0.5  # more would make it the median
        return chance**rows > TOO_UNLIKELY


def why_unlabelled(known: KnownLabels, chunks: Iterable[Chunk]) -> str | None:
    """How these rows lack the target, if they do. Reads no further than the first label."""
    words: set[str] = set()
    names: list[str] = []
    rows = 0
    for chunk in chunks:
        if known.name not in chunk.columns:
            names = list(chunk.columns)
            continue
        placeholders = known.placeholders(chunk[known.name])
        if placeholders is None or len(words | placeholders) > 1:
            return None
        words |= placeholders
        rows += len(chunk)
    if not rows:
        return f"there is no column '{known.name}', only {listing(names)}"
    if not words:
        return f"'{known.name}' is empty in every row"
    word = words.pop()
    return None if known.could_all_be(word, rows) else f"'{known.name}' is {word} in every row"


def no_labels(label: str, why: str, what: str = "This file") -> str:
    return f"{label}: {what} has no labels: {why}. To get predictions for it, use `dlcli predict --data`."


def set_aside_unlabelled(config: Config, table: Table, targets: list[str]) -> Table:
    """Refuses a stated validation or test file without labels. Such a split of the source's own loses its labels."""
    split = config.require_data().split
    given = given_splits(table, split.column)
    training = subsample(given == TRAIN, TRAINING_ROWS)
    for code in (VALIDATION, TEST):
        name = SPLITS[code]
        held = given == code
        if not held.any() or not training.any():
            continue
        for target in targets:
            known = _known_labels(config, table, target, training)
            chunks = (chunk.where(held[span]) for span, chunk in table.spans() if held[span].any())
            if not (why := why_unlabelled(known, chunks)):
                continue
            label = next(chunk.origin.label for span, chunk in table.spans() if held[span].any())
            if isinstance(getattr(split, name), str):
                raise config.error(("data", "split", name), f"{no_labels(label, why)} To train, remove this key.")
            log.warning(no_labels(label, why, f"This file's {name} split"))
            table = Table([_blanked(chunk, target, held[span]) for span, chunk in table.spans()])
    return table


def _known_labels(config: Config, table: Table, name: str, training: Array) -> KnownLabels:
    options = config.require_data().columns.get(name) or schema.Column()
    pieces = list(table.column(name, training))
    kind = options.type or infer_type(pieces)
    if kind == "number":
        values = finite_numbers(pieces)
        distinct = len(np.unique(values))
        implied = implied_target_type(config, name, distinct) or measured_target_type(config, name, distinct)
        is_quantity = "number" in (options.type, implied) or (values % 1).any() or distinct > MAX_INTEGER_CLASSES
        if distinct and is_quantity:
            numbers = Number(name=name, low=values.min(), high=values.max(), median=np.median(values))
            numbers.shift = values.mean()
            numbers.spread = values.std() or 1
            return KnownLabels(name, numbers=numbers)
    if kind in ("number", "category"):
        stated = options.model_copy(update={"encode": "ids"})
        return KnownLabels(name, classes=Category.fit(Fitting(name, stated, lambda: pieces, is_target=True)))
    return KnownLabels(name)


def _blanked(chunk: Chunk, name: str, rows: Array) -> Chunk:
    if not rows.any():
        return chunk
    cells = pa.nulls(len(chunk), pa.string()) if rows.all() else pc.if_else(rows, None, chunk.columns[name])
    return replace(chunk, columns=chunk.columns | {name: cells})


def require_labels(targets: list[Target], chunks: Iterator[Chunk]) -> Iterator[Chunk]:
    """The same chunks, once they are known to hold labels to score against."""
    read: list[Chunk] = []

    def from_the_start() -> Iterator[Chunk]:
        yield from list(read)
        for chunk in chunks:
            read.append(chunk)
            yield chunk

    for target in targets:
        if not target.source and (why := why_unlabelled(KnownLabels.of(target), from_the_start())):
            raise InputError(no_labels(read[0].origin.label, why))
    while read:
        yield read.pop(0)
    yield from chunks
