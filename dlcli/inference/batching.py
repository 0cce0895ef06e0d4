"""Feeds a model its rows in batches."""

from collections.abc import Callable, Mapping

import numpy as np

from dlcli.data.table import Array
from dlcli.encoding.padding import NOTHING_CUT, Padding
from dlcli.out_of_memory import ShrinkingBatches

Arrays = Mapping[str, Array]
Forward = Callable[[Arrays], dict[str, Array]]
MOST_CUT_ROWS = 128  # in a batch of texts: the fewer, the more alike their lengths


def in_batches(forward: Forward, size: int, padding: Padding = NOTHING_CUT) -> Forward:
    """Of at most `size` rows, and fewer where so many do not fit in memory. Texts go with others of their length."""
    batches = ShrinkingBatches(min(size, MOST_CUT_ROWS) if padding.sequences else size)

    def run(arrays: Arrays) -> dict[str, Array]:
        order = padding.shortest_first(arrays)

        def run_batch(rows: slice) -> dict[str, Array]:
            chosen = rows if order is None else order[rows]
            return forward(padding.cut({key: array[chosen] for key, array in arrays.items()}))

        outputs = _joined(batches.map(run_batch, len(next(iter(arrays.values())))))
        if order is None:
            return outputs
        as_given = np.argsort(order)
        return {key: array[as_given] for key, array in outputs.items()}

    return run


def _joined(parts: list[dict[str, Array]]) -> dict[str, Array]:
    if len(parts) == 1:
        return parts[0]
    return {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}
