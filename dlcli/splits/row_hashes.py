"""Hashes of what cells mean, so that a row is recognised in another file, order or format."""

import math
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dlcli.columns.hashing import digest, salted
from dlcli.data.table import ROWS_AT_ONCE, Array, Column, Table, subsample
from dlcli.errors import InputError
from dlcli.registry import COLUMN_TYPES

SAMPLE_ROWS = 2000  # to rank columns by


class RowHasher:
    """Hashes the cells of one table. A row's hash is the sum of its cells' hashes, each mixed with a salt."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self._whole_columns: dict[tuple[str, str], Array] = {}
        self._information: dict[tuple[str, str], float] = {}
        self._sample = table.select(subsample(np.ones(len(table), bool), SAMPLE_ROWS))

    def cells(self, name: str, kind: str, mask: Array | None = None) -> Array:
        """A uint64 for each row, or for those where `mask` is true."""
        if not COLUMN_TYPES[kind].is_free_form:  # those take longest to hash, so they are kept
            return _hash_pieces(self.table.column(name, mask), kind)
        if (name, kind) not in self._whole_columns:
            self._whole_columns[name, kind] = _hash_pieces(self.table.column(name), kind)
        cells = self._whole_columns[name, kind]
        return cells if mask is None else cells[mask]

    def information(self, name: str, kind: str) -> float:
        """How well the column tells rows apart, in bits: two rows agree on it with a chance of 2 ** -bits."""
        if (name, kind) not in self._information:
            if COLUMN_TYPES[kind].is_free_form:
                cells = self.cells(name, kind)
            else:
                cells = _hash_pieces(self._sample.column(name), kind)
            counts = np.unique(cells, return_counts=True)[1]
            equal_pairs = int(counts @ (counts - 1))
            all_pairs = len(cells) * (len(cells) - 1)
            self._information[name, kind] = -math.log2((equal_pairs + 1) / (all_pairs + 1))
        return self._information[name, kind]

    def ranked(self, kinds: dict[str, str]) -> list[str]:
        """The columns, those that best tell rows apart first."""
        return sorted(kinds, key=lambda name: -self.information(name, kinds[name]))


def combined(columns: Iterable[Array]) -> Array:
    """One hash for each row of one or more columns of hashes."""
    total = None
    for salt, cells in enumerate(columns):
        if total is None:
            total = np.zeros(len(cells), np.uint64)
        for start in range(0, len(cells), ROWS_AT_ONCE):
            total[start : start + ROWS_AT_ONCE] += salted(cells[start : start + ROWS_AT_ONCE], salt)
    assert total is not None
    return total


def _repeated_values(hashes: Array) -> Array:
    ordered = np.sort(hashes)
    return ordered[1:][ordered[1:] == ordered[:-1]]


def has_repeats(hashes: Array) -> bool:
    return len(_repeated_values(hashes)) > 0


def is_repeated(hashes: Array) -> Array:
    """Which values occur more than once."""
    repeated = np.unique(_repeated_values(hashes))
    return pc.is_in(pa.array(hashes), pa.array(repeated)).to_numpy(zero_copy_only=False)


def _hash_pieces(pieces: Iterable[Column], kind: str) -> Array:
    return np.concatenate([np.empty(0, np.uint64), *(_hash_column(column, kind) for column in pieces)])


def _hash_column(column: Column, kind: str) -> Array:
    try:
        return COLUMN_TYPES[kind].hash_cells(column)
    except (InputError, pa.ArrowException):  # the encoder reports a bad cell, if this column and row are used
        return np.array([digest(repr(cell).encode()) for cell in column.values.tolist()], np.uint64)
