"""The different values of a long array that has few. Hashing takes a fraction of the time and memory of sorting."""

import numpy as np
import pyarrow as pa

from dlcli.data.table import Array


def coded(values: Array) -> tuple[Array, Array]:
    """Each value's index among the different ones, and those, in the order in which they first appear."""
    encoded = pa.array(values).dictionary_encode()
    return encoded.indices.to_numpy(), encoded.dictionary.to_numpy()


def ranked(values: Array) -> tuple[Array, Array]:
    """The same, with the different values in ascending order."""
    codes, distinct = coded(values)
    ascending, ranks = np.unique(distinct, return_inverse=True)
    return ranks.astype(np.int32)[codes], ascending
