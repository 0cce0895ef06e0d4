"""Which metrics a target may have."""

import numpy as np
import pytest
from samples import config

import dlcli
from dlcli import InputError
from dlcli.pipeline import setup


@pytest.mark.usefixtures("bare")
def test_a_run_that_began_with_rmse_on_classes_is_still_scored_and_resumed(table, monkeypatch):
    with monkeypatch.context() as unchecked:
        unchecked.setattr(setup, "require_suitable", lambda *_: None)
        run = dlcli.train(config("city", metrics=["rmse"]), ["training.epochs=1"])
    assert run.evaluate()["city"]["rmse"] == pytest.approx(run.metrics["test"]["city"]["rmse"])
    assert len(dlcli.resume(run, 2).history.val_rmse) == 2


@pytest.mark.usefixtures("bare")
def test_mse_suits_a_mask_of_two_classes():
    pixels = np.random.default_rng(0).integers(256, size=(30, 8, 8, 1), dtype=np.uint8)
    np.savez("d.npz", x=pixels, y=(pixels[..., 0] > 127).astype(np.uint8))
    data = {"path": "d.npz", "target": "y", "columns": {"y": "mask"}}
    dlcli.check({"data": data, "model": {"layers": ["Head"]}, "loss": "dice", "metrics": ["mse"]})


def test_a_number_metric_on_true_classes_is_refused(table):
    with pytest.raises(InputError, match=r"'rmse' does not suit 'city', which is 3 classes"):
        dlcli.check(config("city", metrics=["rmse"]))
