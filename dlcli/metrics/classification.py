"""The metrics of a target of classes."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from dlcli.data.table import Array
from dlcli.metrics import curves
from dlcli.metrics.state import EPSILON, Formula, MetricState, total_weight, weigh

if TYPE_CHECKING:
    from dlcli.targets.classification import Classification  # noqa: F401

RANKED_SCORES = 16_000_000  # past this many, AUC is taken over evenly spaced rows
RANKED_PARTS = ("ranked/truth", "ranked/scores", "ranked/weights")  # the last only where rows have weights
DENSE_CLASSES = 2000  # past this many, no confusion matrix is kept
_ACCURACIES = ("acc", "binary_accuracy", "categorical_accuracy", "sparse_categorical_accuracy")


class ClassificationState(MetricState["Classification"]):
    """Counts of the right and wrong decisions for each class, and the scores that AUC ranks."""

    formulas = {
        "accuracy": Formula("max", lambda state: state.mean("right"), _ACCURACIES, is_row_mean=True),
        "f1": Formula("max", lambda state: state.over_classes("f1"), ("f1_score",)),
        "auc": Formula("max", lambda state: state.area("auc"), ("roc_auc",), is_ranked=True),
        "log_loss": Formula("min", lambda state: state.mean("log_loss"), ("crossentropy", "ce"), is_row_mean=True),
        "pr_auc": Formula("max", lambda state: state.area("pr_auc"), ("average_precision",), is_ranked=True),
        "iou": Formula("max", lambda state: state.over_classes("iou"), ("mean_iou",)),
        "precision": Formula("max", lambda state: state.over_classes("precision")),
        "recall": Formula("max", lambda state: state.over_classes("recall")),
    }

    def reset(self) -> None:
        super().reset()
        self.add_to(stride=1, seen=0)
        self.ranked: list[tuple[Array, ...]] = []  # pieces, each with the parts that RANKED_PARTS names

    def accumulate(self, truth: Array, predicted: Array, weights: Array | None) -> None:
        right = self.count_decisions(truth, self.target.decide(predicted), weights)
        self.add_to(count=total_weight(truth, weights), right=weigh(right, weights).sum())
        if "log_loss" in self.wanted:
            self.add_to(log_loss=weigh(self.target.log_losses(truth, predicted), weights).sum())
        if self.wanted & {"auc", "pr_auc"}:
            self._keep(truth, predicted, weights)

    def count_decisions(self, truth: Array, chosen: Array, weights: Array | None) -> Array:
        """Add to each class's `hits`, `actual` and `chosen`. Returns which rows are right."""
        classes = len(self.target.classes)
        right = chosen == truth
        self.add_to(hits=np.bincount(truth[right], None if weights is None else weights[right], classes))
        self.add_to(actual=np.bincount(truth, weights, classes), chosen=np.bincount(chosen, weights, classes))
        if self.detailed and classes <= DENSE_CLASSES:
            pairs = np.bincount(truth.astype(int) * classes + chosen, minlength=classes**2)
            self.add_to(confusion=pairs.reshape(classes, classes))
        return right

    def _keep(self, truth: Array, predicted: Array, weights: Array | None) -> None:
        stride = int(self.sums["stride"])
        spaced = slice(-int(self.sums["seen"]) % stride, None, stride)
        piece = (truth[spaced].astype(np.int32), predicted[spaced].astype(np.float32))
        self.ranked.append(piece if weights is None else (*piece, weights[spaced]))
        self.add_to(seen=len(truth))
        if self.sums["seen"] // stride * predicted.shape[-1] > RANKED_SCORES:
            self.ranked = [tuple(part[::2].copy() for part in self._joined())]
            self.sums["stride"] = np.array(stride * 2)

    def _joined(self) -> tuple[Array, ...]:
        self.ranked = [tuple(np.concatenate(pieces) for pieces in zip(*self.ranked, strict=True))]
        return self.ranked[0]

    def scores(self) -> tuple[Array, Array]:
        """The labels and predictions that were kept for ranking."""
        truth, predicted, *_ = self._joined()
        return truth, predicted

    def area(self, formula: str) -> float:
        """The mean of `auc` or `pr_auc` over the classes that have both positive and negative rows."""
        truth, predicted, *weighted = self._joined()
        weights = weighted[0] if weighted else None
        areas = []
        for column in range(predicted.shape[-1]):
            positive = self.target.is_positive(truth, column)
            if weigh(positive, weights).any() and weigh(~positive, weights).any():
                areas.append(curves.area(formula, positive, np.ascontiguousarray(predicted[:, column]), weights))
        return float(np.mean(areas)) if areas else np.nan

    def by_class(self) -> dict[str, Array]:
        hits, actual, chosen = (self.sums[name] for name in ("hits", "actual", "chosen"))
        return {
            "precision": hits / np.maximum(chosen, EPSILON),
            "recall": hits / np.maximum(actual, EPSILON),
            "f1": 2 * hits / np.maximum(actual + chosen, EPSILON),
            "iou": hits / np.maximum(actual + chosen - hits, EPSILON),
        }

    def over_classes(self, formula: str) -> float:
        """The plain mean over the classes that occur or are chosen."""
        occurs = self.sums["actual"] + self.sums["chosen"] > 0
        return float(self.by_class()[formula][occurs].mean())

    def state(self) -> dict[str, Array]:
        ranked = dict(zip(RANKED_PARTS, self._joined(), strict=False)) if self.ranked else {}
        return super().state() | ranked

    def restore(self, state: Mapping[str, Array]) -> None:
        super().restore(state)
        piece = tuple(state[part] for part in RANKED_PARTS if part in state)
        self.ranked = [piece] if piece else []
