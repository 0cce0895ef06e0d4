"""Metrics over rows that arrive in pieces."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import target_of
from sklearn import metrics

from dlcli.metrics.names import Metric


@given(st.sampled_from(["binary", "multiclass", "multilabel"]), st.integers(0, 999), st.integers(1, 5))
def test_metrics_summed_in_pieces_equal_scikit_learn(kind, seed, pieces):
    rng, size = np.random.default_rng(seed), 2 if kind == "binary" else 4
    chances = rng.integers(1, 6, (60, size))  # with ties
    chances = (chances / chances.sum(1, keepdims=True)).astype(np.float32)
    truth = rng.permutation(60) % size if kind != "multilabel" else rng.integers(2, size=(60, size))
    target, predicted = (
        target_of(kind, shape=[size], classes=list("abcd")[:size]),
        chances[:, 1:] if kind == "binary" else chances,
    )
    names = ["accuracy", "f1", "auc", "pr_auc", "precision", "recall"]
    tally = target.State(target, [Metric(name, name) for name in names])
    for rows in np.array_split(np.arange(60), pieces):
        tally.add(truth[rows], predicted[rows])
    said, scores = target.decide(predicted), np.squeeze(predicted)
    options = {"average": "binary" if kind == "binary" else "macro", "zero_division": 0}
    expected = [
        metrics.accuracy_score(truth, said),
        metrics.f1_score(truth, said, average="macro", zero_division=0),
        metrics.roc_auc_score(truth, scores, multi_class="ovr"),
        metrics.average_precision_score(truth, scores),
        metrics.precision_score(truth, said, **options),
        metrics.recall_score(truth, said, **options),
    ]
    assert list(tally.result().values()) == pytest.approx(expected)
