"""The faster recurrence takes the place of Keras's loop, and does what it does."""

import keras
import numpy as np
import pytest
import tensorflow as tf

from dlcli.patches.fast.recurrent import fast_recurrent, is_plain_recurrent

# With a hole, padded on either side, full and empty.
MASK = np.array([[1, 0, 1, 1], [1, 1, 0, 0], [0, 0, 1, 1], [1, 1, 1, 1], [0, 0, 0, 0]], bool)
DROPOUT = {"dropout": 0.3, "recurrent_dropout": 0.4}
LAYERS = [
    ("LSTM", {}, None),
    ("LSTM", {"go_backwards": True, "dropout": 0.3, "return_sequences": False}, MASK),
    ("LSTM", DROPOUT | {"activation": "softsign", "recurrent_activation": "hard_sigmoid", "use_bias": False}, MASK),
    ("GRU", {"zero_output_for_mask": True}, MASK),
    ("GRU", DROPOUT | {"go_backwards": True}, None),
    ("GRU", {"reset_after": False, "zero_output_for_mask": True, "return_sequences": False}, MASK),
    ("GRU", DROPOUT | {"reset_after": False}, MASK),
    ("SimpleRNN", DROPOUT | {"activation": "relu"}, MASK),
    ("SimpleRNN", {"activation": None}, None),
]


def outputs_and_gradients(layer, sequences, state, mask):
    with tf.GradientTape() as tape, keras.StatelessScope():  # so that each call draws the same dropout
        tape.watch([sequences, state])
        outputs = layer(sequences, initial_state=state, mask=mask, training=True)
        loss = sum(tf.reduce_sum(tf.sin(output)) for output in outputs)
    return [*outputs, *tape.gradient(loss, [sequences, *state, *layer.trainable_weights])]


@pytest.mark.parametrize(("kind", "options", "mask"), LAYERS)
def test_it_gives_the_outputs_states_and_gradients_of_keras(kind, options, mask, monkeypatch):
    rng = np.random.default_rng(0)
    sequences = tf.constant(rng.normal(size=(5, 4, 2)), tf.float32)
    state = [tf.constant(rng.normal(size=(5, 3)), tf.float32) for _ in range(2 if kind == "LSTM" else 1)]
    layer = getattr(keras.layers, kind)(3, **{"return_sequences": True, "return_state": True} | options)
    layer.build(sequences.shape)
    layer.set_weights([rng.normal(0, 0.5, weight.shape) for weight in layer.weights])
    mask = None if mask is None else tf.constant(mask)
    assert is_plain_recurrent(layer)
    expected = outputs_and_gradients(layer, sequences, state, mask)

    def stock_step(*args, **kwargs):
        raise AssertionError("a recurrent layer no longer runs its steps through inner_loop")

    monkeypatch.setattr(layer.cell, "call", stock_step)
    with fast_recurrent(layer):
        actual = outputs_and_gradients(layer, sequences, state, mask)
    for ours, theirs in zip(actual, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=2e-5, err_msg=f"Keras's {kind} now computes something else")


def test_a_cell_of_the_users_own_is_left_to_keras():
    class Mine(keras.layers.LSTMCell):
        pass

    assert is_plain_recurrent(keras.layers.RNN(keras.layers.GRUCell(2)))
    assert not is_plain_recurrent(keras.layers.RNN(Mine(2)))
    assert not is_plain_recurrent(keras.layers.LSTM(2, activation=keras.layers.PReLU()))
