"""Sets of tags, such as `red|round`."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, Literal, Self

import numpy as np
import pyarrow as pa

from dlcli.data.columns.base import Fitting, FloatEncoder
from dlcli.data.columns.category import in_order
from dlcli.data.table import Array, Column

SEPARATORS = "|;,"
MAX_INPUT_TAGS = 1000


def tag_sets(column: Column, separator: str) -> Iterator[set[str]]:
    if column.is_array:  # already multi-hot
        return ({str(index) for index in np.flatnonzero(row)} for row in column.values)
    if pa.types.is_nested(column.values.type):
        return ({str(tag).strip() for tag in tags or ()} for tags in column.values.to_pylist())
    return ({tag.strip() for tag in (cell or "").split(separator)} - {""} for cell in column.texts().to_pylist())


class Tags(FloatEncoder):
    options = ("separator", "threshold")

    type: Literal["tags"] = "tags"
    separator: str = "|"
    values: list[str] = []

    @classmethod
    def fit(cls, fitting: Fitting) -> Self:
        first = next(iter(fitting.pieces()))
        is_text = not first.is_array and not pa.types.is_nested(first.values.type)
        cells = "".join(first.distinct()[0]) if is_text else ""
        separator = fitting.options.separator or max(SEPARATORS, key=cells.count)
        counts = Counter(
            tag for column in fitting.pieces() for tags in tag_sets(column, separator) for tag in sorted(tags)
        )
        kept = [tag for tag, _ in counts.most_common(None if fitting.is_target else MAX_INPUT_TAGS)]
        if first.is_array:
            kept = [str(index) for index in range(first.values.shape[1])]
        return cls(name=fitting.name, separator=separator, values=in_order(kept))

    def encode(self, column: Column) -> Array:
        places = {tag: index for index, tag in enumerate(self.values)}
        hot = np.zeros((len(column), len(places)), np.float32)
        for row, tags in enumerate(tag_sets(column, self.separator)):
            hot[row, [places[tag] for tag in tags if tag in places]] = 1
        return hot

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
