"""Chooses `split.order` for a table that is a time series, where nothing else says how to split it."""

from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from dlcli.columns.codes import UNIX_SECONDS
from dlcli.data.table import Array, Table, subsample
from dlcli.errors import InputError, listing
from dlcli.events import log
from dlcli.registry import COLUMN_TYPES
from dlcli.splits.clocks import Clock, candidate_clocks, read_clock
from dlcli.splits.partition import TRAIN
from dlcli.splits.row_hashes import RowHasher
from dlcli.splits.splitter import Splitter
from dlcli.splits.time_series import MIN_TICKS, Observations, is_series, latest_rows, series_keys
from dlcli.splits.times import date_format

SAMPLE_ROWS = 1000
MAX_CLOCKS = 8
EARLIER_SHARE = 0.9  # of the training rows, before a test file that is their future; series may end apart
MAX_KEYS = 24  # columns that might tell several series apart


class Order(NamedTuple):
    """A clock by which to split the rows."""

    stated: str | list[str]  # as `split.order` would name it
    times: Array


def find_order(
    splitter: Splitter, table: Table, kinds: dict[str, str], outcomes_at: Callable[[Array], list[Array]]
) -> Order | None:
    """`kinds` has the type of each column that is no target."""
    if not _is_open(splitter):
        return None
    is_used = splitter.given == TRAIN
    sample = table.select(subsample(is_used, SAMPLE_ROWS))
    for clock in islice(candidate_clocks(sample, kinds), MAX_CLOCKS):
        try:
            times = read_clock(table, clock.columns, date_format(splitter.data.column(clock.columns[0])))
        except InputError:  # so it is no clock
            continue
        if _overlaps(times[is_used], times[splitter.given > TRAIN]):
            continue
        judged = latest_rows(np.where(is_used, times, np.nan))
        if not judged.any():
            continue
        others = {name: kind for name, kind in kinds.items() if name not in clock.columns}
        is_one_date = len(clock.columns) == 1 and not clock.is_counter
        are_seconds = is_one_date and np.abs(times[judged]).max(initial=0) < UNIX_SECONDS[1]
        for outcomes in outcomes_at(judged):
            if _is_sorted_by_target(clock, times[judged], outcomes):
                continue
            keys = series_keys(partial(_key_columns, table, others, judged))
            if is_series(Observations(times[judged], outcomes, are_seconds, clock.is_beginning), keys):
                log.info(
                    f"The rows are a time series, so they are split by time ({listing(clock.columns)}): the oldest"
                    " train, and the latest are held out. For a random split, set data.split.order to false"
                )
                stated = clock.columns if len(clock.columns) > 1 else clock.columns[0]
                return Order(stated, times)
    return None


def _is_open(splitter: Splitter) -> bool:
    """Whether rows are to be held out, and the config does not say which."""
    split = splitter.split
    is_stated = split.order is not None or split.group
    return not is_stated and any(splitter.fractions().values())


def _overlaps(training: Array, held_out: Array) -> bool:
    """Whether the splits that the source brings were drawn across time. The others should then be drawn alike."""
    if not len(held_out):
        return False
    training = training[~np.isnan(training)]
    held_out = held_out[~np.isnan(held_out)]
    if not len(training) or not len(held_out):
        return True
    return bool(held_out.min() < np.quantile(training, EARLIER_SHARE))


def _is_sorted_by_target(clock: Clock, times: Array, outcomes: Array) -> bool:
    """Such rows were numbered or recorded class by class, and a cut in time would leave whole classes out."""
    steps = np.diff(outcomes[np.argsort(times, kind="stable")], axis=0)
    classes = outcomes.shape[1]
    if classes > 1:
        return int(steps.any(1).sum()) < classes
    return clock.may_count_rows and bool((steps >= 0).all() or (steps <= 0).all())


def _key_columns(table: Table, kinds: dict[str, str], mask: Array) -> list[Array]:
    """The codes of the columns whose values each have enough rows to be a series."""
    hasher = RowHasher(table)
    rows = int(mask.sum())
    columns: list[Array] = []
    labels_first = sorted(kinds, key=lambda name: not COLUMN_TYPES[kinds[name]].is_label)
    for name in labels_first[:MAX_KEYS]:
        column_type = COLUMN_TYPES[kinds[name]]
        if column_type.is_label or column_type.is_quantity:
            values, codes = np.unique(hasher.cells(name, kinds[name], mask), return_inverse=True)
            if 1 < len(values) <= rows / MIN_TICKS:
                columns.append(codes)
    return columns
