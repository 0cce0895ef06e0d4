"""A variable moves with its value."""

import keras
import numpy as np

from dlcli.patches.keras_variables import move_variables


def test_a_layer_computes_the_same_after_its_weights_have_moved():
    layer = keras.layers.Dense(2)
    before = layer(np.ones((1, 3)))
    move_variables(layer.variables, "/CPU:1")
    assert layer.kernel.value.device.endswith("CPU:1"), "Keras now keeps a variable's value elsewhere"
    np.testing.assert_array_equal(layer(np.ones((1, 3))), before)
