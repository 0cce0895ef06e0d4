"""Loads an export through its own example, and compares what it says with `predict`."""

import runpy
import sys
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from dlcli import backend
from dlcli.data.columns.date import Date
from dlcli.data.columns.number import Number
from dlcli.data.columns.tags import Tags, tag_sets
from dlcli.data.dataset import Dataset
from dlcli.data.sources.typed import from_memory
from dlcli.data.table import Array, Column, Origin
from dlcli.errors import InputError, JobError
from dlcli.evaluation.scorer import Scorer
from dlcli.events import log
from dlcli.inference.conversion import difference, require_agreement
from dlcli.inference.export.core import Core, Port
from dlcli.inference.parts import Selection, parts
from dlcli.inference.scoring import held_out
from dlcli.rundir.files import write_json

MADE_UP_ROWS, REAL_ROWS = 16, 128
QUANTISED_TOLERANCE = 0.1  # the mean difference, as a share of the target's scale
Rows = list[dict[str, Any]]


def _plain(port: Port, column: Column) -> list[Any]:
    """The cells as a caller of the export would give them."""
    encoder = port.column
    if isinstance(encoder, Number):
        return [None if np.isnan(value) else value for value in encoder.values(column).tolist()]
    if isinstance(encoder, Date):
        return [
            None if np.isnan(value) else str(np.datetime64(round(value * 1e6), "us")).removesuffix(".000000")
            for value in encoder.seconds(column)
        ]
    if isinstance(encoder, Tags):
        return [encoder.separator.join(sorted(tags)) for tags in tag_sets(column, encoder.separator)]
    if encoder.type in ("category", "text"):
        return (column.texts() if encoder.type == "text" else column.strings()).to_pylist()
    return list(encoder.encode(column))


def _as_rows(core: Core, cells: Callable[[Port], Column], count: int) -> Rows:
    columns = {}
    for name, port in core.ports.items():
        values, steps = _plain(port, cells(port)), port.item.steps
        columns[name] = [values[row * steps : (row + 1) * steps] for row in range(count)] if steps else values
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _made_up(core: Core, count: int) -> tuple[Rows, dict[str, Array]]:
    """Rows with missing and unseen values, and the same rows as `predict` encodes them."""
    rng = np.random.default_rng(0)
    values = {name: port.column.example(count * (port.item.steps or 1), rng) for name, port in core.ports.items()}
    chunks, arrays = {}, dict[str, Array]()
    for item in core.encoding.inputs:
        chunks[item.name] = from_memory(
            {column.name: values["future_" * item.ahead + column.name] for column in item.columns}, Origin("sample")
        )
        arrays |= {
            key: array.reshape(count, *item.specs()[key][0]) for key, array in item.pack(chunks[item.name]).items()
        }
    return _as_rows(core, lambda port: chunks[port.item.name][port.column.name], count), arrays


def _real(core: Core) -> Iterator[tuple[Rows, Dataset, Array]]:
    for dataset, all_rows in parts(core.predictor, Selection(split=held_out(core.predictor)), with_labels=True):
        for rows in np.array_split(all_rows, len(all_rows) // min(REAL_ROWS, core.predictor.batch_rows) + 1):
            timeline = dataset.timeline
            chunks = {
                ahead: dataset.table.take(
                    (timeline.ahead(rows) if ahead else timeline.history(rows)).ravel() if timeline else rows
                )
                for ahead in (False, True)
            }
            yield _as_rows(core, lambda port: chunks[port.item.ahead][port.column.name], len(rows)), dataset, rows  # noqa: B023


def write_sample(core: Core, folder: Path) -> None:
    """Made up, so that an export carries none of the training data's rows."""
    from PIL import Image

    rows, _ = _made_up(core, 2)
    for number, row in enumerate(rows):
        for name, value in row.items():
            if isinstance(value, np.ndarray) and core.ports[name].column.type == "image" and value.shape[-1] in (1, 3):
                row[name] = f"sample_{core.safe_names[name]}_{number}.png"
                Image.fromarray(value.squeeze(-1) if value.shape[-1] == 1 else value).save(folder / row[name])
            elif isinstance(value, np.ndarray | list):
                row[name] = [each.tolist() if isinstance(each, np.ndarray | np.generic) else each for each in value]
    write_json(folder / "sample.json", rows)


def _load(core: Core, folder: Path) -> Callable[[Rows], dict[str, Array]]:
    """The export's example, as a function that answers in the predictor's form."""
    bytecode, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    sys.path.insert(0, str(folder))
    theirs = sys.modules.pop("prepare", None)
    try:
        with backend.quiet():
            predict = runpy.run_path(str(folder / "example.py"))["predict"]
    finally:
        sys.path.remove(str(folder))
        sys.dont_write_bytecode = bytecode
        sys.modules.pop("prepare", None)
        sys.modules.update({"prepare": theirs} if theirs else {})

    def forward(rows: Rows) -> dict[str, Array]:
        with backend.quiet():
            outputs, found = predict(rows), {}
        for target in core.encoding.targets:
            name = core.output_name(target)
            values = outputs[
                name + ("" if not target.has_classes else "_score" if target.output == "scores" else "_prob")
            ]
            found[target.key] = (values[:, 1:] if target.kind == "binary" else values).reshape(len(rows), *target.shape)
            if name in core.labels and list(outputs[name]) != [
                target.classes[index] for index in target.decide(found[target.key])
            ]:
                raise JobError(f"its labels for '{target.name}' do not follow from its probabilities")
        return found

    return forward


def require_same(core: Core, folder: Path) -> int:
    """Returns the number of rows that were compared."""
    samples = [_made_up(core, 1), _made_up(core, MADE_UP_ROWS)]
    try:
        samples += [(rows, dataset.inputs(numbers)) for rows, dataset, numbers in islice(_real(core), 1)]
    except InputError:
        log.warning("The run's data is not here, so the export is checked on made-up rows only")
    forward = _load(core, folder)
    for rows, arrays in samples:
        require_agreement(core.encoding.targets, core.predictor.forward(arrays), forward(rows))
    require_agreement(core.encoding.targets, forward(rows), forward(rows))  # nothing random is left in it
    return sum(len(rows) for rows, _ in samples)


def metric_changes(core: Core, folder: Path) -> dict[str, Any]:
    """What quantisation does to the held-out scores."""
    predictor, forward = core.predictor, _load(core, folder)
    before, after = (Scorer(predictor.config, core.encoding.targets, predictor.outside_metrics) for _ in range(2))
    differences = []
    for rows, dataset, numbers in _real(core):
        expected, found = predictor.forward(dataset.inputs(numbers)), forward(rows)
        before.add(dataset, numbers, expected)
        after.add(dataset, numbers, found)
        differences += [difference(target, expected[target.key], found[target.key]) for target in core.encoding.targets]
    if (mean := np.concatenate(differences).mean()) > QUANTISED_TOLERANCE:
        raise JobError(f"once quantised, its predictions differ by {mean:.2g} of the target's scale on average")
    changes = [
        {"target": target, "metric": name, "before": value, "after": after.result()[target][name]}
        for target, scores in before.result().items()
        for name, value in scores.items()
        if name not in ("rows", "baseline")
    ]
    return {"split": held_out(predictor), "changes": changes}
