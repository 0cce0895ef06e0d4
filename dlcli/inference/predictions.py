"""The model's outputs as columns in the user's own words and units."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from dlcli.columns.mask import Mask
from dlcli.columns.tags import Tags
from dlcli.data.table import Array, Chunk
from dlcli.encoding.dataset import Dataset
from dlcli.encoding.encoding import Encoding
from dlcli.encoding.places import place_columns
from dlcli.errors import InputError, JobError, suggest
from dlcli.evaluation.scorer import row_errors
from dlcli.inference.parts import Selection, observed, parts, series
from dlcli.inference.predictor import Arrays, Predictor
from dlcli.targets.base import Target
from dlcli.targets.predictions import Predictions


@dataclass(frozen=True)
class Options:
    columns: Sequence[str] | None = None
    layer: str | None = None
    threshold: float | None = None
    with_actual: bool = False  # add each target's own column, as NAME_actual
    places: Sequence[str] = ()  # add these of `row` and `file`, even beside an id


def class_values(target: Target) -> Any:
    is_whole = all(re.fullmatch(r"0|-?[1-9]\d{0,17}", name) for name in target.classes)
    return np.array(target.classes, np.int64) if is_whole else pa.array(target.classes, pa.string())


def _add_target(into: Predictions, target: Target, predicted: Array, threshold: float | None) -> None:
    if not np.isfinite(predicted).all():
        raise JobError(
            f"The model's prediction of '{target.name}' is not a number. Look for inputs far outside the training"
            " data's range."
        )
    name, columns = target.name, into.columns
    if not target.has_classes:
        if target.is_picture:
            into.whole[name] = np.clip(predicted * 255 + 0.5, 0, 255).astype(np.uint8)
        else:
            (into.whole if target.source else columns)[name] = predicted.reshape(-1) if target.is_number else predicted
        return
    chosen = target.decide(predicted, threshold)
    if isinstance(target.encoder, Mask):
        (into.whole if target.is_picture else columns)[name] = np.array(target.encoder.codes, np.int32)[chosen]
        flat = chosen.reshape(len(chosen), -1)
        columns |= {
            f"{name}_share_{word}": (flat == index).mean(1, np.float32) for index, word in enumerate(target.classes)
        }
        return
    if isinstance(target.encoder, Tags):
        columns[name] = pa.array(
            [target.encoder.separator.join(target.classes[index] for index in np.flatnonzero(row)) for row in chosen],
            pa.string(),
        )
    else:
        columns[name] = class_values(target).take(chosen)
        into.truths |= {name} if {word.lower() for word in target.classes} == {"true", "false"} else set()
    kind = "score" if target.output == "scores" else "prob"
    each = (
        np.hstack([-predicted if kind == "score" else 1 - predicted, predicted])
        if target.kind == "binary"
        else predicted
    )
    columns |= {f"{name}_{kind}_{word}": values for word, values in zip(target.classes, each.T.copy(), strict=True)}


def _unused(name: str, encoding: Encoding) -> str:
    return name + "_number" * (name in (encoding.order, *(target.name for target in encoding.targets)))


def _pick(found: Predictions, raw: Chunk, options: Options) -> Predictions:
    """A name means the prediction where there is one; the input's column is then NAME_actual."""
    if options.with_actual:
        found.columns |= {
            f"{name}_actual": raw.columns[name] for name in list(found.columns)[1:] if name in raw.columns
        }
    if wanted := options.columns:
        made = found.columns | found.whole
        available = {
            (f"{name}_actual" if name in made else name): values for name, values in raw.columns.items()
        } | made
        if absent := [name for name in wanted if name not in available]:
            raise InputError(
                *(f"--columns: there is no column '{name}'. {suggest(name, available)}" for name in absent)
            )
        found.columns, found.whole = (
            {name: available[name] for name in wanted},
            {name: found.whole[name] for name in wanted if name in found.whole},
        )
    return found


def predictions(predictor: Predictor, selection: Selection, options: Options) -> Iterator[Predictions]:
    encoding = predictor.encoding
    if options.threshold is not None:
        decided = [target for target in encoding.targets if target.kind in ("binary", "multilabel")]
        if not decided or (decided[0].output != "scores" and not 0 <= options.threshold <= 1):
            raise InputError(
                "--threshold is a probability from 0 to 1, and needs a target with two classes or with tags."
            )
    forward = predictor.layer_forward(options.layer) if options.layer else predictor.forward
    if encoding.window and selection.data is not None:
        dataset = series(predictor, selection)
        history, future, times = next_windows(dataset, selection.label)
        yield _forecast(
            dataset,
            forward(dataset.windows(history, future)),
            np.repeat(history[:, -1:], times.shape[1], 1),
            times,
            options,
            False,
        )
        return
    recorded = predictor.record["data"].get("places", {}) if selection.data is None else {}
    places = options.places or recorded.get(selection.label, ())
    for dataset, rows in parts(predictor, selection, with_labels=False):
        if timeline := dataset.timeline:
            yield _forecast(
                dataset,
                forward(dataset.inputs(rows)),
                timeline.ahead(rows),
                timeline.clock[timeline.ahead(rows)],
                options,
                True,
            )
            continue
        raw, outputs = dataset.table.chunks[0], forward(dataset.arrays)
        id_column = encoding.id_column(raw)
        found = Predictions(
            {id_column: raw.columns[id_column]} if id_column else {_unused("row", encoding): np.asarray(raw.rows)},
            rows=raw.rows,
        )
        found.columns |= place_columns(raw, places, _unused("row", encoding), [id_column or ""])
        if options.layer:
            found.columns |= outputs
        for target in [] if options.layer else encoding.targets:
            _add_target(found, target, outputs[target.key], options.threshold)
            if target.source:
                found.columns[f"{target.name}_error"] = row_errors(
                    target, dataset.truth(target, rows), outputs[target.key]
                ).astype(np.float32)
        yield _pick(found, raw, options)


def model_inputs(predictor: Predictor, selection: Selection) -> dict[str, Array]:
    if predictor.encoding.window:
        dataset = series(predictor, selection)
        return dataset.windows(*next_windows(dataset, selection.label)[:2])
    pieces = [dataset.arrays for dataset, _ in parts(predictor, selection, with_labels=False)]
    return {key: np.concatenate([piece[key] for piece in pieces]) for key in pieces[0]}


def next_windows(dataset: Dataset, label: str) -> tuple[Array, Array, Array]:
    assert dataset.timeline
    return dataset.timeline.frontier(observed(dataset), label)


def _forecast(
    dataset: Dataset, outputs: Arrays, rows: Array, times: Array, options: Options, is_past: bool
) -> Predictions:
    """A row for each window and step. `rows` name each one's series; if `is_past`, they are the rows forecast."""
    encoding, timeline = dataset.encoding, dataset.timeline
    assert timeline and encoding.order
    if options.layer:
        rows, times = rows[:, :1], times[:, :1]
    group = [timeline.window.series] if timeline.window.series else []
    raw = dataset.table.take(rows.ravel(), None if is_past and (options.columns or options.with_actual) else group)
    found = Predictions({name: raw.columns[name] for name in group})
    found.columns[encoding.order] = pa.array(timeline.spell(times.ravel()))
    found.columns |= (
        outputs if options.layer else {_unused("step", encoding): np.tile(np.arange(1, times.shape[1] + 1), len(times))}
    )
    for target in [] if options.layer else encoding.targets:
        _add_target(found, target, outputs[target.key], None)
    return _pick(found, raw, options)
