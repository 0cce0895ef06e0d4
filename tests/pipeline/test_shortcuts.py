"""A batch is only split, and its padding only cut, where the result stays the same."""

import numpy as np
import pandas as pd
import pytest
from jobs import job_of
from samples import DENSE, config, write
from texts import ATTENTION, AVERAGE, EMBEDDING, text_config

import dlcli
from dlcli.inference.predictor import Predictor
from dlcli.pipeline.fit import make_loop

pytestmark = pytest.mark.usefixtures("shortcuts")
LSTM = {"type": "LSTM", "units": 3}
OWN_CODE = """
import keras
import tensorflow as tf
from keras import ops

class Gate(keras.layers.Layer):
    def __init__(self):
        super().__init__()
        self.dense = keras.layers.Dense(8, "sigmoid")
        self.dropout = keras.layers.Dropout(0.5)
    def call(self, x, training=False):
        return self.dropout(x * self.dense(x), training=training)

class CentredInTraining(keras.layers.Layer):
    def build(self, shape):
        self.strength = self.add_weight(shape=(), initializer="zeros")
    def call(self, x, training=False):
        return x - self.strength * ops.mean(x, axis=0) if training else x

class Counting(keras.layers.Layer):
    def build(self, shape):
        self.seen = self.add_weight(shape=(), initializer="zeros", trainable=False)
    def call(self, x):
        self.seen.assign_add(ops.sum(x))
        return x

class SummedPenalty(keras.layers.Layer):
    def call(self, x):
        self.add_loss(ops.sum(x * x))
        return x

class SharedLookup(keras.layers.Layer):
    def __init__(self):
        super().__init__()
        self.table = keras.layers.Embedding(8, 1)
    def call(self, x):
        return x + self.table(ops.arange(8))[:, 0]

class Traced(keras.layers.Layer):
    def build(self, shape):
        self.scale = self.add_weight(shape=(), initializer="ones")
    @tf.function
    def scaled(self, x):
        return x * self.scale
    def call(self, x):
        return self.scaled(x)

class MaskedSum(keras.layers.Layer):
    def call(self, x, mask=None):
        return ops.sum(x * ops.cast(mask, x.dtype)[..., None], axis=1)
    def compute_mask(self, x, mask):
        return None
"""


@pytest.mark.usefixtures("table")
@pytest.mark.parametrize(
    ("layer", "sections", "is_split"),
    [
        ("mine.py:Gate", {}, True),
        (DENSE | {"name": "other", "activity_regularizer": "l2"}, {}, True),
        ("mine.py:CentredInTraining", {}, False),
        ("mine.py:Counting", {}, False),
        ("mine.py:SharedLookup", {}, False),
        ("mine.py:Traced", {}, False),
        ("mine.py:SummedPenalty", {}, False),
        ({"type": "ops.cumsum", "axis": 0}, {}, False),
        ({"type": "UnitNormalization", "axis": 0}, {}, False),
        ({"type": "BatchNormalization", "renorm": True}, {}, False),
        ("Identity", {"loss": "Dice"}, False),
    ],
)
def test_only_rows_that_do_not_affect_each_other_are_split(layer, sections, is_split):
    write("mine.py", OWN_CODE)
    job = job_of(config(layers=[DENSE, layer, "Head"], runtime={"compile": "graph"}, **sections))
    assert bool(job.plan.shards) == is_split
    make_loop(job, None)  # the trial has left the model as it was


def test_a_mean_over_masked_steps_is_not_split():
    np.savez("d.npz", x=np.random.default_rng(0).normal(size=(60, 5, 2)), y=np.linspace(0, 1, 300).reshape(60, 5))
    layers = [LSTM | {"return_sequences": True}, "Head"]
    stated = {"data": {"path": "d.npz"}, "runtime": {"compile": "graph"}}
    assert job_of(stated | {"model": {"layers": layers}}).plan.shards
    assert not job_of(stated | {"model": {"layers": ["Masking", *layers]}}).plan.shards


@pytest.mark.filterwarnings("ignore:.*mask")
@pytest.mark.parametrize(
    ("layers", "is_cut"),
    [
        ([EMBEDDING, "mine.py:MaskedSum"], True),
        ([EMBEDDING, LSTM | {"go_backwards": True, "dropout": 0.2}], True),
        ([EMBEDDING | {"mask_zero": False}, LSTM], False),
        ([EMBEDDING, LSTM | {"zero_output_for_mask": True}], False),
        ([EMBEDDING, {"type": "Conv1D", "filters": 2, "kernel_size": 3}, "GlobalMaxPooling1D"], False),
        ([EMBEDDING, "Flatten"], False),
        ([EMBEDDING, {"type": "Dropout", "rate": 0.2, "noise_shape": [None, 24, 1]}, AVERAGE], False),
        ([EMBEDDING, {"type": "ops.mean", "axis": 1}], False),
        ([EMBEDDING | {"activity_regularizer": "l2"}, AVERAGE], False),
    ],
)
def test_only_padding_that_makes_no_difference_is_cut(layers, is_cut):
    write("mine.py", OWN_CODE)
    assert job_of(text_config(layers)).plan.cut_inputs == (["text"] if is_cut else [])


@pytest.mark.parametrize("layers", [[ATTENTION, AVERAGE], [LSTM]], ids=["attention", "recurrent"])
def test_predictions_of_cut_texts_are_those_of_the_saved_model_in_the_rows_order(layers, monkeypatch):
    monkeypatch.setattr("dlcli.inference.batching.MOST_CUT_ROWS", 16)
    run = dlcli.train(text_config([EMBEDDING, "PositionEmbedding", *layers], runtime={"compile": "graph"}))
    assert run.directory.record().onnx.cut_inputs == ["text"]
    predictor = Predictor(run.directory)
    text = predictor.encoding.columns["text"]
    ids = text.reader().token_ids(text.compiled, [*pd.read_csv("texts.csv")["text"], ""])
    expected = predictor.graph.model({"text": ids}).numpy()
    for forward in (predictor.forward, predictor.keras_forward):
        np.testing.assert_allclose(forward({"text": ids})["y"], expected, atol=1e-6)
