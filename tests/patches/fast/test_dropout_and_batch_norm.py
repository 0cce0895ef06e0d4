"""The faster Dropout and BatchNormalization take the place of Keras's, and do what they do."""

import inspect

import keras
import numpy as np
import pytest

from dlcli.patches.fast.batch_norm import fast_batch_norm, is_plain_batch_norm
from dlcli.patches.fast.dropout import fast_dropout, is_plain_dropout


@pytest.mark.parametrize(
    ("kind", "call_arguments"),
    [("Dropout", ["inputs", "training"]), ("BatchNormalization", ["inputs", "training", "mask"])],
)
def test_the_replaced_calls_take_the_same_arguments(kind, call_arguments):
    parameters = list(inspect.signature(getattr(keras.layers, kind).call).parameters)
    assert parameters[1:] == call_arguments, f"{kind}.call has changed, and its faster form must follow"


def test_dropout_draws_from_the_layers_seed_generator_and_scales_as_keras_does():
    layer = keras.layers.Dropout(0.5, seed=0)
    ones = np.ones((20, 20), "float32")
    assert is_plain_dropout(layer)
    with fast_dropout(layer):
        first = layer(ones, training=True).numpy()
        second = layer(ones, training=True).numpy()
    assert (first != second).any(), "Dropout.seed_generator no longer moves on with each draw"
    assert set(first.flat) == set(layer(ones, training=True).numpy().flat), "Dropout scales what it keeps differently"


def test_batch_normalization_gives_the_outputs_and_statistics_of_keras():
    images = np.random.default_rng(0).normal(3, 2, (2, 3, 3, 4)).astype("float32")
    stock = keras.layers.BatchNormalization(momentum=0.5)
    fast = keras.layers.BatchNormalization(momentum=0.5)
    fast.build(images.shape)
    assert is_plain_batch_norm(fast)
    with fast_batch_norm(fast):
        outputs = fast(images, training=True)
    message = "Keras's BatchNormalization now computes something else"
    np.testing.assert_allclose(outputs, stock(images, training=True), atol=1e-5, err_msg=message)
    np.testing.assert_allclose(fast.get_weights(), stock.get_weights(), atol=1e-5, err_msg=message)
