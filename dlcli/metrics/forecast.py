"""The metrics of a forecast."""

from typing import TYPE_CHECKING

import numpy as np

from dlcli.data.table import Array
from dlcli.metrics.quantiles import QuantileState
from dlcli.metrics.state import Formula, weigh

if TYPE_CHECKING:
    from dlcli.targets.forecast import ForecastTarget


class ForecastState(QuantileState):
    """Adds the errors that do not depend on a series' size. `smape` and `wape` are percentages."""

    target: "ForecastTarget"
    formulas = {
        "mase": Formula("min", lambda state: state.mean("scaled"), ("mean_absolute_scaled_error",)),
        "smape": Formula("min", lambda state: 200 * state.mean("symmetric")),
        "wape": Formula("min", lambda state: state.wape()),
        **QuantileState.formulas,
    }

    def add(self, truth: Array, predicted: Array, weights: Array | None = None) -> None:
        self.add_to(independent=self.target.independence(truth).sum())
        super().add(truth, predicted, weights)

    def accumulate_more(self, truth: Array, actual: Array, parts: Array, weights: Array | None) -> None:
        super().accumulate_more(truth, actual, parts, weights)
        errors = np.abs(actual - parts[:, 0])
        self.add_to(scaled=weigh(errors / truth[:, 0], weights).sum())
        if self.wanted & {"smape", "wape"}:
            sizes = np.abs(actual) + np.abs(parts[:, 0])
            symmetric = errors / np.where(sizes, sizes, 1)
            self.add_to(symmetric=weigh(symmetric, weights).sum(), size=weigh(np.abs(actual), weights).sum())

    def wape(self) -> float:
        return float(100 * self.sums["absolute"] / self.sums["size"]) if self.sums["size"] else np.nan
