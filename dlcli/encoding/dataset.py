"""The encoded rows of every split: in memory, or mapped from disk past the budget."""

import math
from dataclasses import dataclass, field

import numpy as np

from dlcli import cache
from dlcli.columns.base import Moments
from dlcli.columns.inputs import NUMPY
from dlcli.data.numbers import parse_numbers
from dlcli.data.table import SPLITS, Array, Column, Table
from dlcli.encoding.encoding import Encoding
from dlcli.events import log, progress
from dlcli.targets.base import Target
from dlcli.tasks.forecast.timeline import Timeline


class Allocator:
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


@dataclass
class Dataset:
    encoding: Encoding
    table: Table
    arrays: dict[str, Array] = field(default_factory=dict)
    labels: dict[str, Array] = field(default_factory=dict)
    weights: Array | None = None
    splits: dict[str, Array] = field(default_factory=dict)  # the rows, or windows, of each split that has any
    timeline: Timeline | None = None

    def inputs(self, rows: Array, keys: list[str] | None = None) -> dict[str, Array]:
        wanted = self.arrays if keys is None else keys
        if self.timeline:
            windows = self.windows(self.timeline.history(rows), self.timeline.ahead(rows))
            return {key: windows[key] for key in wanted}
        return {key: self.arrays[key].take(rows, axis=0) for key in wanted}

    def windows(self, history: Array, ahead: Array) -> dict[str, Array]:
        return {
            key: self.arrays[key].take(ahead if item.ahead else history, axis=0)
            for item in self.encoding.inputs
            for key in item.row_specs()
        }

    def truth(self, target: Target, rows: Array) -> Array:
        if target.source:
            source = self.encoding.input(target.source)
            arrays = self.inputs(rows)
            return source.view(NUMPY, arrays) if source.is_packed else target.truth(arrays[source.key])
        if self.timeline:
            return self.labels[target.name][self.timeline.ahead(rows), 0]
        return target.truth(self.labels[target.name].take(rows, axis=0))

    def trivial(self, target: Target, rows: Array) -> Array:
        """The baseline's predictions: the training rows' mean or class shares, or a series' last value."""
        if not self.timeline or target.source:
            return target.trivial(len(rows))
        last = self.timeline.last_known(rows, self.labels[target.name][:, 0], target.prior[0])
        return np.repeat(last[:, None], target.shape[0], axis=1)

    def pieces(self, rows: Array) -> list[Array]:
        return np.array_split(rows, -(-len(rows) // self.encoding.piece_rows))


def encode_table(
    encoding: Encoding,
    table: Table,
    assignment: Array,
    budget: float = math.inf,
    weight: str | None = None,
    with_labels: bool = True,
) -> Dataset:
    dataset, allocate = Dataset(encoding, table), Allocator(budget)
    used = np.ones(len(table), bool) if encoding.window else assignment >= 0

    def store(into: dict[str, Array], rows: Array, parts: dict[str, Array]) -> None:
        for key, part in parts.items():
            if key not in into:
                into[key] = allocate((len(table), *part.shape[1:]), part.dtype)
            into[key][rows] = part

    start, extra = 0, dict[str, Array]()
    with progress("Encoding", len(table)) as advance:
        for piece in (piece for chunk in table.chunks for piece in chunk.pieces(encoding.piece_rows)):
            mask = used[start : start + len(piece)]
            if mask.any():
                rows, kept = start + np.flatnonzero(mask), piece.where(mask)
                store(dataset.arrays, rows, encoding.encode(kept))
                store(dataset.labels, rows, encoding.labels(kept) if with_labels else {})
                store(extra, rows, {"weights": _weights(kept[weight])} if weight else {})
            start += len(piece)
            advance(len(piece))
    dataset.weights = extra.get("weights")
    if encoding.window and encoding.order:
        pattern = getattr(encoding.columns.get(encoding.order), "format", None)
        dataset.timeline = Timeline.of(table, encoding.window, encoding.order, encoding.order_day_first, pattern)
    labelled = (
        np.logical_and.reduce([~np.isnan(labels[:, 0]) for labels in dataset.labels.values()])
        if dataset.timeline
        else used
    )
    for code, name in enumerate(SPLITS):
        rows = (
            dataset.timeline.windows(assignment == code, used & labelled)
            if dataset.timeline
            else np.flatnonzero(assignment == code)
        )
        if len(rows):
            dataset.splits[name] = rows.astype(np.int32 if len(table) < 2**31 else np.int64)
    return dataset


def _weights(column: Column) -> Array:
    values, _ = parse_numbers(column)
    if (wrong := ~((values >= 0) & np.isfinite(values))).any():
        index = np.argmax(wrong)
        raise column.error(index, f"expected a sample weight of 0 or more, found {column.cell(index)}.")
    return values.astype(np.float64)  # on any scale: training brings them into float32's range


def fit_priors(dataset: Dataset) -> None:
    """Record what the trivial predictor says, and the range of each target."""
    for target in dataset.encoding.targets:
        moments, counts = Moments(), np.zeros(len(target.classes))
        for rows in dataset.pieces(dataset.splits["train"]):
            truth = dataset.truth(target, rows)
            if target.kind in ("multiclass", "mask"):
                counts += np.bincount(truth[truth >= 0], minlength=len(counts))
            else:
                whole = math.prod(target.shape) <= 65_536  # a mean for each element, or else for each channel
                moments.add(truth.reshape(-1, math.prod(target.shape) if whole else target.shape[-1]).astype(float))
        if counts.any():
            target.prior = (counts / counts.sum()).tolist()
        else:
            target.prior, target.low, target.high = (
                moments.mean.tolist(),
                float(moments.low.min()),
                float(moments.high.max()),
            )
