"""Loads an export through its own example, and compares what it says with `predict`."""

import runpy
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from dlcli import backend
from dlcli.data.sources.memory import from_memory
from dlcli.data.table import Array, Chunk
from dlcli.encoding.dataset import Dataset
from dlcli.errors import InputError, JobError
from dlcli.evaluation.scorer import Scorer
from dlcli.events import log
from dlcli.inference.batching import in_batches
from dlcli.inference.conversion import difference, require_agreement
from dlcli.inference.export.export_model import ExportInput, ExportModel
from dlcli.inference.export.result import MetricChange
from dlcli.inference.parts import Selection, parts
from dlcli.inference.scoring import held_out
from dlcli.rundir.files import write_json

MADE_UP_ROWS = 16
REAL_ROWS = 128
SAMPLE_ROWS = 2  # in sample.json
QUANTISED_TOLERANCE = 0.1  # the mean difference, as a share of the target's scale
Rows = list[dict[str, Any]]


def _as_rows(exported: ExportModel, chunks: Mapping[str, Chunk], count: int, absent: Mapping[str, Array]) -> Rows:
    """By each input's name, `chunks` has the rows that it reads for so many examples, and `absent` those to blank."""
    columns = {}
    for name, port in exported.ports.items():
        cells = port.column.export_cells(chunks[port.item.name][port.column.name])
        for index in absent.get(port.item.name, ()):
            cells[index] = np.zeros(*port.column.export_spec) if port.column.is_tensor else None
        steps = port.item.steps
        if steps:
            cells = [cells[row * steps : (row + 1) * steps] for row in range(count)]
        columns[name] = cells
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _made_up(exported: ExportModel, count: int) -> tuple[Rows, dict[str, Array]]:
    """Rows with missing and unseen values, and the same rows as `predict` encodes them."""
    rng = np.random.default_rng(0)
    cells = {name: port.column.example(count * (port.item.steps or 1), rng) for name, port in exported.ports.items()}
    chunks = {}
    arrays = {}
    for item in exported.encoding.inputs:
        own = {column.name: cells[ExportInput(column, item).name] for column in item.columns}
        chunks[item.name] = from_memory(own, exported.origin)
        for key, array in item.pack(chunks[item.name]).items():
            arrays[key] = array.reshape(count, *item.specs()[key].shape)
    return _as_rows(exported, chunks, count, absent={}), arrays


def _real(exported: ExportModel) -> Iterator[tuple[Rows, Dataset, Array]]:
    """Held-out examples: as a caller would give them, and as the dataset has them."""
    predictor = exported.predictor
    at_once = min(REAL_ROWS, predictor.batch_rows)
    for dataset, part in parts(predictor, Selection(split=held_out(predictor)), with_labels=True):
        for examples in np.array_split(part, len(part) // at_once + 1):
            rows = {item.name: dataset.rows_read(item, examples).ravel() for item in exported.encoding.inputs}
            chunks = {name: dataset.table.take(each.clip(0)) for name, each in rows.items()}
            absent = {name: np.flatnonzero(each < 0) for name, each in rows.items()}
            yield _as_rows(exported, chunks, len(examples), absent), dataset, examples


def write_sample(exported: ExportModel, folder: Path) -> None:
    """Made up, so that an export carries none of the training data's rows."""
    rows, _ = _made_up(exported, SAMPLE_ROWS)
    for number, row in enumerate(rows):
        for name, cell in row.items():
            if file := exported.ports[name].column.example_file(cell):
                suffix, content = file
                row[name] = f"sample_{exported.safe_names[name]}_{number}{suffix}"
                (folder / row[name]).write_bytes(content)
            elif isinstance(cell, np.ndarray | list):
                row[name] = [each.tolist() if isinstance(each, np.ndarray | np.generic) else each for each in cell]
    write_json(folder / "sample.json", rows)


@contextmanager
def _importing_from(folder: Path) -> Iterator[None]:
    """Import the export's own modules, and leave none behind. The caller's modules of those names stand aside."""

    def take_modules() -> dict[str, ModuleType]:
        names = [name for name in sys.modules if name.partition(".")[0] in ("prepare", "cells")]
        return {name: sys.modules.pop(name) for name in names}

    theirs = take_modules()
    dont_write_bytecode = sys.dont_write_bytecode
    sys.dont_write_bytecode = True
    sys.path.insert(0, str(folder))
    try:
        yield
    finally:
        sys.path.remove(str(folder))
        sys.dont_write_bytecode = dont_write_bytecode
        take_modules()
        sys.modules.update(theirs)


def load_example(folder: Path) -> Callable[[Rows], dict[str, Array]]:
    with _importing_from(folder), backend.quiet():
        return runpy.run_path(str(folder / "example.py"))["predict"]


def _load(exported: ExportModel, folder: Path) -> Callable[[Rows], dict[str, Array]]:
    """The export's example, as a function that answers in the predictor's form."""
    predict = load_example(folder)

    def forward(rows: Rows) -> dict[str, Array]:
        with backend.quiet():
            outputs = predict(rows)
        predictions = {}
        for target in exported.encoding.targets:
            name = exported.output_name(target)
            own = {key.removeprefix(name): values for key, values in outputs.items() if key.startswith(name)}
            target.check_export(own)
            predictions[target.key] = target.from_export(own)
        return predictions

    def forward_within_memory(rows: Rows) -> dict[str, Array]:
        by_number = in_batches(lambda batch: forward([rows[number] for number in batch["row"]]), len(rows))
        return by_number({"row": np.arange(len(rows))})

    return forward_within_memory


def require_same(exported: ExportModel, folder: Path) -> int:
    """Returns the number of rows that were compared."""
    samples = [_made_up(exported, 1), _made_up(exported, min(MADE_UP_ROWS, exported.predictor.batch_rows))]
    try:
        samples += [(rows, dataset.inputs(numbers)) for rows, dataset, numbers in islice(_real(exported), 1)]
    except InputError:
        log.warning("The run's data is not here, so the export is checked on made-up rows only")
    forward = _load(exported, folder)
    for rows, arrays in samples:
        require_agreement(exported.encoding.targets, exported.predictor.forward(arrays), forward(rows))
    last_rows, _ = samples[-1]
    require_agreement(exported.encoding.targets, forward(last_rows), forward(last_rows))  # nothing random is left in it
    return sum(len(rows) for rows, _ in samples)


def metric_changes(exported: ExportModel, folder: Path) -> list[MetricChange]:
    """What quantisation does to the held-out scores."""
    predictor = exported.predictor
    targets = exported.encoding.targets
    forward = _load(exported, folder)
    before = Scorer(predictor.config, targets, predictor.external_metrics)
    after = Scorer(predictor.config, targets, predictor.external_metrics)
    differences = []
    for rows, dataset, examples in _real(exported):
        expected = predictor.forward(dataset.inputs(examples))
        quantised = forward(rows)
        before.add(dataset, examples, expected)
        after.add(dataset, examples, quantised)
        differences += [difference(target, expected[target.key], quantised[target.key]) for target in targets]
    mean = np.concatenate(differences).mean()
    if mean > QUANTISED_TOLERANCE:
        raise JobError(f"once quantised, its predictions differ by {mean:.2g} of the target's scale on average")
    return [
        {"target": old.target.name, "metric": name, "before": value, "after": new.score.values[name]}
        for old, new in zip(before.evaluation().targets, after.evaluation().targets, strict=True)
        for name, value in old.score.values.items()
    ]
