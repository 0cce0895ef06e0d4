"""Metrics over rows that arrive in pieces, with scikit-learn's definitions.

scikit-learn needs all the rows at once and takes longer to import than a prediction takes to run. These sums serve
training, validation and scoring alike, fit in a checkpoint, and are tested against it.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Protocol, TypeVar

import numpy as np

from dlcli.data.table import Array
from dlcli.metrics.direction import Mode
from dlcli.metrics.names import Metric

if TYPE_CHECKING:
    from dlcli.targets.base import Target

EPSILON = float(np.finfo(float).eps)
AnyTarget = TypeVar("AnyTarget", bound="Target")


@dataclass(frozen=True)
class Formula:
    """A metric that dlcli computes itself, from the sums of a `MetricState`."""

    mode: Mode  # which way is better
    compute: Callable[[Any], float]
    aliases: tuple[str, ...] = ()  # its other names in a config
    is_ranked: bool = False  # it sorts every score, so it is not computed after each batch
    is_row_mean: bool = False  # so class weights apply to it


class ExternalMetric(Protocol):
    """A metric that Keras computes."""

    def add(self, truth: Array, predicted: Array, weights: Array | None = None) -> None: ...
    def result(self) -> float: ...
    def state(self) -> list[Array]: ...
    def restore(self, state: Sequence[Array] | None) -> None: ...


class MetricState(Generic[AnyTarget]):
    """The running sums behind one target's metrics. A target kind has a subclass, with its formulas."""

    formulas: ClassVar[Mapping[str, Formula]] = {}

    def __init__(
        self,
        target: AnyTarget,
        metrics: Sequence[Metric],
        external: Mapping[str, ExternalMetric] | None = None,
        detailed: bool = False,
    ) -> None:
        """`detailed` also keeps what only a report shows."""
        self.target = target
        self.metrics = metrics
        self.external = external or {}
        self.detailed = detailed
        self.wanted = {metric.formula for metric in metrics}
        self.reset()

    def accumulate(self, truth: Array, predicted: Array, weights: Array | None) -> None:
        """Add these labels and predictions to the sums that the `wanted` formulas read."""
        raise NotImplementedError

    def select(self, truth: Array, predicted: Array, weights: Array | None) -> tuple[Array, Array, Array | None]:
        """The labels that count, with their predictions and weights."""
        return truth, predicted, weights

    def reset(self) -> None:
        self.sums: dict[str, Array] = {"rows": np.array(0)}
        for metric in self.external.values():
            metric.restore(None)

    def add(self, truth: Array, predicted: Array, weights: Array | None = None) -> None:
        """`weights` has one for each label. Give them with every piece or with none."""
        self.add_to(rows=len(truth))
        selected = self.select(truth, predicted, weights)
        for metric in self.external.values():
            metric.add(*selected)
        self.accumulate(*selected)

    def add_to(self, **amounts: Any) -> None:
        for name, amount in amounts.items():
            self.sums[name] = np.asarray(self.sums.get(name, 0) + amount)

    def mean(self, name: str) -> float:
        """One of the sums, over the sum called `count`."""
        return float(self.sums[name] / self.sums["count"])

    def result(self, ranked: bool = True) -> dict[str, float]:
        """`ranked` includes the metrics that sort every score."""
        values = {}
        for metric in self.metrics:
            if not metric.formula:
                values[metric.name] = self.external[metric.name].result()
            elif ranked or not self.formulas[metric.formula].is_ranked:
                values[metric.name] = self.formulas[metric.formula].compute(self)
        return values

    def state(self) -> dict[str, Array]:
        external = {
            f"{name}/{index}": array
            for name, metric in self.external.items()
            for index, array in enumerate(metric.state())
        }
        return self.sums | external

    def restore(self, state: Mapping[str, Array]) -> None:
        self.sums = {name: array for name, array in state.items() if "/" not in name}
        for name, metric in self.external.items():
            metric.restore([state[f"{name}/{index}"] for index in range(len(metric.state()))])


def weigh(values: Array, weights: Array | None) -> Array:
    """Each row of `values` times its weight."""
    return values if weights is None else (values.T * weights).T


def total_weight(rows: Array, weights: Array | None) -> float:
    return len(rows) if weights is None else weights.sum()
