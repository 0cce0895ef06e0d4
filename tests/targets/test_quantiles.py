"""Quantiles and limits of a number target, in a table."""

import numpy as np
import pandas as pd
import pytest
from samples import prepared
from scipy.stats import norm
from sklearn.metrics import mean_pinball_loss

import dlcli
from dlcli import InputError

LAYERS = {"layers": [{"type": "Dense", "units": 16, "activation": "tanh"}, "Head"]}


def widening(rows, seed):
    """The noise grows with x."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 1, rows)
    return pd.DataFrame({"x": x, "y": 3 * x + rng.normal(0, 0.1 + x)})


def stated(options, **sections):
    return {"data": {"path": "rows.csv", "target": "y", "columns": {"y": options}}, **sections}


@pytest.mark.parametrize("model", [{}, {"model": LAYERS, "optimizer": {"learning_rate": 0.01}}], ids=["default", "own"])
def test_quantiles_follow_each_rows_own_uncertainty(bare, model):
    widening(4000, 0).to_csv("rows.csv", index=False)
    run = dlcli.train(stated({"quantiles": [0.9, 0.1, 0.5]}, training={"epochs": 8}, **model))
    new = widening(4000, 1)
    said = run.predict(new)
    assert list(said) == ["row", "y", "y_q10", "y_q50", "y_q90"]
    assert (said.y_q10 <= said.y_q50).all() and (said.y_q50 <= said.y_q90).all()
    assert np.abs(said.y_q90 - norm.ppf(0.9, 3 * new.x, 0.1 + new.x)).mean() < 0.2
    is_covered = new.y.between(said.y_q10, said.y_q90)
    assert is_covered.groupby(new.x > 0.5).mean().between(0.72, 0.88).all()
    scores = run.evaluate(new)["y"]
    losses = [mean_pinball_loss(new.y, said[f"y_q{level}"], alpha=level / 100) for level in (10, 50, 90)]
    assert (scores["pinball"], scores["coverage"]) == pytest.approx((np.mean(losses), is_covered.mean()), rel=1e-3)


def test_calibration_mends_a_model_that_has_hardly_trained(bare):
    widening(4000, 0).to_csv("rows.csv", index=False)
    sections = {"model": LAYERS, "optimizer": {"learning_rate": 1e-3}, "training": {"epochs": 2}}
    run = dlcli.train(stated({"quantiles": [0.05, 0.95]}, **sections))
    assert run.metrics["test"]["y"]["coverage"] == pytest.approx(0.9, abs=0.04)


@pytest.mark.parametrize(
    ("options", "low", "high"), [({}, 0, None), ({"range": [None, None]}, None, None), ({"range": [1, 2]}, 1, 2)]
)
def test_a_target_that_was_never_negative_is_never_predicted_so(bare, options, low, high):
    x = np.linspace(0, 3, 200)
    pd.DataFrame({"x": x, "y": x + 0.01}).to_csv("rows.csv", index=False)
    sections = {"model": {"layers": ["Head"]}, "optimizer": {"type": "SGD", "learning_rate": 0.2}}
    said = dlcli.train(stated(options, **sections)).predict([{"x": -50}, {"x": 50}])
    assert said.y.tolist() == pytest.approx([-50 if low is None else low, high or 50], abs=0.5)


@pytest.mark.parametrize(
    ("options", "message"), [({"quantiles": [10, 90]}, "less than 1"), ({"range": [2, 1]}, "the lower limit first")]
)
def test_impossible_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        prepared(stated(options))
