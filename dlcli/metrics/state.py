"""Metrics over rows that arrive in pieces, with scikit-learn's definitions.

scikit-learn needs all the rows at once and takes longer to import than a prediction takes to run. These sums serve
training, validation and scoring alike, fit in a checkpoint, and are tested against it.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from dlcli.data.table import Array
from dlcli.metrics.names import Metric
from dlcli.targets.base import Target

RANKED_SCORES = 16_000_000  # past this many, AUC is taken over evenly spaced rows
EPSILON = float(np.finfo(float).eps)
RANKED_PARTS = ("ranked/truth", "ranked/scores", "ranked/weights")  # the last only where rows have weights
DENSE_CLASSES = 2000  # past this many, no confusion matrix is kept


class Outside(Protocol):
    """A metric that Keras computes."""

    def add(self, truth: Array, predicted: Array, weights: Array | None = None) -> None: ...
    def result(self) -> float: ...
    def state(self) -> list[Array]: ...
    def restore(self, state: Sequence[Array] | None) -> None: ...


class MetricState:
    """The running sums behind one target's metrics."""

    def __init__(
        self,
        target: Target,
        metrics: Sequence[Metric],
        outside: Mapping[str, Outside] | None = None,
        detailed: bool = False,
    ) -> None:
        self.target, self.metrics, self.outside, self.detailed = target, metrics, outside or {}, detailed
        self.formulas = {metric.formula for metric in metrics}
        self.reset()

    def reset(self) -> None:
        self.sums: dict[str, Array] = {"rows": np.array(0), "stride": np.array(1), "seen": np.array(0)}
        self.ranked: list[tuple[Array, ...]] = []  # pieces, each with the parts that RANKED_PARTS names
        for metric in self.outside.values():
            metric.restore(None)

    def add(self, truth: Array, predicted: Array, weights: Array | None = None) -> None:
        """`weights` has one for each row, or for each pixel of a mask. Give them with every piece or with none."""
        self._sum(rows=len(truth))
        if self.target.kind == "mask":
            known = truth >= 0
            truth, predicted = truth[known], predicted[known]
            weights = _select(weights, known)
        for metric in self.outside.values():
            metric.add(truth, predicted, weights)
        if self.target.has_classes:
            self._add_classes(truth, predicted, weights)
        else:
            self._add_numbers(truth.reshape(len(truth), -1).astype(float), predicted.reshape(len(truth), -1), weights)

    def _sum(self, **amounts: Any) -> None:
        for name, amount in amounts.items():
            self.sums[name] = np.asarray(self.sums.get(name, 0) + amount)

    def _add_numbers(self, truth: Array, predicted: Array, weights: Array | None) -> None:
        error = np.abs(predicted - truth)
        self._sum(count=_count(truth, weights) * truth.shape[1])
        self._sum(squared=_weigh(np.square(error), weights).sum(), absolute=_weigh(error, weights).sum())
        if "mape" in self.formulas:
            self._sum(relative=_weigh(error / np.maximum(np.abs(truth), EPSILON), weights).sum())
        if "r2" in self.formulas:
            centred = truth - self.sums.setdefault("centre", truth.mean(0))  # keeps the sums of squares exact
            self._sum(first=_weigh(centred, weights).sum(0), second=_weigh(np.square(centred), weights).sum())

    def _add_classes(self, truth: Array, predicted: Array, weights: Array | None) -> None:
        target, classes = self.target, len(self.target.classes)
        chosen = target.decide(predicted)
        if target.kind == "multilabel":
            right = (chosen == truth).all(1)
            self._sum(hits=_weigh(chosen * truth, weights).sum(0, float))
            self._sum(actual=_weigh(truth, weights).sum(0, float), chosen=_weigh(chosen, weights).sum(0))
        else:
            right = chosen == truth
            self._sum(hits=np.bincount(truth[right], _select(weights, right), classes))
            self._sum(actual=np.bincount(truth, weights, classes), chosen=np.bincount(chosen, weights, classes))
            if self.detailed and classes <= DENSE_CLASSES:
                self._sum(
                    confusion=np.bincount(truth.astype(int) * classes + chosen, minlength=classes**2).reshape(
                        classes, classes
                    )
                )
        self._sum(count=_count(truth, weights), right=_weigh(right, weights).sum())
        if "log_loss" in self.formulas:
            self._sum(surprise=_weigh(surprise(target, truth, predicted), weights).sum())
        if self.formulas & {"auc", "pr_auc"}:
            self._keep(truth, predicted, weights)

    def _keep(self, truth: Array, predicted: Array, weights: Array | None) -> None:
        seen, stride = int(self.sums["seen"]), int(self.sums["stride"])
        spaced = slice(-seen % stride, None, stride)
        piece = (truth[spaced].astype(np.int32), predicted[spaced].astype(np.float32))
        self.ranked.append(piece if weights is None else (*piece, weights[spaced]))
        self._sum(seen=len(truth))
        if self.sums["seen"] // stride * predicted.shape[-1] > RANKED_SCORES:
            self.ranked = [tuple(part[::2].copy() for part in self._joined())]
            self.sums["stride"] = np.array(stride * 2)

    def _joined(self) -> tuple[Array, ...]:
        self.ranked = [tuple(np.concatenate(pieces) for pieces in zip(*self.ranked, strict=True))]
        return self.ranked[0]

    def scores(self) -> tuple[Array, Array]:
        truth, predicted, *_ = self._joined()
        return truth, predicted

    def against_the_rest(self, formula: str) -> float:
        """The mean of `auc` or `pr_auc` over the classes that have both positive and negative rows."""
        truth, predicted, *weighted = self._joined()
        weights = weighted[0] if weighted else None
        values = []
        for index in range(predicted.shape[-1]):
            positive, scores = one_class(self.target, truth, predicted, index)
            if not (_weigh(positive, weights).any() and _weigh(~positive, weights).any()):
                continue
            if weights is None:
                measure = roc_area if formula == "auc" else average_precision
                values.append(measure(np.sort(scores[positive]), np.sort(scores[~positive])))
            else:
                values.append(weighted_area(formula, positive, scores, weights))
        return float(np.mean(values)) if values else np.nan

    def by_class(self) -> dict[str, Array]:
        hits, actual, chosen = (self.sums[name] for name in ("hits", "actual", "chosen"))
        return {
            "precision": hits / np.maximum(chosen, EPSILON),
            "recall": hits / np.maximum(actual, EPSILON),
            "f1": 2 * hits / np.maximum(actual + chosen, EPSILON),
            "iou": hits / np.maximum(actual + chosen - hits, EPSILON),
        }

    def _value(self, formula: str) -> float:
        sums = self.sums
        if formula in ("auc", "pr_auc"):
            return self.against_the_rest(formula)
        if formula in ("precision", "recall", "f1", "iou"):
            each = self.by_class()[formula]
            if self.target.kind == "binary" and formula in ("precision", "recall"):
                return float(each[1])
            return float(
                each.mean() if self.target.kind == "multilabel" else each[sums["actual"] + sums["chosen"] > 0].mean()
            )
        if formula == "r2":
            rows = sums["count"] / len(sums["first"])
            spread = sums["second"] - np.square(sums["first"]).sum() / rows
            return float(1 - sums["squared"] / spread) if spread > 0 else np.nan
        total = {"accuracy": "right", "log_loss": "surprise", "mae": "absolute", "mape": "relative"}.get(
            formula, "squared"
        )
        mean = float(sums[total] / sums["count"])
        return mean**0.5 if formula == "rmse" else 100 * mean if formula == "mape" else mean

    def result(self, ranked: bool = True) -> dict[str, float]:
        """`ranked` includes the metrics that sort every score."""
        metrics = [metric for metric in self.metrics if ranked or metric.formula not in ("auc", "pr_auc")]
        return {m.name: self._value(m.formula) if m.formula else self.outside[m.name].result() for m in metrics}

    def state(self) -> dict[str, Array]:
        ranked = dict(zip(RANKED_PARTS, self._joined(), strict=False)) if self.ranked else {}
        outside = {
            f"{name}/{index}": array
            for name, metric in self.outside.items()
            for index, array in enumerate(metric.state())
        }
        return self.sums | ranked | outside

    def restore(self, state: Mapping[str, Array]) -> None:
        self.sums = {name: array for name, array in state.items() if "/" not in name}
        piece = tuple(state[part] for part in RANKED_PARTS if part in state)
        self.ranked = [piece] if piece else []
        for name, metric in self.outside.items():
            metric.restore([state[f"{name}/{index}"] for index in range(len(metric.state()))])


