"""`runtime.device` holds wherever a model runs. The second logical CPU plays the GPU that TensorFlow would pick."""

import pytest
import tensorflow as tf
from pretend_gpu import show_gpu
from samples import config, write

import dlcli
from dlcli import placement

SPY = """
import keras
import tensorflow as tf

class Spy(keras.Layer):
    def compute_output_shape(self, shape):
        return shape

    def call(self, x):
        if tf.executing_eagerly():
            with open("devices.txt", "a") as file:
                print((x + 1).device, file=file)
        return x
"""


def test_every_use_of_a_cpu_run_stays_on_the_cpu(table, bare, monkeypatch, tmp_path):
    show_gpu(monkeypatch)
    write("spy.py", SPY)
    layers = ["spy.py:Spy", {"type": "Dense", "name": "hidden", "units": 2}, "Head"]
    stated = config(layers=layers, runtime={"device": "cpu", "compile": "eager"}, training={"epochs": 1})
    run = dlcli.train(write("c.yaml", stated))
    (tmp_path / "devices.txt").unlink()
    with tf.device("/CPU:1"):
        run.predict()
        run.predict(layer="hidden")
        run.evaluate()
        run.explain()
    devices = [*(tmp_path / "devices.txt").read_text().split(), *(each.value.device for each in run.model.weights)]
    assert {device.rpartition("device:")[2] for device in devices} == {"CPU:0"}


@pytest.mark.parametrize(("wanted", "keeps_tf32"), [("cpu", True), ("auto", False), ("gpu", False)])
def test_float32_on_a_gpu_is_not_tf32(wanted, keeps_tf32, monkeypatch):
    show_gpu(monkeypatch)
    tf.config.experimental.enable_tensor_float_32_execution(True)
    placement.prepare(wanted)
    assert tf.config.experimental.tensor_float_32_execution_enabled() == keeps_tf32


def test_predicting_on_a_gpu_turns_tf32_off_too(copy, monkeypatch):
    show_gpu(monkeypatch)
    tf.config.experimental.enable_tensor_float_32_execution(True)
    dlcli.load(copy).predict(layer="hidden")
    assert not tf.config.experimental.tensor_float_32_execution_enabled()
