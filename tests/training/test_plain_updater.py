"""An Updater with none of its faster forms is Keras's optimizer, and several can share a model."""

import keras
import numpy as np
import tensorflow as tf

from dlcli.training.update import Updater


def test_with_no_bundle_and_no_tables_it_only_calls_the_optimizer(monkeypatch):
    weights = [keras.Variable([1.0, 2.0]), keras.Variable([3.0])]
    optimizer = keras.optimizers.Adam()
    updater = Updater(optimizer, weights, [], may_bundle=False)
    calls = []
    monkeypatch.setattr(keras.optimizers.Adam, "apply", lambda _, *arguments: calls.append(arguments))
    gradients = [tf.ones(2), None]
    with tf.Graph().as_default() as graph:
        updater.apply(gradients)
    assert not graph.get_operations()
    ((given_gradients, given_weights),) = calls
    assert list(map(id, given_gradients)) == list(map(id, gradients))
    assert list(map(id, given_weights)) == list(map(id, weights))
    assert list(map(id, updater.variables)) == list(map(id, optimizer.variables))


def test_each_of_two_updaters_changes_only_its_own_weights():
    table = keras.Variable(np.ones((3, 2), "float32"), name="embeddings")
    first_weights = [table, keras.Variable([1.0]), keras.Variable([1.0])]
    second_weights = [keras.Variable([1.0]), keras.Variable([1.0])]
    first = Updater(keras.optimizers.Adam(0.5), first_weights, [table])
    second = Updater(keras.optimizers.Adam(0.25), second_weights, [table])
    assert first.tables and not second.tables
    first.apply([tf.ones(weight.shape) for weight in first_weights])
    second.apply([tf.ones(weight.shape) for weight in second_weights])
    for weight in first_weights:
        np.testing.assert_allclose(weight.numpy(), 0.5, atol=1e-4)
    for weight in second_weights:
        np.testing.assert_allclose(weight.numpy(), 0.75, atol=1e-4)
