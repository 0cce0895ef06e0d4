"""The different values of a long array that has few. Hashing takes a fraction of the time and memory of sorting."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from dlcli.data.table import Array, Table


def coded(values: Array) -> tuple[Array, Array]:
    """Each value's index among the different ones, and those, in the order in which they first appear."""
    encoded = pa.array(values).dictionary_encode()
    return encoded.indices.to_numpy(), encoded.dictionary.to_numpy()


def ranked(values: Array) -> tuple[Array, Array]:
    """The same, with the different values in ascending order."""
    codes, distinct = coded(values)
    ascending, ranks = np.unique(distinct, return_inverse=True)
    return ranks.astype(np.int32)[codes], ascending


def cell_codes(table: Table, names: Sequence[str]) -> Array:
    """A number for each different row of these columns' cells as they are written, in as few bytes as will do."""
    known: dict[tuple[str, ...], int] = {}
    pieces = []
    for chunk in table.chunks:
        words, places = zip(*(chunk[name].distinct() for name in names), strict=True)
        own = places[0]
        for others in places[1:]:
            own, _ = coded(own * np.int64(others.max() + 1) + others)
        examples = np.zeros(own.max() + 1, np.int64)  # a row of each
        examples[own] = np.arange(len(own))
        cells = [[each[place] for place in rows[examples]] for each, rows in zip(words, places, strict=True)]
        codes = [known.setdefault(key, len(known)) for key in zip(*cells, strict=True)]
        pieces.append(np.array(codes, np.min_scalar_type(len(known)))[own])
    return np.concatenate(pieces)
