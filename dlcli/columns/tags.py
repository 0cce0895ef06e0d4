"""Sets of tags, such as `red|round`."""

from collections import Counter
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field

from dlcli.cells.tags import TagsReader, listed_tags
from dlcli.columns import hashing
from dlcli.columns.base import EMPTY, UNSEEN, Fitting, FloatEncoder, Pieces
from dlcli.columns.category import in_order, merge_spellings
from dlcli.columns.sample import Sample, are_arrays, are_shared_parts
from dlcli.config.fields import Section
from dlcli.data.table import Array, Column, Origin

SEPARATORS = "|;,"
MAX_INPUT_TAGS = 1000


class TagsOptions(Section):
    """The options of a `tags` column."""

    separator: Annotated[str, Field(min_length=1)] | None = None


class Tags(FloatEncoder):
    """Any number of a list of values."""

    Options = TagsOptions
    holds_one_value = False
    lists_all_classes = True

    type: Literal["tags"] = "tags"
    separator: str = "|"
    values: list[str] = []

    @classmethod
    def recognises(cls, sample: Sample) -> bool:
        if sample.lists is not None and not are_arrays(sample.lists):
            return True
        return any(_separates_tags(mark, sample) for mark in SEPARATORS)

    @classmethod
    def recognises_target(cls, sample: Sample, as_input: str) -> bool:
        return as_input == "array" and _is_multi_hot(sample.first) and sample.first.values.ndim == 2

    @classmethod
    def hash_cells(cls, column: Column) -> Array:
        if column.is_array:
            return hashing.hash_arrays(column.values)
        cells, rows = column.distinct_cells()
        sets = column.read(TagsReader(_commonest_separator(column), missing=column.origin.missing).tags, cells, rows)
        return np.array([hashing.digest(repr(tags).encode()) for tags in sets], np.uint64)[rows]

    @classmethod
    def fit(cls, fitting: Fitting) -> Self:
        first = fitting.first
        separator = fitting.options(TagsOptions).separator or _commonest_separator(first)
        if _is_multi_hot(first):
            return cls(name=fitting.name, separator=separator, values=list(map(str, range(first.values.shape[1]))))
        counts = Counter[str]()
        total = empty = 0
        for column in fitting.pieces():
            cells, rows = column.distinct_cells()
            reader = TagsReader(separator, missing=column.origin.missing)
            for tags, count in zip(column.read(reader.tags, cells, rows), np.bincount(rows).tolist(), strict=True):
                counts.update(dict.fromkeys(tags, count))
                empty += 0 if tags else count
            total += len(column)
        counts = merge_spellings(counts)
        kept = dict(counts.most_common(None if fitting.is_target else MAX_INPUT_TAGS))
        rare = sum(count for tag, count in counts.items() if count == 1 or tag not in kept)
        gaps = {EMPTY: empty / total, UNSEEN: min(rare / total, 1)}
        return cls(name=fitting.name, separator=separator, values=in_order(list(kept)), usual_gaps=gaps)

    def reader(self, origin: Origin) -> TagsReader:
        return TagsReader(self.separator, self.values, origin.missing)

    def _hot(self, column: Column) -> Array:
        """(rows, 1 + values), with unseen tags in the first place."""
        cells, rows = column.distinct_cells()
        hot = np.zeros((len(cells), 1 + len(self.values)), np.float32)
        for index, ids in enumerate(column.read(self.reader(column.origin).ids, cells, rows)):
            hot[index, ids] = 1
        return hot[rows]

    def encode(self, column: Column) -> Array:
        return self._hot(column)[:, 1:]

    def refuse_unseen(self, column: Column) -> None:
        unseen = self._hot(column)[:, 0]
        if not unseen.any():
            return
        index = np.argmax(unseen)
        reader = self.reader(column.origin)
        cell = column.cells()[index]
        tag = reader.tags(cell)[reader.ids(cell).index(0)]
        raise column.error(index, f"the tag '{tag}' is not in the training data.")

    def gaps(self, column: Column, encoded: Array) -> dict[str, Array]:
        hot = self._hot(column)
        return {EMPTY: hot.sum(1) == 0, UNSEEN: hot[:, 0] > 0}

    def example(self, rows: int, rng: np.random.Generator) -> Any:
        return [self.separator.join(rng.choice([*self.values, "unseen"], index % 3)) for index in range(rows)]

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.values),)

    def why_useless(self, training: Pieces) -> str | None:
        return None if self.values else "constant"

    def describe(self) -> str:
        return f"tags, {len(self.values):,} values"


def _is_multi_hot(column: Column) -> bool:
    return column.is_array and bool(np.isin(column.values, (0, 1)).all())


def _separates_tags(mark: str, sample: Sample) -> bool:
    distinct = set(sample.words)
    varies = len({cell.count(mark) for cell in distinct}) > 1
    is_usual = sample.share(lambda cell: mark in cell) > 0.1
    return is_usual and varies and are_shared_parts([cell.split(mark) for cell in distinct])


def _commonest_separator(column: Column) -> str:
    texts = (cell for cell in column.distinct_cells()[0] if isinstance(cell, str))
    return max(SEPARATORS, key="".join(text for text in texts if listed_tags(text) is None).count)
