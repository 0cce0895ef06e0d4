"""The areas under the ROC curve and the precision-recall curve, for one class against the rest."""

import numpy as np

from dlcli.data.table import Array
from dlcli.metrics.state import EPSILON


def area(formula: str, positive: Array, scores: Array, weights: Array | None) -> float:
    """`auc` or `pr_auc`."""
    if weights is not None:
        return _weighted_area(formula, positive, scores, weights)
    measure = _roc_area if formula == "auc" else _average_precision
    return measure(np.sort(scores[positive]), np.sort(scores[~positive]))


def _roc_area(positives: Array, negatives: Array) -> float:
    below = np.searchsorted(negatives, positives, "left").sum() + np.searchsorted(negatives, positives, "right").sum()
    return float(below / (2 * len(positives) * len(negatives)))


def at_least(positives: Array, negatives: Array, cutoffs: Array) -> tuple[Array, Array]:
    """The true and the false positives at each cutoff. Both kinds of scores are sorted."""
    return len(positives) - np.searchsorted(positives, cutoffs), len(negatives) - np.searchsorted(negatives, cutoffs)


def _average_precision(positives: Array, negatives: Array) -> float:
    true, false = at_least(positives, negatives, positives)
    return float(np.mean(true / (true + false)))


def _weighted_area(formula: str, positive: Array, scores: Array, weights: Array) -> float:
    """`auc` or `pr_auc`, where each row counts by its weight."""
    _, rank = np.unique(-scores, return_inverse=True)
    positives = np.bincount(rank, weights * positive)  # at each distinct score, from the highest down
    negatives = np.bincount(rank, weights * ~positive)
    true = np.cumsum(positives)
    false = np.cumsum(negatives)
    if formula == "auc":
        return float((negatives * (true - positives / 2)).sum() / (true[-1] * false[-1]))
    return float((positives * true / np.maximum(true + false, EPSILON)).sum() / true[-1])


def best_f1_threshold(truth: Array, predicted: Array) -> float:
    """The threshold with the best F1 for the positive class, halfway to the next score below."""
    scores = predicted.ravel()
    positive = truth.ravel() == 1
    cutoffs = np.unique(scores)
    true, false = at_least(np.sort(scores[positive]), np.sort(scores[~positive]), cutoffs)
    best = int(np.argmax(2 * true / (true + false + positive.sum())))
    return (float(cutoffs[best]) + float(cutoffs[max(best - 1, 0)])) / 2
