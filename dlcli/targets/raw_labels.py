"""A target's cells before the target is fitted: enough to split the rows by, and to notice missing labels."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pyarrow as pa

from dlcli.columns.base import Encoder
from dlcli.data.table import Array, Column, Table, to_mask


@dataclass(frozen=True)
class RawLabels:
    """Reads the cells of one target. The kinds that know more about their cells have a subclass."""

    strata_are: ClassVar[str | None] = None  # 'classes' or 'values', if the splits can be stratified by this target

    name: str

    @property
    def encoder(self) -> Encoder | None:
        """The target's encoder, if it has been fitted already."""
        return None

    def is_labelled(self, column: Column) -> Array:
        """Which rows have a value."""
        if column.is_array:
            return np.asarray(~np.isnan(column.values).reshape(len(column), -1).any(1))
        cells = column.texts() if pa.types.is_string(column.values.type) else column.values
        return to_mask(cells.is_valid())

    def strata(self, table: Table, labelled: Array) -> Array:
        """A small whole number for each row. Each split gets its share of each."""
        return np.zeros(len(table), np.uint8)

    def outcomes(self, pieces: list[Column]) -> Array | None:
        """The labels as numbers to correlate with other columns, in the shape (rows, width)."""
        return None

    def placeholders(self, column: Column) -> set[str] | None:
        """The column's different cells, less the empty ones, if none of them is a label."""
        is_empty = not column.is_array and column.values.null_count == len(column)
        return set() if is_empty else None

    def could_all_be(self, placeholder: str, rows: int) -> bool:
        """Whether so many real labels could all be this one, as in a few rows of a target that is mostly 0."""
        return False
