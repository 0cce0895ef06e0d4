"""The metrics of a target that has quantiles beside its point prediction."""

from typing import TYPE_CHECKING

import numpy as np

from dlcli.data.table import Array
from dlcli.metrics.regression import RegressionState
from dlcli.metrics.state import Formula, weigh

if TYPE_CHECKING:
    from dlcli.targets.quantiles import Quantiles


def pinball(errors: Array, levels: Array) -> Array:
    """`errors` are the actual values less the quantiles."""
    return np.maximum(levels * errors, (levels - 1) * errors)


class QuantileState(RegressionState):
    """Sums over every value that has a label. The usual metrics are those of the point prediction."""

    target: "Quantiles"
    formulas = {
        **RegressionState.formulas,
        "pinball": Formula("min", lambda state: state.mean("pinball"), ("pinball_loss", "quantile_loss")),
        "coverage": Formula("max", lambda state: state.mean("covered")),
    }

    def add(self, truth: Array, predicted: Array, weights: Array | None = None) -> None:
        actual = self.target.actual(truth)
        rows, steps = np.nonzero(~np.isnan(actual))
        self.add_to(rows=len(truth))
        if not len(rows):
            return
        actual = actual[rows, steps, None]
        parts = predicted.reshape(len(truth), -1, self.target.width)[rows, :, steps]  # (values, 1 + quantiles)
        weights = None if weights is None else weights[rows]
        for metric in self.external.values():
            metric.add(actual, parts[:, :1], weights)
        self.accumulate(actual, parts[:, :1], weights)
        self.accumulate_more(truth[rows], actual[:, 0], parts, weights)

    def accumulate_more(self, truth: Array, actual: Array, parts: Array, weights: Array | None) -> None:
        """Each array has a row for each value. `truth` is that of the value's whole example."""
        levels = np.array(self.target.quantiles)
        if not len(levels) or not self.wanted & {"pinball", "coverage"}:
            return
        quantiles = parts[:, 1:]
        slack = 1e-6 * np.abs(actual)  # a label of float64 on a bound of float32
        is_covered = actual - slack <= quantiles[:, -1]
        if len(levels) > 1:
            is_covered &= actual + slack >= quantiles[:, 0]
        losses = pinball(actual[:, None] - quantiles, levels).mean(1)
        self.add_to(pinball=weigh(losses, weights).sum(), covered=weigh(is_covered, weights).sum())

    def result(self, ranked: bool = True) -> dict[str, float]:
        if "count" not in self.sums:
            return {metric.name: np.nan for metric in self.metrics}
        return super().result(ranked)
