"""Fits the encoders on the training rows, and groups the columns into the model's inputs."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from dlcli.columns import TYPES
from dlcli.columns.category import Category
from dlcli.columns.image import Image, holds_pixels
from dlcli.columns.inputs import Input, is_tabular
from dlcli.data.table import Array, Column
from dlcli.encoding.encoding import Encoding, UniqueNames
from dlcli.errors import InputError, Problems, listing
from dlcli.events import log, progress
from dlcli.files.loading import named_files
from dlcli.preparation import hints
from dlcli.preparation.survey import TABULAR, Survey
from dlcli.splits.splitter import TRAIN
from dlcli.targets.base import Target

PRETRAINED_SIZE = 224


def fit_encoding(found: Survey, earlier: Encoding | None = None) -> Encoding:
    """`earlier` lends its encoders to the columns that it shares with this data."""
    data, keys = found.data, UniqueNames()
    encoders = _fit_features(found, earlier)
    inputs = [
        Input(name=name, key=keys(name), columns=[encoders[column] for column in columns], **_window(found, name))
        for name, columns in _groups(found, encoders, earlier).items()
    ]
    targets = [_fit_target(found, name, keys(name), inputs, earlier) for name in found.targets]
    files = named_files(found.table.chunks[0].origin)
    return Encoding(
        inputs=inputs,
        targets=targets,
        id=data.id,
        file_columns=found.table.names,
        read=data.read,
        files={name: each for name, each in files.items() if name in (*encoders, *found.targets)},
        window=data.window,
        order=data.split.order if isinstance(data.split.order, str) else None,
        order_day_first=found.order_day_first,
    )


def _fit_features(found: Survey, earlier: Encoding | None) -> dict[str, Any]:
    training, problems, encoders = found.assignment == TRAIN, Problems(), dict[str, Any]()
    readers = {kind: hints.readers(found.config, kind) for kind in ("embedding", "pretrained")}
    held_out = (found.assignment > TRAIN) & found.own_rows()
    lent = earlier.columns if earlier else {}
    with progress("Fitting encoders", len(found.features)) as advance:
        for name in found.features:
            with problems.collect():
                kind = found.types[name]
                if name in lent and found.options(name).type in (None, lent[name].type):
                    encoders[name] = lent[name]
                    continue
                implied = _implied(found, name, readers)
                kind, sharers = implied.pop("type", kind), implied.pop("shared_with", [name])
                fitting = replace(found.fitting(name, training, **implied), model=found.config.model)
                fitting = replace(fitting, held_out=partial(found.table.column, name, held_out))
                encoder = TYPES[kind].fit(replace(fitting, pieces=partial(_pieces, found, sharers, training)))
                if encoder.is_constant and not found.data.inputs and name not in (*found.data.columns, *found.targets):
                    found.dropped[name] = "an id" if getattr(encoder, "encoding", "") == "embedding" else "constant"
                elif getattr(encoder, "has_missing", False) and _is_empty(found, name, encoder):
                    found.dropped[name] = "empty"
                else:
                    encoders[name] = encoder
            advance(1)
    if problems.found:
        raise InputError(
            *problems.found,
            "To train without a column, add it to data.drop; to read it another way, state its type under"
            " data.columns.",
        )
    for reason in dict.fromkeys(found.dropped.values()):
        log.info(f"Not used, being {reason}: {listing(name for name, why in found.dropped.items() if why == reason)}")
    if not encoders:
        raise found.config.error(
            ("data",),
            "no column is left to predict from. To use a column that was left out, state its type under data.columns.",
        )
    return encoders


def _pieces(found: Survey, names: list[str], mask: Array) -> Iterator[Column]:
    return (piece for name in names for piece in found.table.column(name, mask))


def _is_empty(found: Survey, name: str, encoder: Any) -> bool:
    stated = found.data.inputs or name in found.data.columns
    columns = found.table.column(name, found.assignment == TRAIN)
    return (
        not stated
        and encoder.type == "number"
        and encoder.low == encoder.high
        and all(np.isnan(encoder.values(c)).all() for c in columns)
    )


def _implied(found: Survey, name: str, readers: dict[str, dict[str | None, Any]]) -> dict[str, Any]:
    """The options that follow from how the model reads the column."""
    kind = found.types[name]
    if preset := _reader(found, name, readers["pretrained"]):
        if kind == "image":
            return {"size": PRETRAINED_SIZE, "channels": 3}
        return {"type": "text", "tokenizer": str(preset.get("preset"))} if kind in ("text", "category") else {}
    if embedding := _reader(found, name, readers["embedding"]):
        # Columns that share an Embedding need one vocabulary.
        sharers = [other for other in found.features if _reader(found, other, readers["embedding"]) == embedding]
        if kind in ("text", "category", "array") or (kind == "number" and not found.options(name).type):
            return {"encode": "ids", "type": "category" if kind == "number" else kind, "shared_with": sharers}
    return {"encode": "one_hot"} if found.reconstructed and kind == "category" else {}


def _reader(found: Survey, name: str, readers: dict[str | None, Any]) -> Any:
    """The layer that reads this column as an input of its own."""
    groups = found.data.inputs or {}
    own: list[str | None] = [group for group, columns in groups.items() if columns == [name]] if groups else [name]
    only = [None] if own and len(groups or found.features) == 1 else []
    return next((readers[key] for key in (*own, *only) if key in readers), None)


def _groups(found: Survey, encoders: dict[str, Any], earlier: Encoding | None) -> dict[str, list[str]]:
    data = found.data
    groups = dict(data.inputs or {})
    if not groups:
        rank = {name: index for index, name in enumerate(earlier.columns if earlier else ())}
        names = sorted(encoders, key=lambda name: rank.get(name, len(rank)))
        tabular = [name for name in names if is_tabular(encoders[name])]
        groups = ({"features": tabular} if tabular else {}) | {
            name + "_" * (name == "features" and bool(tabular)): [name]
            for name in names
            if not is_tabular(encoders[name])
        }
    if data.window and data.window.known:
        groups["future"] = data.window.known
    for name, columns in groups.items():
        alone = [column for column in columns if not is_tabular(encoders[column])]
        if not columns or (alone and len(columns) > 1):
            raise found.config.error(
                ("data", "inputs", name),
                f"an input is one or more {', '.join(TABULAR)} columns, or a single other one. Give {listing(alone)}"
                " its own.",
            )
    return groups


def _window(found: Survey, name: str) -> dict[str, Any]:
    if not (window := found.data.window):
        return {}
    return {"steps": window.horizon, "ahead": True} if name == "future" and window.known else {"steps": window.length}


def _fit_target(found: Survey, name: str, key: str, inputs: list[Input], earlier: Encoding | None) -> Target:
    options, training = found.options(name), (found.assignment == TRAIN) & found.labelled
    if name in found.reconstructed:
        source = next((item for item in inputs if item.name == name), None)
        if source is None or source.embedded() or source.id_count:
            raise found.config.error(
                ("data", "target"),
                f"'{name}' cannot be reconstructed: it must be an input of images, arrays, numbers or one-hot"
                " categories.",
            )
        if source.is_packed:
            return Target(name=name, key=key, kind="regression", shape=list(source.shape), source=name)
        return Target.of(source.columns[0], key, options, None, None).model_copy(update={"source": name})
    kind, horizon = found.types[name], found.data.window.horizon if found.data.window else None
    implied = {}
    images = [item.columns[0] for item in inputs if isinstance(item.columns[0], Image)]
    if images and kind in ("mask", "image") and not holds_pixels(found.table.chunks[0][name]):
        implied["size"] = images[0].size
    rows = found.own_rows() & found.labelled if kind in ("tags", "mask") else training  # these only list their classes
    encoder = found.classes.get(name) or TYPES[kind].fit(found.fitting(name, rows, is_target=True, **implied))
    counts = None
    if isinstance(encoder, Category) and len(encoder.values) == 2:
        counts = np.sum(
            [np.bincount(encoder.encode(column), minlength=3)[1:] for column in found.table.column(name, training)],
            axis=0,
        )
    target = Target.of(encoder, key, options, counts, horizon)
    before = next((other for other in (earlier.targets if earlier else []) if other.name == name), None)
    if before and before.is_number and target.is_number and not options.scale:
        target.shift, target.spread = before.shift, before.spread
    if before and before.kind == "binary" and set(before.classes) == set(target.classes) and not options.positive:
        target.classes = before.classes
    return target
