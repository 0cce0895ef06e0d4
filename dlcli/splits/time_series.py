"""Recognises a time series: rows along a clock, whose neighbours in time share their target.

A random split of one puts each test row between training rows that give it away.
"""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from dlcli.cells.dates import DAY
from dlcli.config.frequency import HOUR
from dlcli.data.table import Array
from dlcli.splits.outcomes import ranks

MIN_TICKS = 8  # different times in one series
MIN_POOLED_TICKS = 30  # where rows that share a time cannot be told apart, as in a few years of unrelated cases
JUDGED_ROWS = 50_000  # the latest ones
JUDGED_TICKS = 40
SIGNIFICANCE = 3.5  # standard errors
USUAL_STEP_SHARE = 0.6  # weekends, holidays and outages break the rhythm
STEP_TOLERANCE = 0.12  # months and quarters differ in length
MAX_DISPERSION = 0.25  # of the number of rows at each time; independent arrivals give 0.4 to 1
MIN_CORRELATION = 0.15
MAX_REPEATED_SHARE = 0.05  # of the times in one series, as when clocks go back
# Times that come at random may just be a property of unrelated rows. So there the target must follow its neighbours
# closely, beyond the trend and the cycles that a date explains by itself.
MIN_IRREGULAR_CORRELATION = 0.5
MAX_IRREGULAR_REPEATED_SHARE = 0.5
MIN_UNEXPLAINED = 0.002  # of the target's variance
STRETCHES = 8
MAX_OWN_TRENDS = 10  # more series than this share one trend
MAX_PAIRED_KEYS = 4  # the columns that are also tried in pairs
MAX_JUMP = 3  # what one change in the number of rows can add to the dispersion
MIN_ALIKE_PAIRS = 3  # two rare rows may meet by chance
ALIKE_SHARE = 0.1  # of the likeness of the most alike pair
YEAR = 365.2425 * DAY


@dataclass(frozen=True)
class Observations:
    """Rows that may be a series, in any order."""

    times: Array
    outcomes: Array  # (rows, width): the target's ranks, or its classes one-hot
    are_seconds: bool
    is_beginning: bool  # such as a birth or a sign-up, on which the target of unrelated rows may depend


def latest_rows(times: Array) -> Array:
    """Which rows to judge by: an unbroken stretch of time, since thinning would part the neighbours."""
    is_dated = ~np.isnan(times)
    if is_dated.sum() <= JUDGED_ROWS:
        return is_dated
    ordered = np.sort(times[is_dated])
    ticks = ordered[np.flatnonzero(np.diff(ordered, prepend=-np.inf))]
    return times >= min(ordered[-JUDGED_ROWS], ticks[-min(JUDGED_TICKS, len(ticks))])


def is_series(observed: Observations, keys: Iterator[Array]) -> bool:
    """`keys` are the ways in which the rows might fall into several series, each as a code for every row."""
    ticks, tick_of, counts = np.unique(observed.times, return_inverse=True, return_counts=True)
    if len(ticks) < MIN_TICKS:
        return False
    if _follows_neighbours(observed, np.zeros(len(tick_of), int)):
        return True
    can_pool = len(ticks) >= MIN_POOLED_TICKS and not observed.is_beginning
    if can_pool and _is_regular(np.diff(ticks)) and _is_steady(counts):
        means = _means(observed.outcomes, tick_of)
        if _is_correlated(means - means.mean(0), np.ones(len(ticks) - 1, bool), MIN_CORRELATION):
            return True
    return any(_follows_neighbours(observed, series) for series in keys)


def series_keys(read_columns: Callable[[], list[Array]]) -> Iterator[Array]:
    """Each column's codes, and then each pair's, such as a shop and an item. They are read only if needed."""
    columns = read_columns()
    yield from columns
    for first, second in itertools.combinations(columns[:MAX_PAIRED_KEYS], 2):
        yield np.unique(first * (second.max() + 1) + second, return_inverse=True)[1]


