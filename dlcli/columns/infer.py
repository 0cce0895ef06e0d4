"""Finds a column's type from a sample of its cells, by asking each registered type in turn."""

from contextlib import suppress

import numpy as np
import pyarrow as pa

from dlcli.columns.sample import QUICK_ROWS, Sample
from dlcli.data.table import Column, Table, subsample
from dlcli.errors import InputError
from dlcli.registry import COLUMN_TYPES


def infer_type(sample: Sample) -> str:
    if declared := _declared_type(sample.first):
        return declared
    return next(name for name, column_type in COLUMN_TYPES.items() if column_type.recognises(sample))


def infer_target_type(sample: Sample) -> str:
    as_input = infer_type(sample)
    claims = (name for name, column_type in COLUMN_TYPES.items() if column_type.recognises_target(sample, as_input))
    return next(claims, as_input)


def _declared_type(column: Column) -> str | None:
    """What the source itself says."""
    origin = column.origin
    if origin.is_folder and column.name in COLUMN_TYPES:  # a folder's files are in a column called after their type
        return column.name
    if column.name in origin.categories:
        return "category"
    return getattr(origin.loaders.get(column.name), "column_type", None)


def single_value_types(table: Table, names: list[str]) -> dict[str, str]:
    """A quick guess for columns that the model does not read: those of single values that every file has."""
    rows = table.select(subsample(np.ones(len(table), bool), QUICK_ROWS))
    types = {}
    for name in names:
        with suppress(InputError, pa.ArrowException):
            if all(name in chunk.columns for chunk in table.chunks):
                types[name] = infer_type(Sample(list(rows.column(name))))
    return {name: type_name for name, type_name in types.items() if COLUMN_TYPES[type_name].holds_one_value}
