"""The data of a job: read, typed, split, encoded and audited. Nothing here needs Keras."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from dlcli.columns.base import Settings
from dlcli.columns.inputs import Input
from dlcli.config.column_names import match_column_names
from dlcli.config.load import with_defaults
from dlcli.config.schema import Config, Data
from dlcli.data.table import SPLITS, Array, Table
from dlcli.encoding.dataset import Dataset, encode_table
from dlcli.encoding.encoding import Encoding
from dlcli.encoding.fingerprint import Fingerprint
from dlcli.errors import listing
from dlcli.events import log
from dlcli.preparation.audit import audit
from dlcli.preparation.checks import check_maps_by_target
from dlcli.preparation.encoders import fit_encoding
from dlcli.preparation.load import read_table
from dlcli.preparation.survey import Survey, survey
from dlcli.recipes.recipe import NoDefaultModel
from dlcli.rundir.directory import RunDir
from dlcli.splits.ancestry import Ancestry
from dlcli.splits.splitter import TRAIN, VALIDATION, load_splits

Defaults = Mapping[str, object]  # what the data decides, as a config beneath the user's


@dataclass(frozen=True)
class Description:
    """The data, short of encoding it: enough for `init` and `summary`."""

    survey: Survey
    encoding: Encoding
    dropped: dict[str, str]  # each column that is left out, with the reason
    defaults: Defaults
    default_model: str | None  # in words, if the config has no model


@dataclass(frozen=True)
class _SplitRows:
    """What is kept of a `Description`. The rest has several numbers for each row, and is freed before encoding."""

    data: Data
    table: Table
    encoding: Encoding
    assignment: Array
    used_up: list[str]  # the splits that are empty because ancestors have learnt from their rows
    findings: list[str]
    ancestry: Ancestry
    defaults: Defaults
    dropped: list[str]
    default_model: str | None


@dataclass(frozen=True)
class PreparedData:
    """The second stage of a job."""

    dataset: Dataset
    assignment: Array  # each row's split
    fingerprint: str
    findings: list[str]
    defaults: Defaults = field(default_factory=dict)
    dropped: list[str] = field(default_factory=list)
    ancestry: Ancestry = field(default_factory=Ancestry)  # the rows that this run and its ancestors learn from


def complete(config: Config, table: Table, defaults: Defaults) -> Config:
    """The config, with the data's spelling of its columns and all that the data decides."""
    return with_defaults(match_column_names(config, table.names), defaults)


def describe_data(
    config: Config, table: Table | None = None, assignment: Array | None = None, earlier: Encoding | None = None
) -> Description:
    table = table or read_table(config)
    config = match_column_names(config, table.names)
    surveyed = survey(config, table, assignment, earlier)
    fitted = fit_encoding(surveyed, earlier)
    check_maps_by_target(config, surveyed.targets.names.all)
    encoding = fitted.encoding
    defaults: dict[str, object] = {"data": _data_defaults(surveyed, encoding)}
    if encoding.task.refits:
        defaults["training"] = {"refit": True}
    if config.model:
        return Description(surveyed, encoding, fitted.dropped, defaults, None)
    rows = int(surveyed.draw.training.sum())
    try:
        recipe = encoding.task.recipe(encoding, rows)
    except NoDefaultModel as error:
        raise config.error(("model",), str(error)) from None
    has_validation = bool((surveyed.draw.assignment == VALIDATION).any())
    model = recipe.config(config.training, rows, has_validation, has_own_loss=bool(config.loss))
    return Description(surveyed, encoding, fitted.dropped, defaults | model, recipe.about)


def _data_defaults(surveyed: Survey, encoding: Encoding) -> Defaults:
    columns: dict[str, Settings] = {name: encoder.settings() for name, encoder in encoding.columns.items()}
    for target in encoding.column_targets:
        columns[target.name] = {**target.settings(), **columns.get(target.name, {})}
    for name, files in encoding.files.items():
        columns[name] = {**columns[name], "folder": files.folder}
    split: dict[str, object] = dict(surveyed.draw.splitter.fractions())
    if surveyed.data.split.order:
        split["order"] = surveyed.data.split.order
    return {"target": surveyed.targets.names.all, "columns": columns, "split": split, **encoding.task.settings()}