def _follows_neighbours(observed: Observations, series: Array) -> bool:
    if len(series) < MIN_TICKS * (series.max() + 1):
        return False
    order = np.lexsort((observed.times, series))
    times = observed.times[order]
    series = series[order]
    is_neighbour = np.diff(series) == 0
    steps = np.diff(times)[is_neighbour]
    repeated_share = np.mean(steps == 0)
    is_regular = repeated_share < MAX_REPEATED_SHARE and _is_regular(steps)
    outcomes = observed.outcomes[order]
    outcomes = outcomes - _means(outcomes, series)[series]
    is_neighbour &= np.diff(times) > 0  # rows at one time are in the file's order, which may follow the target
    if is_regular and not observed.is_beginning:
        return _is_correlated(outcomes, is_neighbour, MIN_CORRELATION)
    if (observed.is_beginning and not is_regular) or repeated_share > MAX_IRREGULAR_REPEATED_SHARE:
        return False
    if not _is_correlated(outcomes, is_neighbour, MIN_IRREGULAR_CORRELATION):
        return False
    residuals = _unexplained(outcomes, times, series, observed.are_seconds)
    if np.square(residuals).sum() < MIN_UNEXPLAINED * np.square(outcomes).sum():
        return False
    return _is_correlated(residuals, is_neighbour, MIN_IRREGULAR_CORRELATION) and _keeps_changing(outcomes, times)


def _means(outcomes: Array, codes: Array) -> Array:
    sums = np.stack([np.bincount(codes, column) for column in outcomes.T], axis=1)
    return sums / np.maximum(np.bincount(codes), 1)[:, None]


def _is_regular(steps: Array) -> bool:
    usual = np.median(steps)
    return bool(usual > 0 and np.mean(np.abs(steps - usual) <= STEP_TOLERANCE * usual) >= USUAL_STEP_SHARE)


def _is_steady(counts: Array) -> bool:
    """Whether each time has about as many rows as the one before. A series that starts or ends is one jump."""
    dispersion = np.square(np.diff(counts)) / (counts[1:] + counts[:-1])
    return bool(np.minimum(dispersion, MAX_JUMP).mean() < MAX_DISPERSION)


def _is_correlated(centred: Array, is_neighbour: Array, least: float) -> bool:
    """Whether each row resembles the one before, by at least this much and beyond chance."""
    before = centred[:-1][is_neighbour]
    after = centred[1:][is_neighbour]
    scale = np.sqrt(np.square(before).sum() * np.square(after).sum())
    products = (before * after).sum(1)
    if scale < 1e-9 or np.count_nonzero(products > ALIKE_SHARE * products.max()) < MIN_ALIKE_PAIRS:
        return False
    return bool(products.sum() / scale > max(least, SIGNIFICANCE / np.sqrt(len(products))))


def _unexplained(outcomes: Array, times: Array, series: Array, are_seconds: bool) -> Array:
    """What a smooth trend, and the cycles of the day, the week and the year, leave of the outcomes."""
    knots = np.unique(np.quantile(times, np.linspace(0, 1, STRETCHES + 1)))
    features = [np.interp(times, knots, peak) for peak in np.eye(len(knots))]
    features.append(ranks(times)[:, 0])  # the ranks of any target that only grows with time
    if series.max() < MAX_OWN_TRENDS:
        features = [feature * (series == code) for code in range(series.max() + 1) for feature in features]
    if are_seconds:
        features += [times // HOUR % 24 == hour for hour in range(24)]
        features += [times // DAY % 7 == weekday for weekday in range(7)]
        month = times.astype("datetime64[s]").astype("datetime64[M]").astype(int) % 12
        features += [month == index for index in range(12)]
        angle = 2 * np.pi * times / YEAR
        features += [np.sin(angle), np.cos(angle)]
    design = np.array(features, float).T
    design -= _means(design, series)[series]  # as the outcomes are
    return outcomes - design @ np.linalg.lstsq(design, outcomes)[0]


def _keeps_changing(outcomes: Array, times: Array) -> bool:
    """Not so where the date only decides the target, as in before and after a deadline."""
    stretches = np.array_split(outcomes[np.argsort(times)], STRETCHES)
    return sum(np.ptp(stretch, axis=0).max() > 0 for stretch in stretches if len(stretch)) > STRETCHES / 2
