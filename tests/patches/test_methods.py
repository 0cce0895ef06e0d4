"""Keras looks a layer's methods up on the layer itself, each time that it calls them."""

import keras
import numpy as np
import pytest

from dlcli.patches.methods import patch_method

ONES = np.ones((1, 2), "float32")


def doubled(original, inputs):
    return 2 * original(inputs)


def test_a_model_calls_the_patched_method_of_a_built_layer():
    layer = keras.layers.Identity()
    model = keras.Sequential([keras.Input((2,)), layer])
    with patch_method(layer, "call", doubled):
        assert float(model(ONES)[0, 0]) == 2, "Keras no longer looks `call` up on the layer each time"
    assert float(model(ONES)[0, 0]) == 1


def test_patches_nest_and_are_undone_after_an_error():
    layer = keras.layers.Identity()
    layer(ONES)
    with patch_method(layer, "call", doubled):
        with pytest.raises(ZeroDivisionError), patch_method(layer, "call", doubled):
            assert float(layer(ONES)[0, 0]) == 4
            raise ZeroDivisionError
        assert float(layer(ONES)[0, 0]) == 2
    assert float(layer(ONES)[0, 0]) == 1
