"""Running means and spreads."""

from typing import Any

import numpy as np

from dlcli.data.table import Array


class Moments:
    """The mean and spread along the first axis, gathered piece by piece. NaN is passed over."""

    def __init__(self) -> None:
        self.count: Any = 0
        self.mean: Any = 0.0
        self.squares: Any = 0.0
        self.low: Any = np.inf
        self.high: Any = -np.inf

    def add(self, values: Array) -> None:
        present = ~np.isnan(values)
        count = present.sum(0)
        mean = values.sum(0, float, where=present) / np.maximum(count, 1)
        share = count / np.maximum(self.count + count, 1)
        within = np.square(values - mean).sum(0, where=present)
        self.squares += within + np.square(mean - self.mean) * self.count * share
        self.mean += (mean - self.mean) * share
        self.count += count
        self.low = np.fmin(self.low, np.fmin.reduce(values, initial=np.inf))
        self.high = np.fmax(self.high, np.fmax.reduce(values, initial=-np.inf))

    @property
    def std(self) -> Any:
        return np.sqrt(self.squares / np.maximum(self.count, 1))

    def scaling(self, scale: str) -> tuple[Any, Any]:
        """What to subtract, and what to divide by. A constant is not magnified."""
        varies = self.high > self.low
        if scale == "minmax":
            return np.where(self.count, self.low, 0), np.where(varies, self.high - self.low, 1)
        if scale == "none":
            return np.zeros_like(self.mean), np.ones_like(self.mean)
        return self.mean, np.where(varies, self.std, 1)
