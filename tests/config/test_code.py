"""The user's own code travels with its run."""

import json
from pathlib import Path

import pandas as pd
import pytest
from samples import config, write

import dlcli

pytestmark = pytest.mark.usefixtures("bare")
CODE = """
import keras
import tensorflow as tf
from neighbour import FACTOR

class Scale(keras.layers.Layer):
    def __init__(self, by=1.0):
        super().__init__()
        self.by = by
    def build(self, shape):
        self.w = self.add_weight(shape=(shape[-1],), initializer="ones")
    def call(self, x):
        return x * self.w * self.by

def squash(x):
    return tf.nn.sigmoid(x * FACTOR)

def brier(y_true, y_pred):
    return keras.ops.mean((y_true - y_pred) ** 2, axis=-1)
"""


def test_custom_code_travels_with_the_run_and_needs_trust_elsewhere(table, cli, monkeypatch):
    write("mine.py", CODE)
    write("neighbour.py", "FACTOR = 2.0")
    layers = [{"type": "mine.py:Scale", "name": "scale", "by": 2}, {"type": "Dense", "units": 1}, "mine:squash"]
    run = dlcli.train(config(layers=layers, loss="mine.py:brier", metrics=["mine.py:brier"]), run_dir="run")
    expected = run.predict(table)
    assert "bought_prob_yes" in expected and run.history.val_brier.to_numpy() == pytest.approx(
        run.history.val_loss.to_numpy(), 1e-5
    )
    Path("mine.py").unlink()
    Path("neighbour.py").unlink()
    pd.testing.assert_frame_equal(dlcli.load("run").predict(table), expected)
    monkeypatch.setenv("DLCLI_STATE", "another-machine")
    assert "--trust-code" in cli("predict", "run", status=2).err + cli("resume", "run", "--epochs", 3, status=2).err
    assert "brier" in json.loads(cli("evaluate", "run", "--trust-code", "--json").out)["bought"]
