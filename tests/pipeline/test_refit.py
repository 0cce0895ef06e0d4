"""`training.refit`."""

import numpy as np
import pandas as pd
import pytest
from samples import assert_same_weights, weights
from series import LINEAR, forecast, panel, weekly

import dlcli
from dlcli.errors import Stopped
from dlcli.training.loop import Loop


def changing(from_step):
    """A series whose every day is reversed from that step on."""
    values = weekly(count=2)
    values[:, from_step:] = values[:, from_step:][:, ::-1]
    return forecast(panel(values), epochs=3, model=LINEAR, training={"keep": "last"})


def test_the_shipped_model_learns_from_validation_rows_but_not_from_test_rows(bare):
    run = dlcli.train(changing(140))
    unfitted = dlcli.train(changing(140), ["training.refit=false"])
    assert run.metrics["validation"] == unfitted.metrics["validation"]
    assert run.evaluate(split="validation")["y"]["mae"] == pytest.approx(run.metrics["validation"]["y"]["mae"])
    assert run.evaluate()["y"]["mae"] == pytest.approx(run.metrics["test"]["y"]["mae"])
    assert run.metrics["test"] != unfitted.metrics["test"]
    assert_same_weights(dlcli.train(changing(112)), run)
    assert not np.array_equal(weights(dlcli.train(changing(98)))["head/kernel"], weights(run)["head/kernel"])


def test_a_table_can_be_refitted(bare):
    x = np.random.default_rng(0).normal(size=200)
    frame = pd.DataFrame({"x": x, "y": np.repeat([0.5, 1.5], 100), "part": np.repeat(["train", "val"], 100)})
    frame.assign(y=frame.y + x / 100).to_csv("rows.csv", index=False)
    data = {
        "path": "rows.csv",
        "target": "y",
        "split": {"column": "part", "test": 0},
        "columns": {"y": {"scale": "none"}},
    }
    training = {"epochs": 30, "keep": "last", "refit": True}
    run = dlcli.train(
        {
            "data": data,
            "model": {"layers": ["Head"]},
            "optimizer": {"type": "SGD", "learning_rate": 0.05},
            "training": training,
        }
    )
    assert run.predict([{"x": 0}]).y[0] == pytest.approx(1, abs=0.1)
    assert run.metrics["validation"]["y"]["mae"] == pytest.approx(1, abs=0.1)


def test_a_run_that_is_stopped_in_its_refit_resumes_exactly(bare, monkeypatch):
    stated = changing(140) | {"optimizer": {"learning_rate": 0.01, "use_ema": True}}
    stated["training"]["callbacks"] = [{"type": "ReduceLROnPlateau", "patience": 0, "min_delta": 99}]
    whole = dlcli.train(stated)
    run_epoch = Loop.run_epoch

    def stopping(loop, advance):
        run_epoch(loop, advance)
        if "validation" not in loop.loader.dataset.splits:
            loop.signals.append(2)

    with monkeypatch.context() as patch:
        patch.setattr(Loop, "run_epoch", stopping)
        with pytest.raises(Stopped):
            dlcli.train(stated, run_dir="stopped")
    resumed = dlcli.resume("stopped")
    assert_same_weights(resumed, whole)
    assert resumed.metrics == whole.metrics and not resumed.directory.refit_checkpoint.exists()
