"""What dlcli assumes about the graphs that the LiteRT converter reads and writes."""

from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("ai_edge_litert")

import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter

from dlcli.patches import litert_graph


def save(function, rows):
    traced = tf.function(function, autograph=False).get_concrete_function(tf.TensorSpec(rows.shape, rows.dtype, "x"))
    tf.saved_model.save(tf.Module(), "saved", {"serving_default": traced})
    return Path("saved")


def convert(saved_model):
    return tf.lite.TFLiteConverter.from_saved_model(str(saved_model)).convert()


def run(content, rows):
    (output,) = Interpreter(model_content=content).get_signature_runner()(x=rows).values()
    return output


def test_an_integer_bias_add_converts_once_it_is_replaced():
    ids = np.array([[1, 2], [3, 4]], np.int32)
    saved_model = save(lambda x: 2 * tf.nn.bias_add(x, [10, 20]), ids)
    assert b"AddV2" not in (saved_model / "saved_model.pb").read_bytes()
    litert_graph.replace_integer_bias_adds(saved_model)
    assert b"/sum" in (saved_model / "saved_model.pb").read_bytes(), "a SavedModel keeps its operations elsewhere"
    assert run(convert(saved_model), ids).tolist() == [[22, 44], [26, 48]]


def test_float16_halves_the_weights_and_spares_the_scaling():
    kernel = np.random.default_rng(0).normal(size=(64, 64)).astype("float32")
    rows = np.ones((1, 64), "float32")
    full = convert(save(lambda x: tf.tanh(x @ kernel) * 2e5, rows))
    half = litert_graph.with_float16_weights(full)
    assert len(half) < 0.6 * len(full), "a LiteRT model keeps its weights elsewhere"
    np.testing.assert_allclose(run(half, rows) / 2e5, run(full, rows) / 2e5, atol=0.01)


def test_a_failed_conversion_names_the_operation():
    saved_model = save(lambda x: tf.math.digamma(x), np.ones((1, 2), "float32"))
    with pytest.raises(Exception) as failure:
        convert(saved_model)
    assert litert_graph.unsupported_operations(failure.value) == ["Digamma"], "the converter words its error otherwise"
