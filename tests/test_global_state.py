"""dlcli leaves its caller's random generators and Keras settings alone."""

import random
import subprocess
import sys

import keras
import numpy as np
import pytest
import tensorflow as tf
from samples import config, write

import dlcli
from dlcli import api

pytestmark = pytest.mark.usefixtures("bare")
CODE = """
import random, keras, numpy as np, tensorflow as tf
np.random.seed(7)

class Projection(keras.layers.Layer):
    def build(self, shape):
        self.fixed = np.random.normal(size=(shape[-1], 3)).astype("float32") + tf.random.normal([3]).numpy()
    def call(self, x):
        return x @ self.fixed + 0 * random.random() * keras.random.normal([3])
"""


def draws():
    return [random.random(), np.random.rand(), float(tf.random.uniform([])), float(keras.random.uniform([]))]


@pytest.mark.parametrize("layer", [{"type": "Dropout", "rate": 0.1}, "mine.py:Projection"], ids=["keras", "own"])
def test_loading_leaves_the_callers_generators_and_settings_alone(table, layer):
    write("mine.py", CODE)
    stated = config(layers=[layer, "Head"], metrics=["hinge"], training={"epochs": 1})
    trained = dlcli.train(stated, run_dir="run")
    keras.utils.set_random_seed(5)
    expected = [draws(), draws()]
    keras.utils.set_random_seed(5)
    assert draws() == expected[0]
    keras.config.set_floatx("float64")
    try:
        run = dlcli.load("run")
        assert run.model.dtype == run.network.dtype == "float32"
        assert run.evaluate()["bought"]["log_loss"] == pytest.approx(trained.metrics["test"]["bought"]["log_loss"])
        run.predict(table, layer="head")
        run.explain()
        dlcli.check(stated)
        api.summary(stated)
        assert keras.config.floatx() == "float64"
    finally:
        keras.config.set_floatx("float32")
    assert draws() == expected[1]


def test_training_leaves_the_callers_generators_alone(table, bare):
    keras.utils.set_random_seed(5)
    expected = draws()
    keras.utils.set_random_seed(5)
    dlcli.resume(dlcli.train(config(), ["training.epochs=1"]), 2)
    dlcli.cross_validate(config(), ["training.epochs=1"], folds=2)
    assert draws() == expected


def test_importing_keras_draws_nothing_from_the_callers_generator(trained):
    script = "import random, sys, dlcli; state = random.getstate(); dlcli.load(sys.argv[1]).model"
    subprocess.run([sys.executable, "-c", f"{script}; assert state == random.getstate()", trained.path], check=True)
