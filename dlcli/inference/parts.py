"""The rows to predict or score, from new data or one of the run's splits, encoded a piece at a time."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from dlcli.config.schema import Read
from dlcli.data import sources
from dlcli.data.dataset import Dataset, encode_table
from dlcli.data.encoding import Encoding
from dlcli.data.fingerprint import Fingerprint
from dlcli.data.load import training_reading
from dlcli.data.sources.arrays import SPLIT_WORDS
from dlcli.data.sources.typed import from_memory
from dlcli.data.splits import TEST, load_splits
from dlcli.data.table import SPLITS, Array, Chunk, Table
from dlcli.errors import InputError, suggest
from dlcli.events import hushed, log, progress
from dlcli.inference.predictor import Predictor

MIN_ROWS_TO_WARN = 20
Part = tuple[Dataset, Array]


@dataclass
class Selection:
    """New data (a path, rows in memory or a chunk), or else one of the run's splits."""

    data: Any = None
    split: str | None = None
    read: Read = field(default_factory=Read)

    def __post_init__(self) -> None:
        if self.split is not None:
            if self.split.lower() not in SPLIT_WORDS:
                raise InputError(f"There is no split '{self.split}'. {suggest(self.split, SPLITS)}")
            self.split = SPLIT_WORDS[self.split.lower()]

    @property
    def label(self) -> str:
        if self.data is None:
            return self.split or "test"
        return str(self.data) if isinstance(self.data, str | os.PathLike) else "the data"


def new_chunks(predictor: Predictor, selection: Selection) -> Iterator[Chunk]:
    data, reading = selection.data, predictor.encoding.reading(selection.read)
    if not isinstance(data, str | os.PathLike):
        origin = reading.spelling(predictor.encoding.decimal, label="the data", folder=Path.cwd())
        if not len(chunk := data if isinstance(data, Chunk) else from_memory(data, origin)):
            raise InputError("There are no rows to predict.")
        yield predictor.encoding.adopt(chunk) if chunk is not data else chunk
        return
    found = False
    for chunk in sources.read(str(data), reading):
        if selection.split in (None, chunk.origin.split):
            found = True
            yield predictor.encoding.adopt(chunk)
    if not found:
        raise InputError(f"{data} has no {selection.split} split of its own. Leave --split out to take all its rows.")


def _own_chunks(predictor: Predictor) -> Iterator[Chunk]:
    """The training data. A first pass makes sure that it is unchanged, before any result goes out."""
    data, advice = predictor.config.require_data(), "Give the rows with --data."
    fingerprint, reading = Fingerprint(predictor.encoding), training_reading(predictor.config)
    kept: list[Chunk] | None = []
    try:
        with hushed():
            for chunk in map(fingerprint.add, sources.read_data(data, reading)):
                kept = (
                    [*kept, chunk]
                    if kept is not None and sum(part.nbytes for part in kept) < reading.budget / 4
                    else None
                )
    except InputError as error:
        raise InputError(f"Cannot read the run's data for its splits. {advice}", *error.problems) from error
    fingerprint.require(predictor.run, data.path, advice)
    return fingerprint.unchanged(kept or sources.read_data(data, reading))


def _split_code(predictor: Predictor, selection: Selection) -> int:
    name, sizes = selection.split or "test", predictor.record["data"]["splits"]
    if name not in sizes:
        raise InputError(
            f"{predictor.run} has no {name} split. Give new rows with --data, or choose with --split:"
            f" {', '.join(sizes)}."
        )
    return SPLITS.index(name)


def parts(predictor: Predictor, selection: Selection, with_labels: bool) -> Iterator[Part]:
    """With labels, the rows that have none are left out."""
    encoding = predictor.encoding
    if encoding.window:
        dataset = series(predictor, selection)
        if not len(rows := dataset.splits.get(selection.label if selection.data is None else "test", np.empty(0))):
            raise InputError(
                f"{selection.label}: scoring needs a series of at least"
                f" {encoding.window.length + encoding.window.horizon} rows."
            )
        yield from ((dataset, piece) for piece in dataset.pieces(rows))
        return
    chunks = new_chunks(predictor, selection) if selection.data is not None else _split_chunks(predictor, selection)
    used = unlabelled = 0
    with progress("Predicting", None) as advance:
        for piece in (piece for chunk in chunks for piece in chunk.pieces(encoding.piece_rows)):
            kept = piece.where(encoding.labelled(piece)) if with_labels else piece
            used, unlabelled = used + len(kept), unlabelled + len(piece) - len(kept)
            if len(kept):
                arrays = encoding.encode(kept)
                if used == len(kept) >= MIN_ROWS_TO_WARN:
                    _warn_of_unseen(encoding, arrays)
                yield (
                    Dataset(encoding, Table([kept]), arrays, encoding.labels(kept) if with_labels else {}),
                    np.arange(len(kept)),
                )
            advance(len(piece))
    if not used:
        raise InputError(f"{selection.label}: no row has a value for the target, so there is nothing to score.")
    if unlabelled:
        log.warning(f"Left out {unlabelled:,} rows that have no target")


def _warn_of_unseen(encoding: Encoding, arrays: dict[str, Array]) -> None:
    for item in encoding.inputs:
        for name, (key, place) in item.slots().items():
            if encoding.columns[name].type == "category" and (share := np.mean(arrays[key][..., place] == 0)) > 0.9:
                log.warning(
                    f"{name}: {share:.0%} of its values are new to the model. Is it spelt as in the training data?"
                )


def _split_chunks(predictor: Predictor, selection: Selection) -> Iterator[Chunk]:
    wanted, start = load_splits(predictor.run) == _split_code(predictor, selection), 0
    for chunk in _own_chunks(predictor):
        mask, start = wanted[start : start + len(chunk)], start + len(chunk)
        if mask.any():
            yield chunk.where(mask)


def series(predictor: Predictor, selection: Selection) -> Dataset:
    """Windows reach across rows, so a forecast takes its whole table, on disk if need be."""
    budget = predictor.config.runtime.memory_bytes // 2
    if selection.data is None:
        _split_code(predictor, selection)
        return encode_table(
            predictor.encoding, Table.collect(_own_chunks(predictor), budget), load_splits(predictor.run), budget
        )
    table = Table.collect(new_chunks(predictor, selection), budget)
    return encode_table(predictor.encoding, table, np.full(len(table), TEST, np.int8), budget)