def _weigh(values: Array, weights: Array | None) -> Array:
    """Each row of `values` times its weight."""
    return values if weights is None else (values.T * weights).T


def _count(rows: Array, weights: Array | None) -> float:
    return len(rows) if weights is None else weights.sum()


def _select(weights: Array | None, mask: Array) -> Array | None:
    return None if weights is None else weights[mask]


def one_class(target: Target, truth: Array, predicted: Array, index: int) -> tuple[Array, Array]:
    """Which rows belong to the class in this column of the predictions, and their scores."""
    positive = (
        truth[:, index] == 1 if target.kind == "multilabel" else truth == (1 if target.kind == "binary" else index)
    )
    return positive, np.ascontiguousarray(predicted[:, index])


def surprise(target: Target, truth: Array, predicted: Array) -> Array:
    """Each row's log loss."""
    if target.kind in ("binary", "multilabel"):
        given = np.where(truth.reshape(predicted.shape) == 1, predicted, 1 - predicted.astype(float))
    else:
        given = np.take_along_axis(predicted, truth[..., None].astype(int), -1).astype(float)
    return -np.log(np.clip(given, EPSILON, 1 - EPSILON)).mean(-1)


def roc_area(positives: Array, negatives: Array) -> float:
    below = np.searchsorted(negatives, positives, "left").sum() + np.searchsorted(negatives, positives, "right").sum()
    return float(below / (2 * len(positives) * len(negatives)))


