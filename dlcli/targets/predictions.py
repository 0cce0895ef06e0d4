"""Predictions as columns in the user's own words and units."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa

from dlcli.data.table import Array, Values


@dataclass(frozen=True)
class Predictions:
    """Some rows. Each column is an Arrow array or a NumPy array; the first is the id."""

    columns: dict[str, Values] = field(default_factory=dict)
    whole: dict[str, Array] = field(default_factory=dict)  # pictures and reconstructions, which no table should hold
    booleans: frozenset[str] = frozenset()  # the columns whose words are true and false
    rows: Array | range | None = None  # which of the data's rows these are, if each is one

    def joined(self, other: "Predictions") -> Self:
        """With the columns of other predictions for the same rows."""
        columns = self.columns | other.columns
        return replace(self, columns=columns, whole=self.whole | other.whole, booleans=self.booleans | other.booleans)

    def pictures(self) -> dict[str, Array]:
        """Predicted masks and images. A reconstruction is told by its error, unless it was asked for."""
        return {
            name: values
            for name, values in self.whole.items()
            if name in self.columns or f"{name}_error" not in self.columns
        }

    def typed(self) -> dict[str, Values]:
        """The columns, for the formats that have booleans."""
        return {
            name: values.cast(pa.bool_()) if name in self.booleans else values for name, values in self.columns.items()
        }

    def records(self, with_pictures: bool = False) -> list[dict[str, object]]:
        columns = self.typed() | self.pictures() if with_pictures else self.typed()
        lists = {name: _python_values(values) for name, values in columns.items()}
        return [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]


def _python_values(values: Values) -> list[Any]:
    if not isinstance(values, np.ndarray):
        return values.to_pylist()
    if values.dtype == np.float32:
        return values.astype(str).astype(float).tolist()  # 0.1, not 0.10000000149
    return values.tolist()
