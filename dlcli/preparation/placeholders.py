"""Notices rows that were published without their labels, such as a competition's test file."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from dlcli.columns.base import Fitting
from dlcli.columns.infer import infer_type
from dlcli.columns.sample import Sample
from dlcli.columns.whole_numbers import TargetHints, likely_type
from dlcli.config.columns import ColumnConfig
from dlcli.config.schema import Data
from dlcli.data.table import SPLITS, Array, Chunk, Table, subsample
from dlcli.errors import InputError, listing
from dlcli.events import log
from dlcli.registry import COLUMN_TYPES
from dlcli.splits.splitter import TEST, TRAIN, VALIDATION, given_splits
from dlcli.targets.base import Target, kinds_for
from dlcli.targets.raw_labels import RawLabels
from dlcli.tasks.base import Task

TRAINING_ROWS = 200_000  # to learn the labels from


def why_unlabelled(known: RawLabels, chunks: Iterable[Chunk]) -> str | None:
    """How these rows lack the target, if they do. Reads no further than the first label."""
    words: set[str] = set()
    names: list[str] = []
    rows = 0
    for chunk in chunks:
        if known.name not in chunk.columns:
            names = list(chunk.columns)
            continue
        placeholders = known.placeholders(chunk[known.name])
        if placeholders is None or len(words | placeholders) > 1:
            return None
        words |= placeholders
        rows += len(chunk)
    if not rows:
        return f"there is no column '{known.name}', only {listing(names)}"
    if not words:
        return f"'{known.name}' is empty in every row"
    word = words.pop()
    return None if known.could_all_be(word, rows) else f"'{known.name}' is {word} in every row"


def no_labels(label: str, why: str, what: str = "This file") -> str:
    return f"{label}: {what} has no labels: {why}. To get predictions for it, use `dlcli predict --data`."


def set_aside_unlabelled(data: Data, table: Table, task: Task, targets: Mapping[str, TargetHints]) -> Table:
    """Refuses a stated validation or test file without labels. Such a split of the source's own loses its labels."""
    split = data.split
    given = given_splits(table, split.column)
    training = subsample(given == TRAIN, TRAINING_ROWS)
    for code in (VALIDATION, TEST):
        name = SPLITS[code]
        held = given == code
        if not held.any() or not training.any():
            continue
        for target, hints in targets.items():
            sample = Sample(list(table.column(target, training)))
            known = _known_labels(sample, data.column(target), task, hints)
            chunks = (chunk.where(held[span]) for span, chunk in table.spans() if held[span].any())
            why = why_unlabelled(known, chunks)
            if not why:
                continue
            label = next(chunk.origin.label for span, chunk in table.spans() if held[span].any())
            if isinstance(getattr(split, name), str):
                raise data.error(("data", "split", name), f"{no_labels(label, why)} To train, remove this key.")
            log.warning(no_labels(label, why, f"This file's {name} split"))
            table = Table([_blanked(chunk, target, held[span]) for span, chunk in table.spans()])
    return table


def _known_labels(training: Sample, stated: ColumnConfig, task: Task, hints: TargetHints) -> RawLabels:
    name = training.first.name
    type_name = stated.type or infer_type(training)
    if COLUMN_TYPES[type_name].is_quantity:
        type_name = likely_type(training, bool(stated.type or task.target_type), hints)
    kinds = kinds_for(type_name)
    if not kinds:
        return RawLabels(name)
    return kinds[0].preview(Fitting(name, lambda: training.pieces, stated, is_target=True))


def _blanked(chunk: Chunk, name: str, rows: Array) -> Chunk:
    if not rows.any():
        return chunk
    cells = pa.nulls(len(chunk), pa.string()) if rows.all() else pc.if_else(rows, None, chunk.columns[name])
    return replace(chunk, columns=chunk.columns | {name: cells})


def require_labels(targets: list[Target], chunks: Iterator[Chunk]) -> Iterator[Chunk]:
    """The same chunks, once they are known to hold labels to score against."""
    read: list[Chunk] = []

    def from_the_start() -> Iterator[Chunk]:
        yield from list(read)
        for chunk in chunks:
            read.append(chunk)
            yield chunk

    for target in targets:
        if target.source:  # an input to reconstruct needs no labels
            continue
        if why := why_unlabelled(target.raw_labels, from_the_start()):
            raise InputError(no_labels(read[0].origin.label, why))
    while read:
        yield read.pop(0)
    yield from chunks
