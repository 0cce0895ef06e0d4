"""The naive forecasts: what a model has to beat, and what its errors are measured in."""

import itertools
from collections.abc import Mapping

import numpy as np

from dlcli.columns.inputs import NUMPY_OPS
from dlcli.data.table import ROWS_AT_ONCE, Array
from dlcli.targets.forecast import ForecastTarget
from dlcli.tasks.windows.dataset import LAST_VALUE, latest_values
from dlcli.tasks.windows.timeline import NO_ROW, Timeline

LAST_SEASON = "the last season"
LAST_WEEK = "the last week"


def naive_errors(timeline: Timeline, values: Array, season: int, *sources: Array | None) -> Array:
    """Each series' mean absolute change over a season: the unit of its MASE.

    It is measured in the first of the `sources` (masks of rows; None for all) that has one. A series with none takes
    its change over one step, then its size, then 1.
    """
    errors = np.zeros(timeline.series_count)
    for lag, counted in itertools.product(dict.fromkeys([season, 1, 0]), sources):
        if not errors.all():
            errors = np.where(errors > 0, errors, _mean_changes(timeline, values, counted, lag))
    return np.where(errors > 0, errors, 1)


def _mean_changes(timeline: Timeline, values: Array, counted: Array | None, lag: int) -> Array:
    """With no lag, the mean absolute values."""
    sums = np.zeros((2, timeline.series_count))
    for start in range(lag, len(timeline.rows), ROWS_AT_ONCE):
        rows = timeline.rows[start : start + ROWS_AT_ONCE]
        before = timeline.rows[start - lag : start - lag + len(rows)]
        changes = np.abs(values[rows] - values[before] * bool(lag))
        series = timeline.series_of[rows]
        counts = (rows != NO_ROW) & (before != NO_ROW) & (series == timeline.series_of[before]) & ~np.isnan(changes)
        if counted is not None:
            counts &= counted[rows] & counted[before]
        sums += [np.bincount(series[counts], each, timeline.series_count) for each in (changes[counts], None)]
    return sums[0] / np.maximum(sums[1], 1)


def naive_forecasts(target: ForecastTarget, past: Array, seasons: Mapping[str, int]) -> dict[str, Array]:
    """By name, with the quantiles of a random walk. `past` is (windows, steps), with NaN for a missing step."""
    last = latest_values(past, target.prior[0])[:, None]
    forecasts = {LAST_VALUE: _repeated(target, past, last)}
    for name, season in seasons.items():
        if season == 1:
            continue
        cycles = past[:, past.shape[1] % season :].reshape(len(past), -1, season)
        forecasts[name] = _repeated(target, past, latest_values(cycles, last))
    return forecasts


def _repeated(target: ForecastTarget, past: Array, cycle: Array) -> Array:
    lag = cycle.shape[1]
    cycles_ahead, places = np.divmod(np.arange(target.width), lag)
    squares = np.square(past[:, lag:] - past[:, :-lag])
    variances = np.nansum(squares, axis=1, keepdims=True) / np.maximum((~np.isnan(squares)).sum(1, keepdims=True), 1)
    deviations = np.sqrt(variances * (cycles_ahead + 1))
    forecast = np.concatenate([cycle[:, places] + score * deviations for score in target.normal_scores], axis=1)
    lowest = np.fmin.reduce(past, axis=1, keepdims=True)
    return np.where(lowest < 0, forecast, target.within_range(NUMPY_OPS, forecast))
