"""The rows to predict or score, from new data or one of the run's splits, encoded a piece at a time."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from dlcli.config.schema import Read
from dlcli.data import sources
from dlcli.data.sources.memory import from_memory
from dlcli.data.sources.nested import flat_chunks
from dlcli.data.sources.reading import Reading
from dlcli.data.sources.split_names import SPLIT_WORDS
from dlcli.data.table import SPLITS, Array, Chunk, Table, subsample
from dlcli.encoding.dataset import Dataset, encode_table
from dlcli.encoding.fingerprint import Fingerprint
from dlcli.errors import InputError, suggest
from dlcli.events import is_heard, log, progress, silenced
from dlcli.inference.gaps import GapCounter
from dlcli.inference.predictor import Predictor
from dlcli.preparation.load import training_reading
from dlcli.preparation.placeholders import require_labels
from dlcli.splits.splitter import TEST, load_splits

WATCHED_ROWS = 100_000  # of a table that is read whole, for empty and unseen cells
KEPT_SHARE = 0.25  # of the memory for reading; data this small is kept, and so read only once


class Part(NamedTuple):
    """Some of a dataset's examples."""

    dataset: Dataset
    examples: Array


@dataclass(frozen=True)
class Selection:
    """New data (a path, rows in memory or a chunk), or else one of the run's splits."""

    data: Any = None
    split: str | None = None
    read: Read = field(default_factory=Read)

    def __post_init__(self) -> None:
        if self.split is not None and self.split not in SPLITS:
            raise InputError(f"There is no split '{self.split}'. {suggest(self.split, SPLITS)}")

    @classmethod
    def of(cls, data: Any, split: str | None, read: Read) -> Self:
        """`split` may have any of its usual names, such as `val`, in any letter case."""
        if split is not None:
            split = SPLIT_WORDS.get(split.lower(), split)
        return cls(data, split, read)

    @property
    def reports_gaps(self) -> bool:
        """A server's log is no place for what one client sent."""
        return self.data is not None and not isinstance(self.data, Chunk) and is_heard()

    @property
    def own_split(self) -> str | None:
        """None for new data."""
        return self.label if self.data is None else None

    @property
    def label(self) -> str:
        if self.data is None:
            return self.split or "test"
        return str(self.data) if isinstance(self.data, str | os.PathLike) else "the data"


def new_chunks(predictor: Predictor, selection: Selection) -> Iterator[Chunk]:
    if isinstance(selection.data, Chunk):
        return iter([selection.data])
    encoding = predictor.encoding
    reading = encoding.reading(selection.read)
    is_path = isinstance(selection.data, str | os.PathLike)
    chunks = _read(selection, reading) if is_path else _in_memory(selection.data, reading)
    return encoding.with_files(map(encoding.adopt, chunks), selection.read.damaged)


def _in_memory(data: Any, reading: Reading) -> Iterator[Chunk]:
    chunk = from_memory(data, reading.spelling(label="the data", folder=Path.cwd()), reading.expected)
    if not len(chunk):
        raise InputError("There are no rows to predict.")
    return flat_chunks([chunk], reading.expected)


def _read(selection: Selection, reading: Reading) -> Iterator[Chunk]:
    chunks = sources.read(str(selection.data), reading)
    wanted = (chunk for chunk in chunks if selection.split in (None, chunk.origin.split))
    first = next(wanted, None)
    if first is None:
        raise InputError(
            f"{selection.data} has no {selection.split} split of its own. Leave --split out to take all its rows."
        )
    yield first
    yield from wanted


def _own_chunks(predictor: Predictor) -> Iterator[Chunk]:
    """The training data. A first pass makes sure that it is unchanged, before any result goes out."""
    data = predictor.config.require_data()
    advice = "Give the rows with --data."
    fingerprint = Fingerprint(predictor.encoding)
    reading = training_reading(predictor.config)
    kept: list[Chunk] = []
    room = KEPT_SHARE * reading.budget

    def read() -> Iterator[Chunk]:
        return predictor.encoding.with_files(sources.read_data(data, reading))

    try:
        with silenced():
            for chunk in map(fingerprint.add, read()):
                if room > 0:
                    kept.append(chunk)
                else:
                    kept.clear()
                room -= chunk.nbytes
    except InputError as error:
        raise InputError(f"Cannot read the run's data for its splits. {advice}", *error.problems) from error
    fingerprint.require(predictor.run, data.path, advice)
    return fingerprint.unchanged(kept or read())


