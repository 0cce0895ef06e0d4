"""Which columns a model reads, and their types."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from dlcli.columns.codes import CODE_TYPE, find_codes
from dlcli.columns.infer import infer_type
from dlcli.columns.sample import Sample
from dlcli.config.columns import ColumnConfig
from dlcli.config.schema import Data
from dlcli.data.sources.folders import PATH_COLUMN
from dlcli.data.table import Array, Table, subsample
from dlcli.errors import Problems, listing
from dlcli.events import log
from dlcli.preparation.target_columns import TargetColumns
from dlcli.registry import COLUMN_TYPES
from dlcli.tasks.base import Task

# The sample from which types are inferred.
MOST_ROWS = 20_000
FEWEST_ROWS = 1000
MOST_CELLS = 2_000_000
ROWS_OF_ARRAYS = 500


@dataclass(frozen=True)
class FeatureColumns:
    """The columns that a model may read, and those that it must not."""

    types: dict[str, str]
    dropped: dict[str, str]  # each with the reason

    def without(self, reasons: Mapping[str, str]) -> "FeatureColumns":
        types = {name: kind for name, kind in self.types.items() if name not in reasons}
        return FeatureColumns(types, {**self.dropped, **reasons})


def type_features(
    data: Data, table: Table, task: Task, targets: TargetColumns, training: Array, strata: Array
) -> FeatureColumns:
    names = _candidates(data, table, task, targets)
    sampled = subsample(training, _sample_rows(table, len(names)))
    rows = table.select(sampled)
    sorted_by = targets.stratifier.strata_are if _is_sorted(strata[sampled]) else None
    asked_for = {*data.columns, *targets.names.all, *task.required_features}
    types = {}
    dropped = {targets.names.unused_labels: "the labels"} if targets.names.unused_labels else {}
    problems = Problems()
    for name in names:
        with problems.collect():
            sample = Sample(list(rows.column(name)))
            type_name = targets.types.get(name) or data.column(name).type or infer_type(sample)
            column_type = COLUMN_TYPES[type_name]
            if data.inputs or name in asked_for:
                types[name] = type_name
            elif name == data.split.group:
                dropped[name] = "the split's groups"
            elif len(names) > 1 and column_type.is_row_id(sample, table.names, sorted_by):
                dropped[name] = "an id"
            elif reason := task.why_unused(name, column_type.is_quantity):
                dropped[name] = reason
            else:
                types[name] = type_name
    problems.raise_any()
    return FeatureColumns(types, dropped)


def _candidates(data: Data, table: Table, task: Task, targets: TargetColumns) -> list[str]:
    if data.inputs:
        stated = [name for columns in data.inputs.values() for name in columns]
        return list(dict.fromkeys([*stated, *task.required_features]))
    apart = {data.id, data.weight, data.split.column, targets.names.unused_labels, *data.drop}
    if task.rows_are_examples:
        apart.update(targets.names.columns)
    if table.chunks[0].origin.is_folder:
        apart.add(PATH_COLUMN)
    return [name for name in table.names if name not in apart or name in task.required_features]


def _sample_rows(table: Table, columns: int) -> int:
    if any(isinstance(values, np.ndarray) for values in table.chunks[0].columns.values()):
        return ROWS_OF_ARRAYS
    return max(FEWEST_ROWS, min(MOST_ROWS, MOST_CELLS // max(columns, 1)))


def _is_sorted(strata: Array) -> bool:
    """Whether the rows come class by class, or from the target's lowest range to its highest."""
    return 0 < int(np.count_nonzero(np.diff(strata))) < len(np.unique(strata))


def with_codes(
    data: Data, table: Table, targets: TargetColumns, features: FeatureColumns, training: Array, lent: Collection[str]
) -> FeatureColumns:
    """Whole numbers that only name something, such as a user or a shop, are no quantities."""
    settled = {*lent, *targets.names.all, *data.split.order_columns}
    numbers = [
        name
        for name, type_name in features.types.items()
        if COLUMN_TYPES[type_name].is_quantity and name not in settled and not _is_stated(data.column(name), type_name)
    ]
    if targets.names.reconstructed or not numbers:
        return features
    codes = find_codes(table, numbers, training & targets.labelled, partial(targets.outcomes, table))
    for why, names in codes.items():
        log.info(
            f"Taken as categories, being ids that repeat ({why}): {listing(names)}. To keep one a quantity, set"
            f" data.columns.{names[0]} to number"
        )
    return replace(features, types=features.types | {name: CODE_TYPE for names in codes.values() for name in names})


def _is_stated(column: ColumnConfig, type_name: str) -> bool:
    """Whether the config gives the column this type, or one of the type's options."""
    return bool(column.type or column.options.keys() & COLUMN_TYPES[type_name].Options.model_fields)
