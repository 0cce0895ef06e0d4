"""The faster LSTM takes the place of Keras's loop, and does what it does."""

import keras
import numpy as np
import tensorflow as tf

from dlcli.patches.fast_lstm import fast_lstm, is_plain_lstm


def outputs_and_gradients(layer, sequences, state):
    with tf.GradientTape() as tape:
        tape.watch([sequences, state])
        outputs = layer(sequences, initial_state=state)
        loss = sum(tf.reduce_sum(output**2) for output in outputs)
    return [*outputs, *tape.gradient(loss, [sequences, *state, *layer.trainable_weights])]


def test_it_gives_the_outputs_states_and_gradients_of_keras(monkeypatch):
    rng = np.random.default_rng(0)
    sequences = tf.constant(rng.normal(size=(2, 4, 5)), tf.float32)
    state = [tf.constant(rng.normal(size=(2, 3)), tf.float32) for _ in range(2)]
    layer = keras.layers.LSTM(3, return_sequences=True, return_state=True)
    assert is_plain_lstm(layer)
    expected = outputs_and_gradients(layer, sequences, state)

    def stock_step(*args, **kwargs):
        raise AssertionError("LSTM no longer runs its steps through inner_loop")

    monkeypatch.setattr(keras.layers.LSTMCell, "call", stock_step)
    with fast_lstm(layer):
        actual = outputs_and_gradients(layer, sequences, state)
    for ours, theirs in zip(actual, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5, err_msg="Keras's LSTM now computes something else")
