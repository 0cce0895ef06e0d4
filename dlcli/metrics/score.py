"""One target's scores beside the baseline's, as findings and reports read them."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from dlcli.data.table import Array
from dlcli.metrics.noise import RowSums
from dlcli.metrics.state import MetricState
from dlcli.rundir.scores import TargetScores


@dataclass(frozen=True)
class Score:
    """A target's final figures on some rows."""

    state: MetricState[Any]  # the model's
    rows: int
    values: dict[str, float]  # by the metric's name
    baseline: dict[str, float]
    baseline_name: str
    labels: dict[str, str]  # for each metric's name, a heading that says what it is about
    errors: RowSums  # of the target's `row_errors`
    gains: RowSums  # the baseline's `row_mistakes`, less the model's
    points: Array  # (points, 2): some actual values, and the predicted ones

    def to_json(self) -> TargetScores:
        return {"rows": self.rows, **self.values, "baseline": self.baseline}


class Verdict(NamedTuple):
    """Whether a model beats the baseline, and a sentence on that."""

    beats_baseline: bool
    text: str


class ClassScore(NamedTuple):
    """One class's own figures."""

    name: str
    rows: int
    predicted: int
    precision: float
    recall: float
    f1: float


class Confusion(NamedTuple):
    """How many rows of one class were taken for another."""

    actual: str
    predicted: str
    rows: int


@dataclass(frozen=True)
class ClassReport:
    """The figures of each class, and how the classes are mistaken for each other."""

    classes: list[ClassScore]
    matrix: Array | None  # (actual, predicted)
    confusions: list[Confusion]  # the commonest first
