"""`training.init_from` takes a run's encoders and weights, which count as epoch 0."""

import numpy as np
import pytest
from samples import DENSE, assert_same_weights, config, weights, write

import dlcli
from dlcli.config.load import load_config
from dlcli.rundir.record import OnnxRecord

pytestmark = pytest.mark.usefixtures("table")


@pytest.mark.usefixtures("bare")
def test_init_from_takes_encoders_and_matching_layers(table, cli):
    first = dlcli.train(config(), run_dir="first")
    table.assign(age=table.age + 50, bought=table.bought.map({"yes": "a", "no": "b"})).to_csv("people.csv", index=False)
    stated = config(optimizer={"learning_rate": 0}, training={"init_from": "first"})
    assert "head (other classes)" in cli("train", write("c.yaml", stated), "--run-dir", "second").err
    np.testing.assert_equal(weights("second")["hidden/kernel"], weights(first)["hidden/kernel"])
    assert not np.array_equal(weights("second")["head/kernel"], weights(first)["head/kernel"])
    assert dlcli.load("second").predictor.encoding.columns["age"].shift == first.predictor.encoding.columns["age"].shift


LAYERS = [DENSE, "BatchNormalization", {"type": "Dropout", "rate": 0.1}, "Head"]
RUINOUS = {"type": "Adam", "learning_rate": 30, "use_ema": True, "ema_momentum": 0.5}


@pytest.fixture
def parent(table):
    from dlcli.pipeline import job

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("dlcli.pipeline.finish._convert", lambda *_: OnnxRecord(used=False))
        patch.setattr("dlcli.evaluation.report.write_report", lambda *_: None)
        return job.train(load_config(config(layers=LAYERS, optimizer={"learning_rate": 0.03}))).path


def fine_tuning(parent, optimizer=RUINOUS, **training):
    return config(layers=LAYERS, optimizer=optimizer, training={"init_from": str(parent), **training})


def test_harmful_training_keeps_the_starting_weights_and_says_so(parent, cli):
    stated = fine_tuning(parent, epochs=9, early_stopping={"patience": 2})
    assert "No epoch beat the starting weights" in cli("train", write("c.yaml", stated), "--run-dir", "child").err
    child = dlcli.load("child")
    assert_same_weights(parent, child)
    assert child.history.epoch.tolist() == [1, 2] and "keeping epoch 0" in cli("summary", "child").out
    assert "kept the starting weights" in (child.path / "report.html").read_text("utf-8")


@pytest.mark.parametrize(
    "training",
    [{"monitor": "loss"}, {"callbacks": [{"type": "EarlyStopping", "restore_best_weights": True, "patience": 9}]}],
    ids=["training figure", "callback"],
)
def test_epoch_zero_outlasts_a_resume(parent, bare, training):
    child = dlcli.resume(dlcli.train(fine_tuning(parent, epochs=1, **training)), 2)
    assert_same_weights(parent, child)
    assert child.summary()["kept_epoch"] == 0 and len(child.history) == 2


def test_scoring_epoch_zero_does_not_change_the_training(parent, bare):
    stated = fine_tuning(parent, {"learning_rate": 0.01}, keep="last")
    assert_same_weights(dlcli.train(stated), dlcli.train(stated, ["training.monitor=loss"]))
