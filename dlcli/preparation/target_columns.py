"""Which columns a job predicts, and their types."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from dlcli.columns.base import Fitting
from dlcli.columns.infer import infer_target_type, infer_type
from dlcli.columns.sample import Sample
from dlcli.columns.whole_numbers import TargetHints, classes_or_quantity
from dlcli.config.column_names import PACKED_INPUT
from dlcli.config.schema import Data
from dlcli.data import sources
from dlcli.data.table import Array, Table, subsample
from dlcli.errors import listing
from dlcli.events import log
from dlcli.registry import COLUMN_TYPES
from dlcli.targets.base import kinds_for
from dlcli.targets.raw_labels import RawLabels
from dlcli.tasks.base import Task

SAMPLE_ROWS = 200_000
MOST_RARE_CLASSES = 50  # with more, and a different one in most rows, a column is no set of classes


@dataclass(frozen=True)
class TargetNames:
    """The targets, as the config or the source names them."""

    all: list[str]
    reconstructed: list[str]  # those that name an input
    unused_labels: str | None  # the source's own target, which a reconstruction must not read

    @property
    def columns(self) -> list[str]:
        """Those whose labels are a column."""
        return [name for name in self.all if name not in self.reconstructed]


@dataclass(frozen=True)
class TargetColumns:
    """The targets, with the type and the labels of each that is a column."""

    names: TargetNames
    types: dict[str, str]
    labels: dict[str, RawLabels]
    labelled: Array  # which rows have the labels that the task needs

    @property
    def stratifier(self) -> RawLabels:
        """The target by which splits are stratified: the first with classes, or else the first with values."""
        preference = ["classes", "values", None]
        return min(self.labels.values(), key=lambda each: preference.index(each.strata_are), default=RawLabels(""))

    def outcomes(self, table: Table, mask: Array) -> list[Array]:
        """Each target that can be correlated with other columns, at these rows."""
        comparable = [labels for labels in self.labels.values() if labels.strata_are]
        outcomes = [labels.outcomes(list(table.column(labels.name, mask))) for labels in comparable]
        return [each for each in outcomes if each is not None]


def own_rows(data: Data, table: Table) -> Array:
    """All but the rows of the files that the config names for validation and test."""
    apart = [name for name in ("validation", "test") if isinstance(getattr(data.split, name), str)]
    return np.concatenate([np.full(len(chunk), chunk.origin.split not in apart) for chunk in table.chunks])


def name_targets(data: Data, table: Table, task: Task) -> TargetNames:
    default = sources.default_target(data.path, table.chunks[0])
    targets = list(dict.fromkeys(data.target)) or ([default] if default else [])
    if not targets:
        raise data.error(
            ("data", "target"), f"name the column to predict. The columns are: {listing(table.names, 40)}."
        )
    apart = {*targets, *data.drop, default, data.id, data.weight, data.split.column}
    has_no_features = apart.issuperset(table.names) and not data.inputs and task.rows_are_examples
    reconstructed = [
        name
        for name in targets
        if _names_an_input(data, table, name) or (has_no_features and _is_tensor(data, table, name))
    ]
    is_default_unused = reconstructed and default not in (*targets, *data.columns) and not data.inputs
    return TargetNames(targets, reconstructed, default if is_default_unused else None)


def _names_an_input(data: Data, table: Table, name: str) -> bool:
    groups = data.inputs or {PACKED_INPUT: []}
    return name in groups and (name not in table.names or groups[name] == [name])


def _is_tensor(data: Data, table: Table, name: str) -> bool:
    if name not in table.names:
        return False
    column_type = COLUMN_TYPES[data.column(name).type or infer_type(Sample([table.chunks[0][name]]))]
    return column_type.is_tensor and column_type.can_be_input


def type_targets(
    data: Data, table: Table, task: Task, names: TargetNames, hints: Mapping[str, TargetHints]
) -> TargetColumns:
    own = own_rows(data, table)
    sampled = subsample(own, SAMPLE_ROWS)
    types = {}
    labels = {}
    # A row that is an example needs every label. In a series, each target may have gaps of its own.
    join = np.logical_and if task.rows_are_examples else np.logical_or
    labelled = np.full(len(table), task.rows_are_examples or not names.columns)
    for name in names.columns:
        stated = data.column(name)
        types[name] = stated.type or _infer(data, task, Sample(list(table.column(name, sampled))), hints[name])
        _require_predictable(data, task, name, types[name])
        fitting = Fitting(name, table.pieces(name, own), stated, is_target=True)
        labels[name] = kinds_for(types[name])[0].preview(fitting)
        labelled = join(labelled, table.map(name, labels[name].is_labelled))
    if not labelled.any():
        raise data.error(("data", "target"), f"no row has a value for {listing(names.all)}.")
    missing = int((~labelled).sum())
    if missing and task.rows_are_examples:
        log.warning(f"Left out {missing:,} of {len(table):,} rows that have no {' or no '.join(names.all)}")
    return TargetColumns(names, types, labels, labelled)


def _infer(data: Data, task: Task, sample: Sample, hints: TargetHints) -> str:
    name = sample.first.name
    inferred = infer_target_type(sample)
    if COLUMN_TYPES[inferred].is_quantity and not task.target_type:
        return classes_or_quantity(sample, data.column(name), hints)
    if COLUMN_TYPES[inferred].is_label and not (sample.first.origin.is_folder and name == "label"):
        words = {word for piece in sample.pieces for word in piece.distinct()[0]}
        if len(words) > max(MOST_RARE_CLASSES, len(sample) / 2):
            raise data.error(
                ("data", "target"),
                f"'{name}' has a different value in most rows, such as {sample.pieces[0].cell(0)}, so it is neither"
                " classes nor a number.",
            )
    return inferred


def _require_predictable(data: Data, task: Task, name: str, column_type: str) -> None:
    if kinds_for(column_type) and task.target_type in (None, column_type):
        return
    predictable = [other for other in COLUMN_TYPES if kinds_for(other)]
    wanted = f"a {task.target_type}" if task.target_type else f"one of {listing(sorted(predictable))}"
    raise data.error(
        ("data", "target"),
        f"'{name}' holds {column_type}, but this target must be {wanted}. State its type under data.columns.",
    )
