"""Gathers examples into batches and blocks with NumPy, one block ahead of the device."""

from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from dlcli.data.table import Array
from dlcli.encoding.dataset import Dataset
from dlcli.encoding.padding import NOTHING_CUT, Padding, rounded_up
from dlcli.tasks.step import SAMPLE_WEIGHTS, Batch


class Block(NamedTuple):
    """Several batches that one compiled call trains on, or an epoch's short last batch."""

    batch: Batch  # (steps, rows, ...), padded to a fixed number of steps; or (rows, ...) if short
    steps: int
    rows: int  # in all the steps
    is_short: bool

    def unpadded(self) -> Batch:
        """All its examples, as one batch."""
        if self.is_short:
            return self.batch
        return self.batch.map(lambda array: array.reshape(-1, *array.shape[2:])[: self.rows])


@dataclass(frozen=True)
class BatchLoader:
    """Makes batches of a dataset's examples."""

    dataset: Dataset
    keys: list[str]  # the arrays that the model reads
    precomputed: dict[str, Array] = field(default_factory=dict)  # the results of frozen backbones
    most_examples: int | None = None  # in an epoch
    padding: Padding = NOTHING_CUT
    lengths: Mapping[str, list[int]] = field(default_factory=dict)  # that blocks are cut to, by the inputs' keys

    @property
    def epoch_size(self) -> int:
        return min(self.dataset.epoch_size, self.most_examples or self.dataset.epoch_size)

    def batch(self, examples: Array) -> Batch:
        dataset = self.dataset
        inputs = dataset.inputs(examples, [key for key in self.keys if key not in self.precomputed])
        inputs |= {key: array.take(examples, axis=0) for key, array in self.precomputed.items()}
        targets = dataset.encoding.targets if dataset.encoding.task.needs_labels else []
        labels = {target.key: dataset.truth(target, examples) for target in targets}
        extras = {} if dataset.weights is None else {SAMPLE_WEIGHTS: dataset.weights[examples].astype(np.float32)}
        return Batch(inputs, labels, extras)

    def cut_batch(self, examples: Array) -> Batch:
        """With no more padding than it needs."""
        batch = self.batch(examples)
        return batch._replace(inputs=self.padding.cut(batch.inputs))

    def order(self, seed: int, epoch: int) -> Array:
        return self.dataset.epoch(np.random.default_rng([seed, epoch]))[: self.epoch_size]

    def blocks(self, order: Array, batch_size: int, block_steps: int, first_step: int) -> Iterator[Block]:
        """Every example once: whole batches in blocks, then the short last batch."""
        whole = len(order) // batch_size
        for step in range(first_step, whole, block_steps):
            steps = min(block_steps, whole - step)
            examples = order[step * batch_size : (step + steps) * batch_size]
            padded = self._sorted_and_measured(self.batch(np.resize(examples, block_steps * batch_size)), batch_size)
            by_step = padded.map(lambda array: array.reshape(block_steps, batch_size, *array.shape[1:]))
            yield Block(by_step, steps, len(examples), is_short=False)
        rest = order[whole * batch_size :]
        if len(rest) and first_step <= whole:
            yield Block(self.cut_batch(rest), 1, len(rest), is_short=True)

    def _sorted_and_measured(self, batches: Batch, batch_size: int) -> Batch:
        """Each row says what length it needs. In each batch the shortest come first, so the first shards are short."""
        if not self.lengths:
            return batches
        counts = self.padding.counts(batches.inputs)
        needed = {length_key(key): rounded_up(counts[key], lengths) for key, lengths in self.lengths.items()}
        totals = np.sum(list(counts.values()), axis=0)
        order = np.lexsort((totals, np.arange(len(totals)) // batch_size))
        return batches._replace(extras=batches.extras | needed).map(lambda array: array[order])


def length_key(key: str) -> str:
    """Where a block's extras have the length that each row of this input needs."""
    return f"length of {key}"


def prefetched(blocks: Iterator[Block]) -> Iterator[Block]:
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, blocks, None)
        while block := coming.result():
            coming = pool.submit(next, blocks, None)
            yield block