def at_least(positives: Array, negatives: Array, cutoffs: Array) -> tuple[Array, Array]:
    """The true and the false positives at each cutoff. Both kinds of scores are sorted."""
    return len(positives) - np.searchsorted(positives, cutoffs), len(negatives) - np.searchsorted(negatives, cutoffs)


def average_precision(positives: Array, negatives: Array) -> float:
    true, false = at_least(positives, negatives, positives)
    return float(np.mean(true / (true + false)))


def weighted_area(formula: str, positive: Array, scores: Array, weights: Array) -> float:
    """`auc` or `pr_auc`, where each row counts by its weight."""
    _, rank = np.unique(-scores, return_inverse=True)
    positives = np.bincount(rank, weights * positive)  # at each distinct score, from the highest down
    negatives = np.bincount(rank, weights * ~positive)
    true, false = np.cumsum(positives), np.cumsum(negatives)
    if formula == "auc":
        return float((negatives * (true - positives / 2)).sum() / (true[-1] * false[-1]))
    return float((positives * true / np.maximum(true + false, EPSILON)).sum() / true[-1])


def best_f1_cutoff(truth: Array, predicted: Array) -> float:
    """The threshold with the best F1 for the positive class, halfway to the next score below."""
    scores, positive = predicted.ravel(), truth.ravel() == 1
    cutoffs = np.unique(scores)
    true, false = at_least(np.sort(scores[positive]), np.sort(scores[~positive]), cutoffs)
    best = int(np.argmax(2 * true / (true + false + positive.sum())))
    return (float(cutoffs[best]) + float(cutoffs[max(best - 1, 0)])) / 2