def _split_code(predictor: Predictor, selection: Selection) -> int:
    name = selection.split or "test"
    sizes = predictor.record.data.splits
    if name not in sizes:
        raise InputError(
            f"{predictor.run} has no {name} split. Give new rows with --data, or choose with --split:"
            f" {', '.join(sizes)}."
        )
    return SPLITS.index(name)


def parts(predictor: Predictor, selection: Selection, with_labels: bool) -> Iterator[Part]:
    """With labels, the examples that have none are left out."""
    if predictor.encoding.task.rows_are_examples:
        return _streamed(predictor, selection, with_labels)
    return _from_whole_table(predictor, selection, with_labels)


def _streamed(predictor: Predictor, selection: Selection, with_labels: bool) -> Iterator[Part]:
    encoding = predictor.encoding
    if selection.data is None:
        chunks = _split_chunks(predictor, selection)
    elif with_labels:
        chunks = require_labels(encoding.targets, new_chunks(predictor, selection))
    else:
        chunks = new_chunks(predictor, selection)
    pieces = (piece for chunk in chunks for piece in chunk.pieces(encoding.piece_rows))
    used = 0
    unlabelled = 0
    gaps = GapCounter(encoding)
    with progress("Predicting", None) as advance:
        for piece in pieces:
            kept = piece.where(encoding.labelled(piece)) if with_labels else piece
            used += len(kept)
            unlabelled += len(piece) - len(kept)
            if len(kept):
                arrays = encoding.encode(kept)
                if selection.reports_gaps:
                    gaps.add(kept, arrays)
                labels = encoding.labels(kept) if with_labels else {}
                yield Part(Dataset(encoding, Table([kept]), arrays, labels), np.arange(len(kept)))
            advance(len(piece))
    gaps.report()
    if not used:
        raise InputError(f"{selection.label}: no row has a value for the target, so there is nothing to score.")
    if unlabelled:
        log.warning(f"Left out {unlabelled:,} rows that have no target")


def _split_chunks(predictor: Predictor, selection: Selection) -> Iterator[Chunk]:
    wanted = load_splits(predictor.run) == _split_code(predictor, selection)
    start = 0
    for chunk in _own_chunks(predictor):
        mask = wanted[start : start + len(chunk)]
        start += len(chunk)
        if mask.any():
            yield chunk.where(mask)


def _from_whole_table(predictor: Predictor, selection: Selection, with_labels: bool) -> Iterator[Part]:
    """Examples that reach across rows need all of them, on disk if need be."""
    encoding = predictor.encoding
    budget = predictor.config.runtime.memory_bytes // 2
    if selection.data is None:
        split = SPLITS[_split_code(predictor, selection)]
        table = Table.collect(_own_chunks(predictor), budget)
        dataset = encode_table(encoding, table, load_splits(predictor.run), budget)
    else:
        split = "test"
        table = Table.collect(new_chunks(predictor, selection), budget)
        dataset = encode_table(encoding, table, np.full(len(table), TEST, np.int8), budget)
        if selection.reports_gaps:
            _report_gaps(dataset)
        if not with_labels:
            yield Part(dataset, np.arange(len(table)))
            return
    if split not in dataset.splits:
        raise InputError(f"{selection.label}: scoring needs {encoding.task.fewest_rows}.")
    for piece in dataset.pieces(dataset.scored(split)):
        yield Part(dataset, piece)


def _report_gaps(dataset: Dataset) -> None:
    gaps = GapCounter(dataset.encoding)
    for chunk in dataset.table.select(subsample(dataset.complete_rows(), WATCHED_ROWS)).chunks:
        gaps.add(chunk, {key: array for item in dataset.encoding.inputs for key, array in item.pack(chunk).items()})
    gaps.report()
