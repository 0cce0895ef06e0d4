"""What the training values show: a season that the calendar does not give, and the smoothing that suits them."""

from functools import cache

import numpy as np

from dlcli.columns.inputs import NUMPY_OPS
from dlcli.data.table import Array
from dlcli.tasks.forecast.sample import SeriesSample
from dlcli.tasks.forecast.scaling import scale_windows
from dlcli.tasks.forecast.smoothing import Smoothing

LONGEST_SEASON = 400
JUDGED_STEPS = 2000  # the latest of each series
JUDGED_SERIES = 200
LEAST_CORRELATION = 0.15
SIGNIFICANCE = 4  # standard errors; many lags are tried
NEARLY_AS_STRONG = 0.8  # a multiple of a season can come out a little stronger than the season
BACKTEST_WINDOWS = 3000
LAST_VALUE = Smoothing(has_trend=False, averages=False)
WALK_DOUBT = 1.5  # standard errors, by which a smoothing has to beat that
FAR_AHEAD = 0.7  # or the share of its squared error to come below
REVERSION_DOUBT = 1
# What is tried in turn, and by how many standard errors it has to gain.
CHANGES = (
    ("has_trend", False, 0),
    ("persistence", 0.7, 0),
    ("persistence", 0.4, -1),  # of two pulls that fit alike, the stronger errs less on new data
    ("persistence", 0.1, 0),
    ("memory", 0.9, 0),
    ("memory", 0.5, 2),
    ("repetition", 0.25, 0),
    ("season", 1, 0),
)


def find_season(sample: SeriesSample, target: str) -> int:
    """The shortest lag at which the series' changes clearly repeat, or 1."""
    timeline = sample.timeline
    latest = timeline.last_rows(sample.is_sampled)
    latest = latest[latest >= 0][:JUDGED_SERIES]
    changes = np.diff(sample.around(sample.numbers(target), latest, 1 - JUDGED_STEPS, JUDGED_STEPS))
    is_known = ~np.isnan(changes)
    counts = np.maximum(is_known.sum(1, keepdims=True), 1)
    changes = np.where(is_known, changes - np.nansum(changes, axis=1, keepdims=True) / counts, 0)
    changes /= np.sqrt(np.square(changes).sum(1, keepdims=True) / counts) + 1e-300
    longest = min(LONGEST_SEASON, int(counts.max()) // 3)
    if longest < 2:
        return 1
    pairs = np.maximum(_lagged_products(is_known), 1)
    correlations = _lagged_products(changes) / pairs
    lags = np.arange(2, longest + 1)
    own = correlations[lags]
    is_peak = (own > correlations[lags - 1]) & (own >= correlations[lags + 1])
    has_dipped = np.minimum.accumulate(correlations)[lags] < 0
    is_clear = is_peak & has_dipped & (own > np.maximum(LEAST_CORRELATION, SIGNIFICANCE / np.sqrt(pairs[lags])))
    if not is_clear.any():
        return 1
    return int(lags[is_clear & (own >= NEARLY_AS_STRONG * own[is_clear].max())][0])


def _lagged_products(x: Array) -> Array:
    """Their sum for each lag, over all rows."""
    size = 2 * x.shape[1]
    return np.fft.irfft(np.square(np.abs(np.fft.rfft(x, size))).sum(0), size)


def choose_smoothing(
    sample: SeriesSample, targets: list[str], seasons: list[int], length: int, horizon: int
) -> Smoothing:
    """By a backtest on training windows. It is the last value, unless another is clearly ahead."""
    season, *longer = seasons
    rows = sample.origins(BACKTEST_WINDOWS // len(targets) + 1, min(length, max(3 * seasons[-1], 2 * horizon)))
    windows = np.concatenate([sample.around(sample.numbers(name), rows, -length, length + horizon) for name in targets])
    series = (np.arange(len(targets))[:, None] * sample.timeline.series_count + sample.timeline.series_of[rows]).ravel()
    is_usable = ~np.isnan(windows[:, :length]).all(1) & ~np.isnan(windows[:, length:]).all(1)
    windows = windows[is_usable]
    series = series[is_usable]
    if not len(windows):
        return Smoothing(season=season)
    level = np.nanmean(windows[:, :length], axis=1, keepdims=True)  # taken out in float64
    past = (windows[:, :length] - level).astype(np.float32)
    scaled, centre, spread = scale_windows(NUMPY_OPS, past, season)
    spread = np.where(spread > 0, spread, np.float32(1))
    zero = ((-level - centre) / spread).astype(np.float32)
    actual = (windows[:, length:] - level - centre) / spread
    independent = min(len(windows), len(targets) * len(sample.series) / horizon)

    @cache
    def squared_errors(smoothing: Smoothing) -> Array:
        forecast = smoothing(NUMPY_OPS, scaled, zero, horizon).forecast
        return np.nanmean(np.square((forecast - actual) * spread), axis=1)

    usual = Smoothing(season=season)
    typical = np.bincount(series, squared_errors(usual) + squared_errors(LAST_VALUE)) / np.bincount(series).clip(1)
    weights = 1 / np.where(typical > 0, typical, 1)[series]  # so that series count equally

    def beats(new: Smoothing, old: Smoothing, doubt: float) -> bool:
        gains = (squared_errors(old) - squared_errors(new)) * weights
        return bool(gains.mean() > doubt * gains.std() / np.sqrt(independent))

    best = usual
    for field, value, doubt in (*(("season", each, 0) for each in longer), *CHANGES):
        changed = best.model_copy(update={field: value})
        is_first_step = field == "persistence" and best.persistence == 1  # that series revert at all needs evidence
        if beats(changed, best, REVERSION_DOUBT if is_first_step else doubt):
            best = changed
    is_far_ahead = squared_errors(best) @ weights < FAR_AHEAD * squared_errors(LAST_VALUE) @ weights
    return best if is_far_ahead or beats(best, LAST_VALUE, WALK_DOUBT) else LAST_VALUE
