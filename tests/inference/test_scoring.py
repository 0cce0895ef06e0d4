"""What `evaluate` reports."""

import json

import numpy as np
import pytest
from samples import SPEND, frame_of, people
from sklearn import metrics


def test_evaluate_agrees_with_scikit_learn_on_what_predict_writes(trained, cli):
    said = frame_of(cli("predict", trained.path).out)
    assert list(said) == ["id", "bought", "bought_prob_no", "bought_prob_yes", SPEND]
    truth, scores = people().set_index("id").loc[said.id], json.loads(cli("evaluate", trained.path, "--json").out)
    expected = {
        "rows": 60,
        "accuracy": metrics.accuracy_score(truth.bought, said.bought),
        "f1": metrics.f1_score(truth.bought, said.bought, average="macro"),
        "auc": metrics.roc_auc_score(truth.bought, said.bought_prob_yes),
        "log_loss": metrics.log_loss(truth.bought, said.bought_prob_yes),
    }
    assert {name: scores["bought"][name] for name in expected} == pytest.approx(expected, 1e-6)
    assert scores[SPEND]["r2"] == pytest.approx(metrics.r2_score(truth[SPEND], said[SPEND]), 1e-5)
    assert scores[SPEND]["rmse"] == pytest.approx(trained.metrics["test"][SPEND]["rmse"], 1e-5)
    mean = people()[SPEND][np.load(trained.path / "splits.npz")["train"]].mean()
    assert scores[SPEND]["baseline"]["mae"] == pytest.approx((truth[SPEND] - mean).abs().mean())
    assert "precision" in (shown := cli("evaluate", trained.path).out) and "confusion" in shown
