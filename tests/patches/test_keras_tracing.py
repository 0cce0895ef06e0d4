"""Keras infers an output's shape by tracing a TensorFlow graph, which dlcli reads."""

import keras

from dlcli.patches.keras_tracing import inner_shapes


def test_the_attention_matrix_is_seen_and_the_weights_are_not():
    attention = keras.layers.MultiHeadAttention(num_heads=3, key_dim=5)
    attention.build((None, 7, 4), (None, 7, 4))
    shapes = inner_shapes(lambda x: attention(x, x), keras.KerasTensor((1, 7, 4)))
    assert (1, 3, 7, 7) in shapes, "Operation.compute_output_spec no longer calls the operation in a graph"
    assert (4, 3, 5) not in shapes


def test_what_was_traced_before_an_error_still_counts():
    def eager_only(x):
        return keras.ops.tile(x, (1, 9)).numpy()

    assert (1, 18) in inner_shapes(eager_only, keras.KerasTensor((1, 2)))
