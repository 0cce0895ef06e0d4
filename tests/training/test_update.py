"""Weights that get no gradient."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from samples import DENSE, config, weights

import dlcli
from dlcli.training.update import Updater

pytestmark = pytest.mark.usefixtures("bare", "table")


@pytest.mark.parametrize("kind", ["AdamW", "SGD", "Lion"])
def test_a_weight_with_no_gradient_is_left_alone_as_in_keras(kind):
    def trained(bundled):
        options = {"momentum": 0.9} if kind == "SGD" else {}
        optimizer = getattr(keras.optimizers, kind)(0.1, weight_decay=0.5, use_ema=True, ema_momentum=0.5, **options)
        variables = [keras.Variable(np.full(2, value, np.float32)) for value in (1, 2, 3)]
        updater = Updater(optimizer, variables, [], may_bundle=bundled)
        for _ in range(3):
            updater.apply([keras.ops.ones(2), None, keras.ops.ones(2)])
        before_averaging = [variable.numpy() for variable in variables]
        updater.use_averages()
        return before_averaging + [variable.numpy() for variable in variables]

    with pytest.warns(UserWarning, match="Gradients do not exist"):
        np.testing.assert_allclose(trained(bundled=True), trained(bundled=False), 1e-6)


def test_a_layer_behind_stop_gradient_does_not_decay():
    layers = [DENSE | {"kernel_initializer": "ones"}, "ops.stop_gradient", "Head"]
    run = dlcli.train(config(layers=layers, optimizer={"type": "AdamW", "weight_decay": 5}, runtime={"compile": "xla"}))
    assert (weights(run)["hidden/kernel"] == 1).all()


def test_centered_rmsprop_trains_an_embedding_whose_rows_repeat():
    table = keras.Variable(np.zeros((3, 1), "float32"), name="embeddings")
    updater = Updater(keras.optimizers.RMSprop(0.1, centered=True), [table], [])
    updater.apply([tf.IndexedSlices(tf.ones((20, 1)), tf.ones(20, tf.int32), tf.constant([3, 1]))])
    np.testing.assert_allclose(table.numpy()[:, 0], [0, -0.1 / 0.3, 0], rtol=1e-5)
