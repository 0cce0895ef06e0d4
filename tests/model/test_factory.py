"""A type and its arguments become the Keras object."""

import keras

from dlcli.config.load import load_config
from dlcli.model.factory import KerasFactory


def test_arguments_reach_keras():
    stated = {"model": {"inputs": {"x": [4]}, "layers": ["Flatten"]}}
    factory = KerasFactory(load_config(stated))
    arguments = {
        "units": 2,
        "activation": "ReLU",
        "kernel_initializer": "HE_NORMAL",
        "kernel_regularizer": {"type": "l2", "l2": 1},
        "bias_constraint": "nonneg",
    }
    layer = factory.make("layer", "dense", arguments, ())
    assert (layer.activation, type(layer.kernel_initializer), layer.kernel_regularizer.l2) == (
        keras.activations.relu,
        keras.initializers.HeNormal,
        1,
    )
    assert float(factory.make("optimizer", "sgd", {"learning_rate": 1}, ()).learning_rate) == 1
