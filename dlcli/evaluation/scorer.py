"""Scores predictions beside the trivial baseline, and keeps the examples that a report shows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dlcli.config.schema import Config
from dlcli.data.table import Array
from dlcli.encoding.dataset import Dataset
from dlcli.evaluation.samples import Case, cases
from dlcli.metrics import names
from dlcli.metrics.noise import RowSums
from dlcli.metrics.state import MetricState, Outside, surprise
from dlcli.targets.base import Target

OutsideMetrics = Callable[[Target, Sequence[names.Metric]], Mapping[str, Outside]]
CASES, POINTS, SERIES_STEPS = 12, 3000, 400


@dataclass
class TargetScore:
    """One target's scores beside the baseline's, and its examples."""

    tally: MetricState
    baseline: MetricState
    errors: RowSums = field(default_factory=RowSums)  # of `row_errors`
    gains: RowSums = field(default_factory=RowSums)  # the baseline's `row_mistakes`, less the model's
    samples: list[Case] = field(default_factory=list)
    worst: list[Case] = field(default_factory=list)
    points: Array = field(default_factory=lambda: np.empty((0, 3)))  # a random key, the actual value, the predicted one
    series: dict[str, Any] = field(default_factory=dict)

    @property
    def target(self) -> Target:
        return self.tally.target

    @property
    def labels(self) -> dict[str, str]:
        """For each metric's name, a heading that says which classes it is about."""
        return {metric.name: _label(self.target, metric) for metric in self.tally.metrics}

    def by_class(self) -> list[dict[str, Any]]:
        if not self.target.has_classes:
            return []
        each, sums = self.tally.by_class(), self.tally.sums
        return [
            {"class": name, "rows": int(sums["actual"][index]), "predicted": int(sums["chosen"][index])}
            | {key: float(each[key][index]) for key in ("precision", "recall", "f1")}
            for index, name in enumerate(self.target.classes)
        ]

    def confusions(self, count: int) -> list[tuple[str, str, int]]:
        """The commonest mistakes: the actual class, the predicted one, and the rows."""
        if (matrix := self.tally.sums.get("confusion")) is None:
            return []
        wrong, classes = matrix - np.diag(np.diag(matrix)), self.target.classes
        top = zip(*np.unravel_index(np.argsort(-wrong, axis=None, kind="stable")[:count], wrong.shape), strict=True)
        return [
            (classes[actual], classes[chosen], int(wrong[actual, chosen]))
            for actual, chosen in top
            if wrong[actual, chosen]
        ]


class Scorer:
    def __init__(
        self, config: Config, targets: list[Target], outside: OutsideMetrics, with_examples: bool = False
    ) -> None:
        self.with_examples, self.rng = with_examples, np.random.default_rng(0)
        self.scores: list[TargetScore] = []
        self._result: dict[str, Any] = {}
        for target in targets:
            metrics = names.reported(config, target)
            plain = target.model_copy(update={"threshold": 0.5})  # the trivial predictor says the commonest class
            self.scores.append(
                TargetScore(
                    MetricState(target, metrics, outside(target, metrics), True),
                    MetricState(plain, metrics, outside(plain, metrics)),
                )
            )

    def add(self, dataset: Dataset, rows: Array, predicted: Mapping[str, Array]) -> None:
        for score in self.scores:
            truth, mine = dataset.truth(score.target, rows), predicted[score.target.key]
            score.tally.add(truth, mine)
            trivial = dataset.trivial(score.target, rows)
            score.baseline.add(truth, trivial)
            score.errors.add(row_errors(score.target, truth, mine))
            baseline_mistakes = row_mistakes(score.baseline.target, truth, trivial)
            score.gains.add(baseline_mistakes - row_mistakes(score.target, truth, mine))
            if self.with_examples:
                self._keep_examples(score, dataset, rows, truth, mine)

    def _keep_examples(self, score: TargetScore, dataset: Dataset, rows: Array, truth: Array, predicted: Array) -> None:
        target, badness = score.target, row_errors(score.target, truth, predicted)

        def pick(indices: Array) -> list[Case]:
            return cases(dataset, target, rows[indices], truth[indices], predicted[indices], badness[indices])

        score.samples = score.samples or pick(self.rng.permutation(len(rows))[:CASES])
        wrong = (target.decide(predicted) != truth).reshape(len(rows), -1).any(1) if target.has_classes else badness > 0
        bar = score.worst[-1].badness if len(score.worst) == CASES else -np.inf
        candidates = np.flatnonzero(wrong & (badness > bar))
        if len(candidates):
            score.worst = sorted(
                score.worst + pick(candidates[np.argsort(-badness[candidates])[:CASES]]), key=lambda case: -case.badness
            )[:CASES]
        if not target.has_classes and not target.source and not target.is_picture:
            points = np.vstack(
                [score.points, np.column_stack([self.rng.random(truth.size), truth.ravel(), predicted.ravel()])]
            )
            score.points = points[np.argsort(points[:, 0])[:POINTS]]
        if (timeline := dataset.timeline) and not score.series:
            first = np.flatnonzero(timeline.series[rows] == timeline.series[rows[0]])[:SERIES_STEPS]
            times = timeline.clock[rows[first]]
            score.series = {
                "times": times.astype("datetime64[s]") if timeline.dated else times,
                "actual": truth[first, 0],
                "predicted": predicted[first, 0],
            }

    def result(self) -> dict[str, Any]:
        self._result = self._result or {
            score.target.name: {
                "rows": int(score.tally.sums["rows"]),
                **score.tally.result(),
                "baseline": score.baseline.result(),
            }
            for score in self.scores
        }
        return self._result

    def labels(self) -> dict[str, dict[str, str]]:
        return {score.target.name: score.labels for score in self.scores}


def _label(target: Target, metric: names.Metric) -> str:
    if metric.formula not in ("precision", "recall", "f1", "iou", "auc", "pr_auc"):
        return metric.name
    if target.kind == "binary" and metric.formula == "auc":
        return metric.name  # it is the same for either class
    if target.kind == "binary" and metric.formula in ("precision", "recall", "pr_auc"):
        return f"{metric.name} (of '{target.classes[1]}')"
    return f"{metric.name} (macro)"


def row_mistakes(target: Target, truth: Array, predicted: Array) -> Array:
    """What accuracy or rmse holds against each row: the share of its decisions that are wrong, or its squared error."""
    if not target.has_classes:
        return row_errors(target, truth, predicted)
    wrong = (target.decide(predicted) != truth).reshape(len(truth), -1)
    return wrong.any(1).astype(float) if target.kind == "multilabel" else wrong.mean(1)


def row_errors(target: Target, truth: Array, predicted: Array) -> Array:
    """How wrong each row is: its log loss, its error rate or its mean squared error."""
    if not target.has_classes:
        errors = np.square(predicted - truth, dtype=float)
    elif target.kind == "mask" or target.output == "scores":
        errors = (target.decide(predicted) != truth) & (truth >= 0)
    else:
        errors = surprise(target, truth, predicted)
    return errors.reshape(len(truth), -1).mean(1)
