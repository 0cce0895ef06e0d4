"""The encoded rows of every split: in memory, or mapped from disk past the budget."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from dlcli import cache
from dlcli.columns.inputs import NUMPY_OPS, Input
from dlcli.data.numbers import parse_numbers
from dlcli.data.table import Array, Column, Table
from dlcli.encoding.encoding import Encoding
from dlcli.encoding.gallery import Gallery
from dlcli.events import log, progress
from dlcli.targets.base import Target


class Allocator:
    """Hands out zeroed arrays: in memory until the budget is spent, and then on disk."""

    def __init__(self, budget: float) -> None:
        self.budget = budget

    def __call__(self, shape: tuple[int, ...], dtype: np.typing.DTypeLike) -> Array:
        size = math.prod(shape) * np.dtype(dtype).itemsize
        if size <= max(self.budget, 0):
            self.budget -= size
            return np.zeros(shape, dtype)
        with cache.scratch() as file:
            cache.reserve(file, size)
            log.info(f"{size / 1e6:,.1f} MB of encoded data is past runtime.memory, and stays on disk")
            return np.memmap(file, dtype, "r+", shape=shape).view(np.ndarray)


@dataclass(frozen=True)
class Dataset:
    """Encoded rows, each of which is one example. A task whose examples are something else has a subclass.

    An example is known by a row number, and each array has a row for every row of the table.
    """

    encoding: Encoding
    table: Table
    arrays: dict[str, Array]  # by the inputs' keys
    labels: dict[str, Array] = field(default_factory=dict)  # by the targets' names
    weights: Array | None = None
    splits: dict[str, Array] = field(default_factory=dict)  # the examples of each split that has any

    def with_targets(self, targets: Iterable[Target]) -> Self:
        return replace(self, encoding=self.encoding.with_targets(targets))

    @property
    def epoch_size(self) -> int:
        return len(self.splits["train"])

    def epoch(self, rng: np.random.Generator) -> Array:
        """The examples to train on, in their order."""
        return rng.permutation(self.splits["train"])

    def for_refit(self) -> Self:
        """With the validation examples among the training ones."""
        return replace(self, splits={"train": np.concatenate([self.splits["train"], self.splits["validation"]])})

    def scored(self, split: str) -> Array:
        """The examples of a split that are scored or predicted."""
        return self.splits[split]

    def rows_read(self, item: Input, examples: Array) -> Array:
        """The table rows that this input takes for each example; -1 for a step that has none."""
        return examples

    def inputs(self, examples: Array, keys: Iterable[str] | None = None) -> dict[str, Array]:
        return {key: self.arrays[key].take(examples, axis=0) for key in (self.arrays if keys is None else keys)}

    def truth(self, target: Target, examples: Array) -> Array:
        if target.source:
            return target.truth_from_input(NUMPY_OPS, self.encoding.input(target.source), self.inputs(examples))
        return target.truth(self.labels[target.name].take(examples, axis=0))

    def baselines(self, target: Target, examples: Array) -> dict[str, Array]:
        """Naive predictions, by name. A model has to beat the best of them."""
        return {"the prior": target.baseline(len(examples))}

    def pieces(self, examples: Array) -> list[Array]:
        return np.array_split(examples, math.ceil(len(examples) / self.encoding.piece_rows))

    def used_rows(self) -> Array:
        """Which rows some example reads."""
        used = np.zeros(len(self.table), bool)
        for examples in self.splits.values():
            used[examples] = True
        return used

    def complete_rows(self) -> Array:
        """Of new data, the rows whose cells are all meant to be there."""
        return np.ones(len(self.table), bool)

    def new_inputs(self, label: str) -> dict[str, Array]:
        """What the model is given to predict from, if this is new data. `label` names the data in errors."""
        return self.arrays

    def warn(self) -> None:
        """Log what the user should know about these examples."""

    def gallery(self, target: Target) -> Gallery | None:
        """What a report shows in place of single examples."""
        return None


def encode_table(
    encoding: Encoding, table: Table, assignment: Array, budget: float = math.inf, weight: str | None = None
) -> Dataset:
    """`assignment` has each row's split, and `weight` names the column of sample weights."""
    allocate = Allocator(budget)
    used = assignment >= 0 if encoding.task.rows_are_examples else np.ones(len(table), bool)
    arrays: dict[str, Array] = {}
    labels: dict[str, Array] = {}
    weights: dict[str, Array] = {}

    def store(into: dict[str, Array], rows: Array, parts: dict[str, Array]) -> None:
        for key, part in parts.items():
            if key not in into:
                into[key] = allocate((len(table), *part.shape[1:]), part.dtype)
            into[key][rows] = part

    start = 0
    with progress("Encoding", len(table)) as advance:
        for piece in (piece for chunk in table.chunks for piece in chunk.pieces(encoding.piece_rows)):
            mask = used[start : start + len(piece)]
            if mask.any():
                rows = start + np.flatnonzero(mask)
                kept = piece.where(mask)
                store(arrays, rows, encoding.encode(kept))
                store(labels, rows, encoding.labels(kept))
                store(weights, rows, {weight: _sample_weights(kept[weight])} if weight else {})
            start += len(piece)
            advance(len(piece))
    encoded = Dataset(encoding, table, arrays, labels, weights.get(weight or ""))
    return encoding.task.make_examples(encoded, assignment)


def compact(examples: Array, table: Table) -> Array:
    """Row numbers, in the smaller type that holds them."""
    return examples.astype(np.int32 if len(table) < 2**31 else np.int64)


def _sample_weights(column: Column) -> Array:
    values, _ = parse_numbers(column)
    is_wrong = ~((values >= 0) & np.isfinite(values))
    if is_wrong.any():
        index = np.argmax(is_wrong)
        raise column.error(index, f"expected a sample weight of 0 or more, found {column.cell(index)}.")
    return values.astype(np.float64)  # on any scale: training brings them into float32's range
