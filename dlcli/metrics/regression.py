"""The metrics of a target of numbers."""

from typing import TYPE_CHECKING

import numpy as np

from dlcli.data.table import Array
from dlcli.metrics.state import EPSILON, Formula, MetricState, total_weight, weigh

if TYPE_CHECKING:
    from dlcli.targets.base import Target  # noqa: F401


class RegressionState(MetricState["Target"]):
    """Sums of errors, over every element of every row."""

    formulas = {
        "rmse": Formula("min", lambda state: state.mean("squared") ** 0.5, ("root_mean_squared_error",)),
        "mae": Formula("min", lambda state: state.mean("absolute"), ("mean_absolute_error",)),
        "mse": Formula("min", lambda state: state.mean("squared"), ("mean_squared_error",)),
        "mape": Formula("min", lambda state: 100 * state.mean("relative"), ("mean_absolute_percentage_error",)),
        "r2": Formula("max", lambda state: state.r2(), ("r2_score",)),
    }

    def accumulate(self, truth: Array, predicted: Array, weights: Array | None) -> None:
        truth = truth.reshape(len(truth), -1).astype(float)
        error = np.abs(predicted.reshape(len(truth), -1) - truth)
        self.add_to(count=total_weight(truth, weights) * truth.shape[1])
        self.add_to(squared=weigh(np.square(error), weights).sum(), absolute=weigh(error, weights).sum())
        if "mape" in self.wanted:
            self.add_to(relative=weigh(error / np.maximum(np.abs(truth), EPSILON), weights).sum())
        if "r2" in self.wanted:
            centred = truth - self.sums.setdefault("centre", truth.mean(0))  # keeps the sums of squares exact
            self.add_to(first=weigh(centred, weights).sum(0), second=weigh(np.square(centred), weights).sum())

    def r2(self) -> float:
        sums = self.sums
        rows = sums["count"] / len(sums["first"])
        spread = sums["second"] - np.square(sums["first"]).sum() / rows
        return float(1 - sums["squared"] / spread) if spread > 0 else np.nan
