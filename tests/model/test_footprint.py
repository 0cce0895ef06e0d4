"""The batch for scoring leaves room for the tensors inside layers."""

import numpy as np
import pandas as pd
import pytest
from samples import write

import dlcli
from dlcli.config.load import load_config
from dlcli.training.plan import SCORING_BYTES, scoring_rows

STEPS = 2000
HEADS = {"type": "MultiHeadAttention", "num_heads": 8, "key_dim": 2}
OWN_ATTENTION = """
import keras
from keras import ops

def attend(x):
    return ops.softmax(x @ ops.swapaxes(x, 1, 2)) @ x

class Attend(keras.Layer):
    def call(self, x):
        return attend(x)

class Wide(keras.Layer):
    def build(self, shape):
        self.table = self.add_weight(shape=(100_000,))

    def call(self, x):
        return x * ops.mean(self.table * 2)
"""


def cost_of(layers, shape=(STEPS, 4)):
    from dlcli.model.build import build_model
    from dlcli.model.cost import cost
    from dlcli.model.factory import KerasFactory

    write("own.py", OWN_ATTENTION)
    model = {"inputs": {"x": list(shape)}, "blocks": {"block": {"layers": [HEADS]}}, "layers": layers}
    return cost(build_model(KerasFactory(load_config({"model": model})), None).nodes)


@pytest.mark.parametrize(
    ("layer", "matrices"),
    [
        (HEADS, 8),
        ({"type": "GroupQueryAttention", "head_dim": 2, "num_query_heads": 4, "num_key_value_heads": 2}, 4),
        ({"type": "Attention", "from": ["x", "x"]}, 1),
        ({"type": "AdditiveAttention", "from": ["x", "x"]}, 4),  # one for each feature
        ("block", 8),
        ("own.py:Attend", 1),
        ("own.py:attend", 1),
    ],
)
def test_attention_is_counted_however_it_is_written(layer, matrices):
    cost = cost_of([layer])
    assert cost.largest_inner == matrices * STEPS**2
    assert scoring_rows("cpu", cost) * 4 * matrices * STEPS**2 < SCORING_BYTES["cpu"]


def test_attention_is_counted_inside_a_wrapper():
    assert cost_of([{"type": "TimeDistributed", "layer": "block"}], (3, 100, 4)).largest_inner >= 8 * 100**2


def test_weights_do_not_count():
    assert cost_of(["own.py:Wide"]).largest_inner == STEPS * 4


def test_only_memory_takes_the_batch_under_four_rows():
    assert scoring_rows("cpu", cost_of([{"type": "Dense", "units": 4096}])) == 4
    assert scoring_rows("cpu", cost_of([HEADS], (4 * STEPS, 4))) == 1


def test_a_run_records_batches_that_fit(bare):
    pd.DataFrame({"text": [f"a b {row}" for row in range(10)], "y": np.arange(10) % 2}).to_csv("d.csv", index=False)
    data = {"path": "d.csv", "target": "y", "columns": {"text": {"type": "text", "max_length": 500}}}
    layers = [{"type": "Embedding", "output_dim": 4}, HEADS, "GlobalAveragePooling1D", "Head"]
    run = dlcli.train({"data": data, "model": {"layers": layers}, "training": {"epochs": 1, "batch_size": 4}})
    record = run.directory.record()
    assert record.plan.scoring_rows == record.prediction_rows == run.predictor.batch_rows
    assert record.prediction_rows * 4 * 8 * 500**2 < SCORING_BYTES["cpu"] / 3
