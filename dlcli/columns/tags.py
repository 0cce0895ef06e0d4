"""Sets of tags, such as `red|round`."""

from collections import Counter
from typing import Any, Literal, Self

import numpy as np

from dlcli.cells.tags import TagsReader, listed_tags
from dlcli.columns.base import EMPTY, UNSEEN, Fitting, FloatEncoder
from dlcli.columns.category import in_order, merge_spellings
from dlcli.data.table import Array, Column, Origin

SEPARATORS = "|;,"
MAX_INPUT_TAGS = 1000


class Tags(FloatEncoder):
    """Any number of a list of values."""

    options = ("separator", "threshold")

    type: Literal["tags"] = "tags"
    separator: str = "|"
    values: list[str] = []

    @classmethod
    def fit(cls, fitting: Fitting) -> Self:
        first = next(iter(fitting.pieces()))
        separator = fitting.options.separator or commonest_separator(first)
        if first.is_array and np.isin(first.values, (0, 1)).all():  # already multi-hot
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
        if (unseen := self._hot(column)[:, 0]).any():
            index, reader = np.argmax(unseen), self.reader(column.origin)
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

    @property
    def is_constant(self) -> bool:
        return not self.values

    def describe(self) -> str:
        return f"tags, {len(self.values):,} values"


def commonest_separator(column: Column) -> str:
    texts = (cell for cell in column.distinct_cells()[0] if isinstance(cell, str))
    return max(SEPARATORS, key="".join(text for text in texts if listed_tags(text) is None).count)
