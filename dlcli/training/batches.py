"""Gathers rows into batches and blocks with NumPy, one block ahead of the device."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from dlcli.data.table import Array
from dlcli.encoding.dataset import Dataset
from dlcli.training.engine import Batch


class Block(NamedTuple):
    batch: Batch  # (steps, rows, ...), padded to a fixed number of steps; or (rows, ...) if short
    steps: int
    rows: int
    is_short: bool

    def truth(self, key: str) -> Array:
        return self._unpadded(self.batch["y"][key])

    @property
    def weights(self) -> Array | None:
        return self._unpadded(self.batch["w"]["rows"]) if self.batch["w"] else None

    def _unpadded(self, array: Array) -> Array:
        return array if self.is_short else array.reshape(-1, *array.shape[2:])[: self.rows]


@dataclass
class BatchLoader:
    dataset: Dataset
    keys: list[str]  # the arrays that the model reads
    ready: dict[str, Array] = field(default_factory=dict)  # the results of frozen backbones

    def batch(self, rows: Array) -> Batch:
        dataset = self.dataset
        inputs = dataset.inputs(rows, [key for key in self.keys if key not in self.ready])
        return {
            "x": inputs | {key: array.take(rows, axis=0) for key, array in self.ready.items()},
            "y": {target.key: dataset.truth(target, rows) for target in dataset.encoding.targets},
            "w": {} if dataset.weights is None else {"rows": dataset.weights[rows].astype(np.float32)},
        }

    def order(self, seed: int, epoch: int) -> Array:
        return np.random.default_rng([seed, epoch]).permutation(self.dataset.splits["train"])

    def blocks(self, order: Array, batch_size: int, block_steps: int, first_step: int) -> Iterator[Block]:
        """Every row once: whole batches in blocks, then the short last batch."""
        whole = len(order) // batch_size
        for step in range(first_step, whole, block_steps):
            steps = min(block_steps, whole - step)
            rows = order[step * batch_size : (step + steps) * batch_size]
            flat = self.batch(np.resize(rows, block_steps * batch_size))
            shaped = {
                part: {key: array.reshape(block_steps, batch_size, *array.shape[1:]) for key, array in arrays.items()}
                for part, arrays in flat.items()
            }
            yield Block(shaped, steps, len(rows), False)
        if len(rest := order[whole * batch_size :]) and first_step <= whole:
            yield Block(self.batch(rest), 1, len(rest), True)


def prefetched(blocks: Iterator[Block]) -> Iterator[Block]:
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, blocks, None)
        while block := coming.result():
            coming = pool.submit(next, blocks, None)
            yield block
