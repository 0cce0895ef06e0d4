"""A classical forecast of each window: a seasonal profile, a damped trend and exponential smoothing.

It has no weights and no loop, and is written in `ops`, so it runs inside the model and in every export.
Arrays have the shape (windows, steps), and a missing step is NaN.
"""

from typing import Any, NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict

ALPHAS = np.array([0.02, 0.07, 0.15, 0.28, 0.45, 0.7, 0.99])  # how fast the level forgets
JUDGED_STEPS = 48  # the latest ones, whose one-step errors weigh the alphas
TEMPERATURE = 1.2  # above 1, the alphas that fit less well keep more of a say
TREND_DOUBT = 1.2  # a slope of so many standard errors counts half
DAMPING = 0.99
FEW_VALUES = 4  # with so few, the variance of an error counts double
NEAR = 0.01  # to a true 0
LEAST_FACTOR = 0.02
TINY = 1e-12


class Smoothed(NamedTuple):
    """A forecast, and the standard deviation of its error."""

    forecast: Any
    deviation: Any


class Smoothing(BaseModel):
    """Which parts the forecast has. With none, it repeats the last value."""

    model_config = ConfigDict(defer_build=True, frozen=True)

    season: int = 1
    has_trend: bool = True
    averages: bool = True  # whether the level is a mean of recent steps, and not the last one
    memory: float = 0.7  # the weight of a season in the profile, beside that of the next
    persistence: float = 1.0  # the share of the level's distance from the window's mean that lasts to the horizon
    repetition: float = 0.0  # the share of the forecast that is the last season, as it was

    def __call__(self, ops: Any, scaled: Any, zero: Any, horizon: int) -> Smoothed:
        """`scaled` has values of about unit size. `zero` (windows, 1) is where a true 0 lies on that scale."""
        values, present = masked(ops, scaled)
        length = values.shape[1]
        if self.season == 1 or length < 2 * self.season:
            return self._without_season(ops, values, present, horizon)
        profile = _Profile.of(ops, values, present, zero, self.season, self.memory)
        factor, term = profile.at(ops, np.arange(-length, 0))
        weights = present * ops.minimum(factor, np.float32(1))  # a step that is always low says little of the level
        adjusted = self._without_season(ops, (values - term) / factor, weights, horizon)
        factor, term = profile.at(ops, np.arange(horizon))
        deviation = adjusted.deviation * ops.maximum(factor, ops.sqrt(factor)) * profile.doubt
        forecast = adjusted.forecast * factor + term
        if self.repetition:
            places = (length - self.season + np.arange(horizon) % self.season).astype(np.int32)
            shares = ops.take(present, places, axis=1) * self.repetition
            forecast += shares * (ops.take(values, places, axis=1) - forecast)
        return Smoothed(forecast, deviation)

    def _without_season(self, ops: Any, values: Any, present: Any, horizon: int) -> Smoothed:
        """`present` is each step's weight, from 0 to 1."""
        ahead = np.arange(1, horizon + 1, dtype=np.float32)
        times = np.arange(1 - values.shape[1], 1, dtype=np.float32)
        slope = _slope(ops, values, present, times) * np.float32(self.has_trend)
        detrended = values - slope * times
        level, variance, alpha = _level(ops, detrended, present, self.averages)
        mean = _mean(ops, detrended, present)
        lasting = self.persistence ** (ahead / horizon)
        forecast = mean + (level - mean) * lasting + slope * np.cumsum(DAMPING**ahead).astype(np.float32)
        doubt = 1 + (1 / (total(ops, present) + 1)) * ahead  # about the slope
        growth = 1 + alpha * alpha * (np.cumsum(lasting**2) - lasting**2) * doubt
        few = 1 + FEW_VALUES / ops.maximum(total(ops, present), np.float32(1))  # the variance is uncertain too
        return Smoothed(forecast, ops.sqrt(variance * growth * few))


def masked(ops: Any, x: Any) -> tuple[Any, Any]:
    """With 0 for NaN, and a mask of 1 for the rest."""
    # The ONNX converter turns other uses of `where` into products, which would keep the NaN.
    return ops.where(ops.isnan(x), np.float32(0), x), 1 - ops.cast(ops.isnan(x), "float32")


def total(ops: Any, x: Any) -> Any:
    return ops.sum(x, axis=1, keepdims=True)


def _mean(ops: Any, x: Any, weights: Any) -> Any:
    return total(ops, weights * x) / (total(ops, weights) + TINY)


def _line_slope(ops: Any, values: Any, present: Any, times: Any) -> Any:
    centred = ops.subtract(times, _mean(ops, times, present))
    return _mean(ops, centred * values, present) / (_mean(ops, centred * centred, present) + 1e-3)


def _slope(ops: Any, values: Any, present: Any, times: Any) -> Any:
    """Of the least-squares line, shrunk by how likely a random walk would be to show it."""
    slope = _line_slope(ops, values, present, times)
    if values.shape[1] < 2:
        return slope
    has_change = present[:, 1:] * present[:, :-1]
    surprises = values[:, 1:] - values[:, :-1] - slope
    changes = total(ops, has_change)
    evidence = slope * slope * ops.maximum(changes - 2, np.float32(0))
    return slope * evidence / (evidence + TREND_DOUBT**2 * _mean(ops, surprises * surprises, has_change) + TINY)


