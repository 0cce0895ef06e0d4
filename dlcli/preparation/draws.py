"""The two steps of a survey that split the rows: before the inputs are known, and after."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from dlcli.columns import infer
from dlcli.config.load import with_defaults
from dlcli.data.numbers import parse_numbers
from dlcli.data.table import Array, subsample
from dlcli.errors import InputError
from dlcli.events import log, silenced
from dlcli.splits.clocks import order_day_first, read_clock
from dlcli.splits.separation import Separation
from dlcli.splits.splitter import TRAIN, UNUSED, Splitter, given_splits, group_codes
from dlcli.splits.time_order import find_order

if TYPE_CHECKING:
    from dlcli.preparation.survey import Survey

QUANTILE_ROWS = 20_000


def first_draw(surveyed: Survey) -> None:
    """By what the config and the source state."""
    table, split = surveyed.table, surveyed.data.split
    given = given_splits(table, split.column)
    if not surveyed.data.window:
        given[~surveyed.labelled] = UNUSED
    groups = group_codes(table, split.group) if split.group else None
    surveyed.splitter = Splitter(surveyed.config, split, given, _strata(surveyed), groups)
    if split.order:
        _order_rows(surveyed)
    surveyed.assignment = surveyed.splitter.assign()
    _require_training_rows(surveyed)


def _order_rows(surveyed: Survey) -> None:
    split = surveyed.data.split
    columns = split.order_columns
    options = surveyed.options(columns[0])
    surveyed.order_day_first = order_day_first(surveyed.table, columns[0], options)
    times = read_clock(surveyed.table, columns, options)
    given = surveyed.splitter.given.copy()
    if (undated := np.isnan(times) & (given == TRAIN)).any():
        log.warning(f"Left out {undated.sum():,} rows that have no {' or no '.join(columns)}, which orders the splits")
        given[undated] = UNUSED
    surveyed.splitter = replace(surveyed.splitter, config=surveyed.config, split=split, given=given, times=times)


def final_draw(surveyed: Survey, assignment: Array | None) -> None:
    """So that no held-out row is given away: by its neighbour in time, a copy or an ancestor."""
    first = surveyed.splitter
    table = surveyed.table
    inputs = {name: surveyed.types[name] for name in surveyed.features}
    others = infer.column_types(table, [name for name in table.names if name not in inputs])
    kinds = {name: kind for name, kind in (inputs | others).items() if name not in surveyed.targets}
    if order := find_order(first, table, kinds, surveyed.outcomes):
        surveyed.config = with_defaults(surveyed.config, {"data": {"split": {"order": order}}})
        _order_rows(surveyed)
    surveyed.separation = Separation.of(surveyed.splitter, table, inputs, others, surveyed.targets)
    surveyed.splitter = surveyed.separation.splitter
    if assignment is not None:
        surveyed.assignment = assignment
    elif surveyed.splitter is not first:
        with silenced():  # the first draw has said which rows it leaves out
            surveyed.assignment = surveyed.splitter.assign()
    _require_training_rows(surveyed)


def _strata(surveyed: Survey) -> Array:
    """The first target's classes, or ranges of its values."""
    if surveyed.classes:
        name, classes = next(iter(surveyed.classes.items()))
        return surveyed.table.map(
            name, lambda column: classes.encode(column).astype(np.min_scalar_type(len(classes.values)))
        )
    if name := next((name for name in surveyed.targets if surveyed.types.get(name) == "number"), ""):
        values = infer.finite_numbers(surveyed.sample(name, subsample(surveyed.labelled, QUANTILE_ROWS)))
        if not len(values):
            raise InputError(f"The target '{name}' is stated to be a number, but holds none.")
        edges = np.quantile(values, np.linspace(0, 1, min(10, len(values) // 20 + 1) + 1)[1:-1])
        return surveyed.table.map(
            name, lambda column: np.searchsorted(edges, parse_numbers(column)[0]).astype(np.uint8)
        )
    return np.zeros(len(surveyed.table), np.uint8)


def _require_training_rows(surveyed: Survey) -> None:
    if not (surveyed.assignment == TRAIN).any():
        raise surveyed.config.error(("data", "split"), "no rows are left to train on.")
