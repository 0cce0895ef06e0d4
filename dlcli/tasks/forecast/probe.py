"""Tries, with ridge regressions, whether another column's past says more than a target's own past does."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dlcli.columns.inputs import NUMPY_OPS
from dlcli.data.table import Array
from dlcli.tasks.forecast.sample import SeriesSample
from dlcli.tasks.forecast.scaling import scale_windows

WINDOWS = 4000
FEWEST_WINDOWS = 30
OWN_LAGS = 96
OTHER_LAGS = 16
PREDICTED_STEPS = 24
COMMONEST_LABELS = 6
FOLDS = 4
PENALTY = 0.01  # for each window
OUTLIER = 6  # spreads
LEAST_GAIN = 0.03
SIGNIFICANCE = 2.5  # standard errors


@dataclass(frozen=True)
class Probe:
    """The training windows of one target."""

    sample: SeriesSample
    target: str
    length: int
    horizon: int
    season: int

    @cached_property
    def _rows(self) -> Array:
        return self.sample.origins(WINDOWS, min(self.length, OTHER_LAGS))

    @cached_property
    def _own(self) -> tuple[Array, Array]:
        """The past and the future, on the scale of the past."""
        lags = min(self.length, OWN_LAGS)
        values = self.sample.around(self.sample.numbers(self.target), self._rows, -lags, lags + PREDICTED_STEPS)
        scaled = _scaled(values, lags, self.season)
        return scaled[:, :lags], scaled[:, lags : lags + self.horizon]

    @cached_property
    def _own_errors(self) -> Array:
        return _held_out_errors(*self._own)

    def is_helped_by(self, name: str, is_quantity: bool) -> bool:
        if len(self._rows) < FEWEST_WINDOWS:
            return False
        past, future = self._own
        gains = self._own_errors - _held_out_errors(np.hstack([past, self._lags_of(name, is_quantity)]), future)
        overlap = max(future.shape[1] * len(gains) / len(self.sample.series), 1)
        chance = SIGNIFICANCE * gains.std() * np.sqrt(overlap / len(gains))
        return bool(gains.mean() > max(LEAST_GAIN * self._own_errors.mean(), chance))

    def _lags_of(self, name: str, is_quantity: bool) -> Array:
        lags = min(self.length, OWN_LAGS)
        if is_quantity:
            values = self.sample.around(self.sample.numbers(name), self._rows, -lags, lags)
            return _scaled(values, lags, self.season)[:, -OTHER_LAGS:]
        codes = self.sample.codes(name)
        lags = min(lags, OTHER_LAGS // 2)
        past = self.sample.around(codes, self._rows, -lags, lags)
        return np.hstack([past == code for code in np.argsort(-np.bincount(codes))[:COMMONEST_LABELS]])


def _scaled(values: Array, lags: int, season: int) -> Array:
    """By their first `lags` steps. A missing value is 0."""
    _, centre, spread = scale_windows(NUMPY_OPS, values[:, :lags], season)
    return np.nan_to_num((values - centre) / np.where(spread > 0, spread, 1)).clip(-OUTLIER, OUTLIER)


def _held_out_errors(x: Array, y: Array) -> Array:
    """Each window's squared error, by a ridge regression on the other stretches of time."""
    x = np.column_stack([x, np.ones(len(x))])
    gram = x.T @ x + PENALTY * len(x) * np.eye(x.shape[1])
    moments = x.T @ y
    errors = []
    for own_x, own_y in zip(np.array_split(x, FOLDS), np.array_split(y, FOLDS), strict=True):
        slopes = np.linalg.solve(gram - own_x.T @ own_x, moments - own_x.T @ own_y)
        errors.append(np.square(own_x @ slopes - own_y).mean(1))
    return np.concatenate(errors)