def _level(ops: Any, values: Any, present: Any, averages: bool) -> tuple[Any, Any, Any]:
    """The smoothed level, the variance of one step's error, and alpha: each a mean over ALPHAS, by their likelihood."""
    alphas = ALPHAS if averages else ALPHAS[-1:]
    length = values.shape[1]
    judged = min(JUDGED_STEPS, length)
    # A level for each alpha before each judged step, and after the last.
    ages = np.arange(length - judged, length + 1) - 1 - np.arange(length)[:, None]  # (length, judged + 1)
    decay = np.maximum((1 - alphas[:, None]) ** np.maximum(ages, 0)[:, None], 1e-20) * (ages >= 0)[:, None]
    weights = decay.reshape(length, -1).astype(np.float32)
    shape = (-1, len(alphas), judged + 1)
    totals = ops.reshape(ops.matmul(ops.concatenate([values * present, present], axis=0), weights), (2, *shape))
    levels = totals[0] / (totals[1] + np.float32(1e-30))  # (windows, alphas, judged + 1)

    has_past = ops.cast(totals[1][:, :1, :-1] > 0, "float32")
    counts = ops.expand_dims(present[:, -judged:], 1) * has_past
    errors = ops.expand_dims(values[:, -judged:], 1) - levels[:, :, :-1]
    count = ops.sum(counts, axis=2)
    variances = (ops.sum(errors * errors * counts, axis=2) + 1e-6) / (count + 1e-6)  # 1, if there are no errors
    fit = -0.5 * count * ops.log(variances) / TEMPERATURE
    likelihood = ops.exp(fit - ops.max(fit, axis=1, keepdims=True))
    each = (levels[:, :, -1], variances, alphas.astype(np.float32))
    level, variance, alpha = (_mean(ops, x, likelihood) for x in each)
    return level, variance, alpha


class _Profile(NamedTuple):
    """Each step of the season's departure from the trend: as a share of it where no value is negative."""

    departures: Any  # (windows, season); the first is that of the first step ahead
    is_relative: Any
    level: Any
    zero: Any
    doubt: Any  # how much larger new errors are than those of the steps that it was fitted on

    @classmethod
    def of(cls, ops: Any, values: Any, present: Any, zero: Any, season: int, memory: float) -> "_Profile":
        cycles = values.shape[1] // season
        values = values[:, -cycles * season :]
        present = present[:, -cycles * season :]
        trend, has_trend = _moving_average(ops, values, present, season)
        counted = present * has_trend
        is_relative = ops.cast(ops.min(values + (1 - present), axis=1, keepdims=True) > zero - NEAR, "float32")
        counted *= 1 - is_relative * ops.cast(trend < zero + 10 * NEAR, "float32")
        level = ops.maximum(-zero, np.float32(1))  # shares are measured at this level, so that they stay of unit size
        size = 1 + counted * is_relative * ((trend - zero) / level - 1)
        departures = ops.reshape((values - trend) / size, (-1, cycles, season))

        recency = (memory ** np.arange(cycles)[::-1, None]).astype(np.float32)
        weights = ops.reshape(counted, (-1, cycles, season)) * recency
        seen = ops.sum(weights, axis=1) + TINY
        means = ops.sum(departures * weights, axis=1) / seen
        shares = ops.sum(weights * weights, axis=1) / (seen * seen)  # of one step's noise, that its mean keeps
        residuals = departures - ops.expand_dims(means, 1)
        freedom = total(ops, seen * (1 - shares))
        noise = (total(ops, ops.sum(residuals * residuals * weights, axis=1)) + 1e-6) / (freedom + 1e-6)
        means = means - ops.mean(means, axis=1, keepdims=True)
        share = ops.mean(shares, axis=1, keepdims=True)
        explained = ops.maximum(1 - noise * share / (total(ops, means * means) / season + TINY), np.float32(0))
        shrunk = ops.maximum(means * explained, (LEAST_FACTOR - 1) * level - 1e6 * (1 - is_relative))
        fitted = ops.minimum(share * explained, np.float32(0.6))
        return cls(shrunk, is_relative, level, zero, ops.sqrt((1 + fitted) / (1 - fitted)))

    def at(self, ops: Any, steps: Any) -> tuple[Any, Any]:
        """A factor and a term for each of these steps, where 0 is the first step ahead."""
        departures = ops.take(self.departures, (steps % self.departures.shape[1]).astype(np.int32), axis=1)
        relative = departures * self.is_relative / self.level
        return 1 + relative, departures * (1 - self.is_relative) - relative * self.zero


def _moving_average(ops: Any, values: Any, present: Any, season: int) -> tuple[Any, Any]:
    """Over the season around each step, and whether most of that season is there. The ends follow the slope."""
    length = values.shape[1]
    times = np.arange(length, dtype=np.float32)
    has_change = present[:, season:] * present[:, :-season]
    slope = _mean(ops, values[:, season:] - values[:, :-season], has_change) / season
    starts = np.clip(np.arange(length) - season // 2, 0, length - season).astype(np.int32)

    def sums(x: Any) -> Any:
        running = ops.cumsum(x, axis=1)
        return ops.take(running, starts + season - 1, axis=1) - ops.take(running - x, starts, axis=1)

    counts = sums(present)
    average = sums((values - slope * times) * present) / ops.maximum(counts, np.float32(1))
    return average + slope * times, ops.cast(counts > 0.75 * season, "float32")
