"""cuDNN's recurrent layers give what Keras's own loop gives. A stand-in has cuDNN's documented behaviour."""

import itertools

import keras
import numpy as np
import pytest
import tensorflow as tf
from pretend_gpu import show_gpu, stand_in_for_cudnn

from dlcli.patches.cudnn import allow_any_mask, uses_cudnn

EVERY_MASK = np.array(list(itertools.product([False, True], repeat=4)))
SEQUENCES = np.random.default_rng(0).normal(size=(*EVERY_MASK.shape, 2)).astype("float32")


def results_and_gradients(layer, states):
    sequences = tf.constant(SEQUENCES)
    with tf.GradientTape() as tape:
        tape.watch([sequences, states])
        results = layer(sequences, initial_state=states, mask=tf.constant(EVERY_MASK))
        loss = sum(tf.reduce_sum(tf.sin(result + 1)) for result in results)
    gradients = tape.gradient(loss, [sequences, *states, *layer.trainable_weights])
    return [*results, *map(tf.convert_to_tensor, gradients)]


@pytest.mark.parametrize("kind", ["LSTM", "GRU"])
@pytest.mark.parametrize("return_sequences", [False, True])
@pytest.mark.parametrize("go_backwards", [False, True])
@pytest.mark.parametrize("zero_output_for_mask", [False, True])
def test_every_mask_gives_the_cpu_s_outputs_states_and_gradients(
    kind, return_sequences, go_backwards, zero_output_for_mask, monkeypatch
):
    layer = getattr(keras.layers, kind)(
        3,
        return_sequences=return_sequences,
        go_backwards=go_backwards,
        zero_output_for_mask=zero_output_for_mask,
        return_state=True,
        bias_initializer="random_normal",
    )
    states = [tf.random.normal((len(EVERY_MASK), 3)) for _ in range(2 if kind == "LSTM" else 1)]
    expected = results_and_gradients(layer, states)
    show_gpu(monkeypatch)
    uses = stand_in_for_cudnn(monkeypatch)
    allow_any_mask(layer)
    for actual, wanted in zip(results_and_gradients(layer, states), expected, strict=True):
        np.testing.assert_allclose(actual, wanted, atol=2e-5)
    assert uses, "Keras reaches cuDNN some other way"


def test_keras_by_itself_refuses_holes_and_empty_rows_and_gives_zeros(monkeypatch):
    show_gpu(monkeypatch)
    stand_in_for_cudnn(monkeypatch)
    layer = keras.layers.GRU(3, return_sequences=True)
    for mask in ([True, False, True, False], [False] * 4):
        with pytest.raises(ValueError, match="cuDNN is not supported"):  # in a graph, its assertion aborts the step
            keras.layers.GRU(3, use_cudnn=True)(SEQUENCES[:1], mask=tf.constant([mask]))
    outputs = layer(SEQUENCES[:1], mask=tf.constant([[True, True, False, False]]))
    assert not np.any(outputs[0, 2:]), "Keras now fills the masked steps itself"


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("LSTM", {}),
        ("LSTM", {"dropout": 0.5}),
        ("LSTM", {"recurrent_dropout": 0.5}),
        ("LSTM", {"use_cudnn": False}),
        ("LSTM", {"activation": "relu"}),
        ("GRU", {}),
        ("GRU", {"reset_after": False}),
        ("GRU", {"unroll": True}),
        ("SimpleRNN", {}),
    ],
)
def test_it_knows_when_keras_takes_cudnn(kind, options, monkeypatch):
    layer = getattr(keras.layers, kind)(3, **options)
    assert not uses_cudnn(layer)
    show_gpu(monkeypatch)
    uses = stand_in_for_cudnn(monkeypatch)
    layer(SEQUENCES, training=True)
    assert uses_cudnn(layer) == bool(uses)
