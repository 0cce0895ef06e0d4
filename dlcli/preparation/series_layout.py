"""For `init --horizon`: finds the columns that give each row its time and its series."""

import itertools
from collections.abc import Iterator

import numpy as np

from dlcli.columns.infer import single_value_types
from dlcli.config.schema import Data
from dlcli.data.table import Array, Table, subsample
from dlcli.errors import InputError, listing
from dlcli.registry import COLUMN_TYPES
from dlcli.splits.clocks import candidate_clocks, read_clock
from dlcli.splits.row_hashes import RowHasher, combined
from dlcli.splits.time_series import latest_rows
from dlcli.splits.times import date_format
from dlcli.targets.raw_labels import RawLabels

SAMPLE_ROWS = 1000
MOST_KEYS = 12  # columns that are tried
MOST_NAMING = 4  # columns that name a series together
MOST_REPEATS = 0.01  # of the times in one series, as when clocks go back


def forecast_settings(data: Data, table: Table, horizon: int) -> dict[str, object]:
    """As overrides, for all that a forecast needs and the config does not state."""
    kinds = single_value_types(table, [name for name in table.names if name not in (*data.target, data.weight)])
    order = data.split.order_columns[0] if data.split.order else _order(table, kinds)
    times = read_clock(table, [order], date_format(data.column(order)))
    others = {name: kind for name, kind in kinds.items() if name != order}
    series = data.window.series if data.window and data.window.series else _series(table, others, times, order)
    others = {name: kind for name, kind in others.items() if name not in (*series, *data.drop, data.id)}
    numbers = [name for name, kind in others.items() if COLUMN_TYPES[kind].is_quantity]
    targets = data.target or (numbers if len(numbers) == 1 else [])
    settings: dict[str, object] = {"data.split.order": order, "data.window.horizon": horizon, "data.target": targets}
    if series:
        settings["data.window.series"] = series
    candidates = {name: kind for name, kind in others.items() if name not in targets}
    if not (data.window and data.window.known) and (known := _known(table, candidates, kinds, series, targets)):
        settings["data.window.known"] = known
    return settings


def _order(table: Table, kinds: dict[str, str]) -> str:
    clocks = list(candidate_clocks(table.select(subsample(np.ones(len(table), bool), SAMPLE_ROWS)), kinds))
    if clocks and len(clocks[0].columns) > 1 and not COLUMN_TYPES[kinds[clocks[0].columns[0]]].is_time:
        raise InputError(f"A forecast needs its time in one column. Join {listing(clocks[0].columns)} into a date.")
    whole = sorted((clock for clock in clocks if len(clock.columns) == 1), key=lambda clock: clock.is_beginning)
    if not whole:
        raise InputError(
            "A forecast needs a column of dates or of step numbers, and none was found among"
            f" {listing(table.names, 20)}. Name it with data.split.order=COLUMN."
        )
    return whole[0].columns[0]


def _series(table: Table, kinds: dict[str, str], times: Array, order: str) -> list[str]:
    """The columns that make each time unique with the fewest series. Labels come before numbers."""
    judged = latest_rows(times)
    hasher = RowHasher(table)
    usable = [name for name, kind in kinds.items() if not COLUMN_TYPES[kind].is_time]
    names = sorted(usable, key=lambda name: COLUMN_TYPES[kinds[name]].is_quantity)
    hashes = {name: hasher.cells(name, kinds[name], judged) for name in names}
    varied = [name for name in names if 1 < len(np.unique(hashes[name])) <= judged.sum() / 2][:MOST_KEYS]
    ticks = np.unique(times[judged], return_inverse=True)[1].astype(np.uint64)
    fewest_possible = np.bincount(ticks.astype(int)).max()
    counts: dict[tuple[str, ...], int] = {}
    for keys in _combinations(varied):
        if any(set(found) <= set(keys) for found in counts):
            continue
        series = combined([np.zeros_like(ticks), *(hashes[name] for name in keys)])
        if len(np.unique(combined([series, ticks]))) >= (1 - MOST_REPEATS) * len(ticks):
            counts[keys] = len(np.unique(series))
            if counts[keys] <= fewest_possible:
                break
    best = min(counts, key=counts.__getitem__, default=None)
    if best is None or counts[best] > len(ticks) / 2:
        raise InputError(
            f"Several rows share a time in '{order}', and no columns tell their series apart. Add them up to one row"
            " for each time, or name the columns with data.window.series=[A, B]."
        )
    return list(best)


def _combinations(names: list[str]) -> Iterator[tuple[str, ...]]:
    for count in range(MOST_NAMING + 1):
        yield from itertools.combinations(names, count)


def _known(
    table: Table, candidates: dict[str, str], kinds: dict[str, str], series: list[str], targets: list[str]
) -> list[str]:
    """Where the file ends each series with rows that have no target: the columns that those fill, and that change."""
    present = [name for name in targets if name in table.names]
    if not present:
        return []
    is_future = ~np.logical_or.reduce([table.map(name, RawLabels(name).is_labelled) for name in present])
    hasher = RowHasher(table)
    keys = combined([np.zeros(len(table), np.uint64), *(hasher.cells(name, kinds[name]) for name in series)])
    count = len(np.unique(keys))
    _, last_rows = np.unique(keys[::-1], return_index=True)
    if is_future[::-1][last_rows].mean() <= 0.5:
        return []
    return [
        name
        for name, kind in candidates.items()
        if table.map(name, RawLabels(name).is_labelled)[is_future].all()
        and len(np.unique(combined([keys, hasher.cells(name, kind)]))) > count
    ]
