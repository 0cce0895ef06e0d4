"""What dlcli assumes about the insides of tf2onnx."""

import keras
import numpy as np
import onnxruntime
import pytest
import tensorflow as tf

from dlcli.patches.onnx_converter import convert_function

OPSET = 18


def convert_and_compare(function, row_shape, message):
    signature = [tf.TensorSpec((None, *row_shape), name="x")]
    model = convert_function(tf.function(function, signature, autograph=False), signature, OPSET)
    rows = np.random.default_rng(0).normal(size=(2, *row_shape)).astype("float32")
    (actual,) = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": rows})
    np.testing.assert_allclose(actual, function(rows), atol=1e-5, err_msg=message)
    return [node.op_type for node in model.graph.node]


def test_erfc_converts():
    operations = convert_and_compare(lambda x: tf.math.erfc(x), (3,), "the handler for Erfc gives other values")
    assert "Erf" in operations, "tf2onnx no longer uses custom_op_handlers"


def test_a_dense_model_goes_through_no_pass():
    operations = convert_and_compare(lambda x: tf.identity(x) + 1, (3,), "an unoptimized graph gives other values")
    assert "Identity" in operations, "tf2onnx no longer runs its passes through optimizer.optimize_graph"


@pytest.mark.parametrize("kind", ["GRU", "Conv2D"])
def test_the_passes_that_are_left_are_enough(kind):
    if kind == "GRU":
        layers = [keras.Input((4, 2)), keras.layers.GRU(2, use_cudnn=False)]
    else:
        layers = [keras.Input((5, 5, 2)), keras.layers.Conv2D(2, 2, activation="relu"), keras.layers.Conv2D(2, 2)]
    model = keras.Sequential(layers)
    convert_and_compare(lambda x: model(x), model.input_shape[1:], f"{kind} needs other passes")
