"""Loads an export through its own example, and compares what it says with `predict`."""

import runpy
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from dlcli import backend
from dlcli.cells.dates import NUMERIC
from dlcli.cells.numbers import readings
from dlcli.cells.words import as_text
from dlcli.columns.date import Date
from dlcli.columns.number import Number
from dlcli.data import image_files
from dlcli.data.sources.memory import from_memory
from dlcli.data.table import Array, Column
from dlcli.encoding.dataset import Dataset
from dlcli.errors import InputError, JobError
from dlcli.evaluation.scorer import Scorer
from dlcli.events import log
from dlcli.inference.conversion import difference, require_agreement
from dlcli.inference.export.core import ExportInput, ExportModel
from dlcli.inference.parts import Selection, parts
from dlcli.inference.scoring import held_out
from dlcli.rundir.files import write_json

MADE_UP_ROWS, REAL_ROWS = 16, 128
QUANTISED_TOLERANCE = 0.1  # the mean difference, as a share of the target's scale
Rows = list[dict[str, Any]]


def _as_given(port: ExportInput, column: Column) -> list[Any]:
    """The cells as they stand in the data: tidying them here would hide what the export makes of them.

    Only a file's dialect stays behind, so the cells that it settles, such as 1.125 and 01/02/2024, go with their types.
    """
    encoder, cells = port.column, column.cells()
    if isinstance(encoder, Number):
        pairs = zip(cells, encoder.values(column), strict=True)
        return [value if len(set(readings(as_text(cell)).values())) > 1 else cell for cell, value in pairs]
    if isinstance(encoder, Date) and encoder.day_first is None:
        moments = np.round(np.nan_to_num(encoder.seconds(column)) * 1e6).astype("datetime64[us]")
        return [value if NUMERIC.fullmatch(as_text(cell)) else cell for cell, value in zip(cells, moments, strict=True)]
    if encoder.type == "image" and not column.is_nested:
        return list(image_files.sources(column))
    return cells


def _as_rows(exported: ExportModel, cells: Callable[[ExportInput], Column], count: int) -> Rows:
    columns = {}
    for name, port in exported.ports.items():
        values, steps = _as_given(port, cells(port)), port.item.steps
        columns[name] = [values[row * steps : (row + 1) * steps] for row in range(count)] if steps else values
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _made_up(exported: ExportModel, count: int) -> tuple[Rows, dict[str, Array]]:
    """Rows with missing and unseen values, and the same rows as `predict` encodes them."""
    rng = np.random.default_rng(0)
    values = {name: port.column.example(count * (port.item.steps or 1), rng) for name, port in exported.ports.items()}
    chunks, arrays = {}, dict[str, Array]()
    for item in exported.encoding.inputs:
        chunks[item.name] = from_memory(
            {column.name: values["future_" * item.ahead + column.name] for column in item.columns}, exported.origin
        )
        arrays |= {
            key: array.reshape(count, *item.specs()[key][0]) for key, array in item.pack(chunks[item.name]).items()
        }
    return _as_rows(exported, lambda port: chunks[port.item.name][port.column.name], count), arrays


def _real(exported: ExportModel) -> Iterator[tuple[Rows, Dataset, Array]]:
    for dataset, all_rows in parts(exported.predictor, Selection(split=held_out(exported.predictor)), with_labels=True):
        for rows in np.array_split(all_rows, len(all_rows) // min(REAL_ROWS, exported.predictor.batch_rows) + 1):
            timeline = dataset.timeline
            chunks = {
                ahead: dataset.table.take(
                    (timeline.ahead(rows) if ahead else timeline.history(rows)).ravel() if timeline else rows
                )
                for ahead in (False, True)
            }
            yield _as_rows(exported, lambda port: chunks[port.item.ahead][port.column.name], len(rows)), dataset, rows  # noqa: B023


def write_sample(exported: ExportModel, folder: Path) -> None:
    """Made up, so that an export carries none of the training data's rows."""
    from PIL import Image

    rows, _ = _made_up(exported, 2)
    for number, row in enumerate(rows):
        for name, value in row.items():
            if (
                isinstance(value, np.ndarray)
                and exported.ports[name].column.type == "image"
                and value.shape[-1] in (1, 3)
            ):
                row[name] = f"sample_{exported.safe_names[name]}_{number}.png"
                Image.fromarray(value.squeeze(-1) if value.shape[-1] == 1 else value).save(folder / row[name])
            elif isinstance(value, np.ndarray | list):
                row[name] = [each.tolist() if isinstance(each, np.ndarray | np.generic) else each for each in value]
    write_json(folder / "sample.json", rows)


@contextmanager
def _importing_from(folder: Path) -> Iterator[None]:
    """Import the export's own modules, and leave none behind. The caller's modules of those names stand aside."""

    def take_modules() -> dict[str, Any]:
        names = [name for name in sys.modules if name.partition(".")[0] in ("prepare", "cells")]
        return {name: sys.modules.pop(name) for name in names}

    theirs = take_modules()
    bytecode, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    sys.path.insert(0, str(folder))
    try:
        yield
    finally:
        sys.path.remove(str(folder))
        sys.dont_write_bytecode = bytecode
        take_modules()
        sys.modules.update(theirs)


def load_example(folder: Path) -> Callable[[Rows], dict[str, Any]]:
    with _importing_from(folder), backend.quiet():
        return runpy.run_path(str(folder / "example.py"))["predict"]


def _load(exported: ExportModel, folder: Path) -> Callable[[Rows], dict[str, Array]]:
    """The export's example, as a function that answers in the predictor's form."""
    predict = load_example(folder)

    def forward(rows: Rows) -> dict[str, Array]:
        with backend.quiet():
            outputs, found = predict(rows), {}
        for target in exported.encoding.targets:
            name = exported.output_name(target)
            values = outputs[
                name + ("" if not target.has_classes else "_score" if target.output == "scores" else "_prob")
            ]
            found[target.key] = (values[:, 1:] if target.kind == "binary" else values).reshape(len(rows), *target.shape)
            if name in exported.labels and list(outputs[name]) != [
                target.classes[index] for index in target.decide(found[target.key])
            ]:
                raise JobError(f"its labels for '{target.name}' do not follow from its probabilities")
        return found

    return forward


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
    require_agreement(exported.encoding.targets, forward(rows), forward(rows))  # nothing random is left in it
    return sum(len(rows) for rows, _ in samples)


def metric_changes(exported: ExportModel, folder: Path) -> dict[str, Any]:
    """What quantisation does to the held-out scores."""
    predictor, forward = exported.predictor, _load(exported, folder)
    before, after = (Scorer(predictor.config, exported.encoding.targets, predictor.outside_metrics) for _ in range(2))
    differences = []
    for rows, dataset, numbers in _real(exported):
        expected, found = predictor.forward(dataset.inputs(numbers)), forward(rows)
        before.add(dataset, numbers, expected)
        after.add(dataset, numbers, found)
        differences += [
            difference(target, expected[target.key], found[target.key]) for target in exported.encoding.targets
        ]
    if (mean := np.concatenate(differences).mean()) > QUANTISED_TOLERANCE:
        raise JobError(f"once quantised, its predictions differ by {mean:.2g} of the target's scale on average")
    changes = [
        {"target": target, "metric": name, "before": value, "after": after.result()[target][name]}
        for target, scores in before.result().items()
        for name, value in scores.items()
        if name not in ("rows", "baseline")
    ]
    return {"split": held_out(predictor), "changes": changes}