def load_data(
    config: Config, table: Table | None = None, assignment: Array | None = None, earlier: Encoding | None = None
) -> PreparedData:
    data = _encode(config, _split_rows(config, describe_data(config, table, assignment, earlier)))
    if _crowds_memory(data.dataset.table, config.runtime.memory_bytes // 2):  # training reads no raw row
        data = replace(data, dataset=replace(data.dataset, table=Table.collect(data.dataset.table.chunks, budget=0)))
        pa.default_memory_pool().release_unused()
    return data


def _crowds_memory(table: Table, budget: int) -> bool:
    """Whether it is large, but not so large that it is on disk already."""
    return budget / 4 < sum(chunk.nbytes for chunk in table.chunks) <= budget


def _encode(config: Config, split: _SplitRows) -> PreparedData:
    fingerprint = Fingerprint(split.encoding)
    digest = fingerprint.of(split.table.chunks)
    budget = config.runtime.memory_bytes // 2
    dataset = encode_table(split.encoding, split.table, split.assignment, budget, split.data.weight)
    fingerprint.require_same_images()
    _require_splits(split, dataset)
    dataset = _with_priors(dataset)
    _announce(dataset, split.default_model)
    findings = [*split.findings, *audit(dataset)]
    for finding in findings:
        log.warning(finding)
    return PreparedData(dataset, split.assignment, digest, findings, split.defaults, split.dropped, split.ancestry)


def _split_rows(config: Config, description: Description) -> _SplitRows:
    surveyed = description.survey
    separation = surveyed.separation
    assignment = surveyed.draw.assignment
    is_refitted = config.training.refit if "refit" in config.training.model_fields_set else surveyed.task.refits
    roles = np.where(assignment == VALIDATION, TRAIN, assignment) if is_refitted else assignment
    return _SplitRows(
        data=surveyed.data,
        table=surveyed.table,
        encoding=description.encoding,
        assignment=assignment,
        used_up=separation.used_up(assignment),
        findings=list(separation.findings(assignment)),
        ancestry=separation.ancestry(roles),
        defaults=description.defaults,
        dropped=list(description.dropped),
        default_model=description.default_model,
    )


def reload_data(config: Config, run: RunDir) -> PreparedData:
    data = config.require_data()
    encoding = Encoding.load(run)
    table = read_table(config, encoding)
    fingerprint = Fingerprint(encoding)
    digest = fingerprint.of(table.chunks)
    fingerprint.require(run, data.path, "Restore it, or start a new run with training.init_from.")
    # What was chosen on the validation rows is chosen again once training ends.
    encoding = encoding.with_targets(
        target.uncalibrated()
        if target.corrects_outputs or target.calibrated_option(data.column(target.name))
        else target
        for target in encoding.targets
    )
    assignment = load_splits(run)
    dataset = encode_table(encoding, table, assignment, config.runtime.memory_bytes // 2, data.weight)
    fingerprint.require_same_images()
    return PreparedData(dataset, assignment, digest, run.record().data.findings)


def _require_splits(split: _SplitRows, dataset: Dataset) -> None:
    """A split may be empty if the config does not ask for it, or if ancestors have learnt from all its rows."""
    for name in SPLITS:
        is_asked_for = name == "train" or getattr(split.data.split, name)
        if is_asked_for and name not in (*dataset.splits, *split.used_up):
            cause = split.encoding.task.empty_split_cause
            raise split.data.error(("data", "split", name), f"the {name} split is empty. {cause}")


def _with_priors(dataset: Dataset) -> Dataset:
    pieces = dataset.pieces(dataset.splits["train"])
    return dataset.with_targets(
        target.with_prior(dataset.truth(target, piece) for piece in pieces) for target in dataset.encoding.targets
    )


def _announce(dataset: Dataset, default_model: str | None) -> None:
    encoding = dataset.encoding
    sizes = ", ".join(f"{len(examples):,} {name}" for name, examples in dataset.splits.items())
    log.info(f"Data: {sizes} {encoding.task.example_name}")
    for item in encoding.inputs:
        log.info(f"Input {item.name}: {_describe_input(item)}")
    for target in encoding.targets:
        log.info(f"Target {target.name}: {target.describe()}")
    dataset.warn()
    if default_model:
        log.info(f"The config has no model, so it gets {default_model}")


def _describe_input(item: Input) -> str:
    if not item.is_packed:
        return item.columns[0].describe()
    by_type: dict[str, list[str]] = {}
    for column in item.columns:
        by_type.setdefault(column.type, []).append(column.name)
    return "; ".join(f"{type_name}: {listing(names, 8)}" for type_name, names in by_type.items())
