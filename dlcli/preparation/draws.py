"""The two draws of the splits: before the inputs are known, and after."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from dlcli.columns.infer import single_value_types
from dlcli.config.schema import Data
from dlcli.data.table import Array, Table
from dlcli.events import log, silenced
from dlcli.preparation.parent import parent_ancestry
from dlcli.preparation.target_columns import TargetColumns
from dlcli.splits.clocks import read_clock
from dlcli.splits.separation import Parent, Separation
from dlcli.splits.splitter import TRAIN, UNUSED, Splitter, given_splits, group_codes
from dlcli.splits.time_order import find_order
from dlcli.splits.times import date_format
from dlcli.tasks.base import Task


@dataclass(frozen=True)
class Draw:
    """Each row's split, and the splitter that drew them."""

    splitter: Splitter
    assignment: Array

    def __post_init__(self) -> None:
        if not self.training.any():
            raise self.splitter.data.error(("data", "split"), "no rows are left to train on.")

    @property
    def training(self) -> Array:
        return self.assignment == TRAIN


def first_draw(data: Data, table: Table, task: Task, targets: TargetColumns, seed: int) -> Draw:
    """By what the config and the source state."""
    given = given_splits(table, data.split.column)
    if task.rows_are_examples:
        given[~targets.labelled] = UNUSED
    groups = group_codes(table, data.split.group) if data.split.group else None
    splitter = Splitter(data, seed, given, targets.stratifier.strata(table, targets.labelled), groups)
    if columns := data.split.order_columns:
        splitter = _in_time_order(splitter, read_clock(table, columns, date_format(data.column(columns[0]))))
    return Draw(splitter, splitter.assign())


def separate(
    first: Splitter, table: Table, task: Task, targets: TargetColumns, inputs: dict[str, str], init_from: str | None
) -> Separation:
    """So that no held-out row is given away: by its neighbour in time, a copy or an ancestor."""
    others = single_value_types(table, [name for name in table.names if name not in inputs])
    clocks = {name: kind for name, kind in (inputs | others).items() if name not in targets.names.all}
    splitter = first
    if order := find_order(first, table, clocks, partial(targets.outcomes, table)):
        split = first.data.split.model_copy(update={"order": order.stated})
        splitter = _in_time_order(replace(first, data=first.data.model_copy(update={"split": split})), order.times)
    parent = Parent(init_from, parent_ancestry(init_from, table)) if init_from else None
    return Separation.of(splitter, table, inputs, others, targets.names.all, task.rows_are_examples, parent)


def final_draw(first: Draw, splitter: Splitter, assignment: Array | None) -> Draw:
    """A fold brings its own `assignment`."""
    if assignment is not None:
        return Draw(splitter, assignment)
    if splitter is first.splitter:
        return first
    with silenced():  # the first draw has said which rows it leaves out
        return Draw(splitter, splitter.assign())


def _in_time_order(splitter: Splitter, times: Array) -> Splitter:
    is_undated = np.isnan(times) & (splitter.given == TRAIN)
    if is_undated.any():
        columns = " or no ".join(splitter.split.order_columns)
        log.warning(f"Left out {is_undated.sum():,} rows that have no {columns}, which orders the splits")
    return replace(splitter, given=np.where(is_undated, np.int8(UNUSED), splitter.given), times=times)
