"""Scores predictions beside the baseline's, and keeps the examples that a report shows."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dlcli.config.schema import Config
from dlcli.data.table import Array
from dlcli.encoding.dataset import Dataset
from dlcli.encoding.gallery import Gallery
from dlcli.evaluation.metric_choice import reported_metrics
from dlcli.evaluation.samples import ShownExample, show_examples
from dlcli.metrics.names import Metric
from dlcli.metrics.noise import RowSums
from dlcli.metrics.score import Score
from dlcli.metrics.state import ExternalMetric, MetricState
from dlcli.rundir.scores import SplitScores
from dlcli.targets.base import Target

ExternalMetrics = Callable[[Target, Sequence[Metric]], Mapping[str, ExternalMetric]]
SHOWN_EXAMPLES = 12
PLOTTED_POINTS = 3000


@dataclass(frozen=True)
class TargetEvaluation:
    """One target's score, and what a report shows beside it."""

    target: Target
    score: Score
    random: list[ShownExample]
    worst: list[ShownExample]
    gallery: Gallery | None


@dataclass(frozen=True)
class Evaluation:
    """A model's scores on some examples."""

    targets: list[TargetEvaluation]

    def result(self) -> SplitScores:
        """As metrics.json has it: for each target, `rows`, its metrics and `baseline`."""
        return {each.target.name: each.score.to_json() for each in self.targets}

    def labels(self) -> dict[str, dict[str, str]]:
        return {each.target.name: each.score.labels for each in self.targets}


class Scorer:
    """Takes predictions piece by piece, and then gives their `Evaluation`."""

    def __init__(
        self, config: Config, targets: Sequence[Target], external: ExternalMetrics, with_examples: bool = False
    ) -> None:
        rng = np.random.default_rng(0) if with_examples else None
        self._scorers = [_TargetScorer(target, reported_metrics(config, target), external, rng) for target in targets]

    def add(self, dataset: Dataset, examples: Array, predictions: Mapping[str, Array]) -> None:
        for scorer in self._scorers:
            scorer.add(dataset, examples, predictions[scorer.target.key])

    def evaluation(self) -> Evaluation:
        return Evaluation([scorer.evaluation() for scorer in self._scorers])


@dataclass(frozen=True)
class _Baseline:
    """The running sums of one naive prediction."""

    state: MetricState[Any]
    gains: RowSums  # its mistakes, less the model's


class _TargetScorer:
    """The running sums and examples of one target. With no `rng`, it keeps no examples."""

    def __init__(
        self, target: Target, metrics: list[Metric], external: ExternalMetrics, rng: np.random.Generator | None
    ) -> None:
        self.target = target
        self.baseline_target = naive = target.for_baseline()
        self.state = target.State(target, metrics, external(target, metrics), detailed=True)
        self.baselines = defaultdict[str, _Baseline](
            lambda: _Baseline(target.State(naive, metrics, external(naive, metrics)), RowSums())
        )
        self.errors = RowSums()
        self.rng = rng
        self.random: list[ShownExample] = []
        self.worst: list[ShownExample] = []
        self.points = np.empty((0, 3))  # a random key, the actual value, the predicted one
        self.gallery: Gallery | None = None

    def add(self, dataset: Dataset, examples: Array, predicted: Array) -> None:
        target = self.target
        truth = dataset.truth(target, examples)
        baselines = dataset.baselines(target, examples)
        errors = target.row_errors(truth, predicted)
        mistakes = target.row_mistakes(truth, predicted)
        self.state.add(truth, predicted)
        self.errors.add(errors)
        for name, naive in baselines.items():
            self.baselines[name].state.add(truth, naive)
            self.baselines[name].gains.add(self.baseline_target.row_mistakes(truth, naive) - mistakes)
        if self.rng is None:
            return

        def show(picks: Array) -> list[ShownExample]:
            return show_examples(dataset, target, examples[picks], truth[picks], predicted[picks], errors[picks])

        self.gallery = self.gallery or dataset.gallery(target)
        if self.gallery:
            self.gallery.add(examples, truth, predicted, baselines)
        else:
            self.random = self.random or show(self.rng.permutation(len(examples))[:SHOWN_EXAMPLES])
            bar = self.worst[-1].error if len(self.worst) == SHOWN_EXAMPLES else -np.inf
            candidates = np.flatnonzero((mistakes > 0) & (errors > bar))
            if len(candidates):
                worst = self.worst + show(candidates[np.argsort(-errors[candidates])[:SHOWN_EXAMPLES]])
                self.worst = sorted(worst, key=lambda example: -example.error)[:SHOWN_EXAMPLES]
        if target.plots_values:
            actual, said = target.paired_values(truth, predicted)
            fresh = np.column_stack([self.rng.random(actual.size), actual.ravel(), said.ravel()])
            points = np.vstack([self.points, fresh])
            self.points = points[np.argsort(points[:, 0])[:PLOTTED_POINTS]]

    def evaluation(self) -> TargetEvaluation:
        first_metric = self.target.standard_metrics[0]
        results = {name: baseline.state.result() for name, baseline in self.baselines.items()}
        pick = min if self.state.formulas[first_metric].mode == "min" else max
        best = pick(results, key=lambda name: results[name][first_metric])
        score = Score(
            state=self.state,
            rows=int(self.state.sums["rows"]),
            values=self.state.result(),
            baseline=results[best],
            baseline_name=best,
            labels={
                metric.name: self.target.metric_label(metric.formula, metric.name) for metric in self.state.metrics
            },
            errors=self.errors,
            gains=self.baselines[best].gains,
            points=self.points[:, 1:],
        )
        return TargetEvaluation(self.target, score, self.random, self.worst, self.gallery)
