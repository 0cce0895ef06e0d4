"""Predictions as columns in the user's own words and units."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from dlcli.data.table import Array, Values


@dataclass
class Predictions:
    """Some rows. Each column is an Arrow array or a NumPy array; the first is the id."""

    columns: dict[str, Values] = field(default_factory=dict)
    whole: dict[str, Array] = field(default_factory=dict)  # pictures and reconstructions, which no table should hold
    truths: set[str] = field(default_factory=set)  # the columns whose words are true and false
    rows: Array | range | None = None  # which of the data's rows these are, unless they are a forecast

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
            name: values.cast(pa.bool_()) if name in self.truths else values for name, values in self.columns.items()
        }

    def records(self, with_pictures: bool = False) -> list[dict[str, Any]]:
        lists = {
            name: _python(values)
            for name, values in (self.typed() | (self.pictures() if with_pictures else {})).items()
        }
        return [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]


def _python(values: Values) -> list[Any]:
    if not isinstance(values, np.ndarray):
        return values.to_pylist()
    return (
        values.astype(str).astype(float) if values.dtype == np.float32 else values
    ).tolist()  # 0.1, not 0.10000000149
