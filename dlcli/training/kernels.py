"""Faster forms of three Keras layers for training on a CPU. They only stand in while the step is traced."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import keras
import tensorflow as tf

from dlcli.model.patching import patch_method


@contextmanager
def fast_kernels(layers: Iterable[Any], xla: bool) -> Iterator[None]:
    with ExitStack() as stack:
        for layer in layers:
            kind = type(layer)
            if kind is keras.layers.Dropout and xla and layer.noise_shape is None and 0 < layer.rate < 1:
                stack.enter_context(patch_method(layer, "call", partial(_dropout, layer)))
            elif (
                kind is keras.layers.BatchNormalization
                and not xla
                and layer.trainable
                and not layer.renorm
                and layer.scale
                and layer.center
            ):
                stack.enter_context(patch_method(layer, "call", partial(_batch_normalization, layer)))
            elif kind is keras.layers.LSTM and _is_plain(layer):
                stack.enter_context(patch_method(layer, "inner_loop", partial(_lstm, layer)))
        yield


def _dropout(layer: Any, original: Any, inputs: Any, training: bool = False) -> Any:
    """XLA does not vectorise Philox on a CPU, so it draws one key a step, and a hash spreads that over the units."""
    if not training:
        return original(inputs, training=training)
    key = tf.cast(keras.random.randint((2,), 0, 2**31 - 1, seed=layer.seed_generator), tf.uint32)
    bits = tf.cast(tf.range(tf.size(inputs)), tf.uint32) + key[0]
    for shift, multiplier, salt in (
        (16, 0x85EBCA6B, key[1]),
        (13, 0xC2B2AE35, 0),
        (16, 0x85EBCA6B, 0),
    ):  # MurmurHash3's mixer
        bits = (bits ^ tf.bitwise.right_shift(bits, shift)) * tf.constant(multiplier, tf.uint32) + salt
    kept = tf.cast(tf.bitwise.right_shift(bits, 8), tf.int32) >= round(layer.rate * 2**24)
    return tf.where(tf.reshape(kept, tf.shape(inputs)), inputs / (1 - layer.rate), tf.zeros((), inputs.dtype))


def _batch_normalization(layer: Any, original: Any, inputs: Any, training: bool = False, mask: Any = None) -> Any:
    """One fused operation in place of twenty passes over the images."""
    if (
        not training
        or mask is not None
        or inputs.ndim != 4
        or layer.axis not in (-1, 3)
        or inputs.dtype == tf.float16
        or layer.epsilon < 1.001e-5
    ):
        return original(inputs, training=training, mask=mask)
    outputs, mean, variance = tf.compat.v1.nn.fused_batch_norm(
        inputs, layer.gamma.value, layer.beta.value, epsilon=layer.epsilon
    )
    count = tf.cast(tf.size(inputs) // inputs.shape[-1], tf.float32)
    for moving, value in (
        (layer.moving_mean, mean),
        (layer.moving_variance, variance * (count - 1) / count),
    ):  # Keras's is biased
        moving.assign(moving * layer.momentum + value * (1 - layer.momentum))
    return outputs


def _is_plain(layer: Any) -> bool:
    usual = (layer.activation, layer.recurrent_activation) == (keras.activations.tanh, keras.activations.sigmoid)
    return (
        usual
        and layer.use_bias
        and not (layer.dropout or layer.recurrent_dropout or layer.go_backwards or layer.unroll)
    )


def _lstm(layer: Any, original: Any, sequences: Any, initial_state: Any, mask: Any, training: bool = False) -> Any:
    """Only the recurrence stays in the loop. The inputs and both kernels' gradients take one product each."""
    steps, cell = sequences.shape[1], layer.cell
    if mask is not None or sequences.dtype != tf.float32 or not steps:
        return original(sequences, initial_state, mask, training=training)
    flat = tf.reshape(tf.transpose(sequences, (1, 0, 2)), (-1, sequences.shape[-1]))
    projected = tf.reshape(tf.nn.bias_add(flat @ cell.kernel, cell.bias), (steps, -1, 4 * cell.units))
    hidden, carry = _recurrence(projected, tf.convert_to_tensor(cell.recurrent_kernel), *initial_state)
    return hidden[-1], tf.transpose(hidden, (1, 0, 2)), [hidden[-1], carry]


def _scan(
    step: Callable[..., Any], state: tuple[Any, Any], steps: int, outputs: int, order: Callable[[Any], Any]
) -> tuple[Any, list[Any]]:
    def body(index: Any, state: Any, arrays: list[Any]) -> Any:
        state, values = step(order(index), *state)
        return index + 1, state, [array.write(order(index), value) for array, value in zip(arrays, values, strict=True)]

    arrays = [tf.TensorArray(tf.float32, steps) for _ in range(outputs)]
    _, state, arrays = tf.while_loop(
        lambda index, *_: index < steps, body, (0, state, arrays), maximum_iterations=steps
    )
    return state, [array.stack() for array in arrays]


def _gates(z: Any) -> tuple[Any, ...]:
    enter, forget, candidate, leave = tf.split(z, 4, -1)
    return tf.sigmoid(enter), tf.sigmoid(forget), tf.tanh(candidate), tf.sigmoid(leave)


@tf.custom_gradient
def _recurrence(projected: Any, kernel: Any, first_hidden: Any, first_carry: Any) -> Any:
    steps, units = projected.shape[0], kernel.shape[0]  # projected is (steps, batch, 4 * units)

    def forward(time: Any, hidden: Any, carry: Any) -> Any:
        enter, forget, candidate, leave = _gates(tf.gather(projected, time) + hidden @ kernel)
        new = forget * carry + enter * candidate
        out = leave * (squashed := tf.tanh(new))
        # What the backward pass multiplies by, for each of the four gates and for the carry.
        slopes = (
            candidate * enter * (1 - enter),
            carry * forget * (1 - forget),
            enter * (1 - candidate**2),
            out * (1 - leave),
        )
        return (tf.ensure_shape(out, hidden.shape), tf.ensure_shape(new, carry.shape)), (
            out,
            forget,
            leave - out * squashed,
            *slopes,
        )

    (_, last_carry), (hiddens, *saved) = _scan(forward, (first_hidden, first_carry), steps, 7, lambda index: index)

    def gradient(from_hiddens: Any, from_carry: Any) -> Any:
        transposed = tf.transpose(kernel)

        def backward(time: Any, hidden: Any, carry: Any) -> Any:
            forget, through, *slopes = (tf.gather(array, time) for array in saved)
            total = hidden + tf.gather(from_hiddens, time)
            inner = carry + total * through
            z = tf.concat([inner * slopes[0], inner * slopes[1], inner * slopes[2], total * slopes[3]], -1)
            return (tf.ensure_shape(z @ transposed, hidden.shape), tf.ensure_shape(inner * forget, carry.shape)), (z,)

        first, (zs,) = _scan(
            backward, (tf.zeros_like(first_hidden), from_carry), steps, 1, lambda index: steps - 1 - index
        )
        before = tf.transpose(tf.concat([first_hidden[None], hiddens[:-1]], 0), (2, 0, 1))
        return zs, tf.reshape(before, (units, -1)) @ tf.reshape(zs, (-1, 4 * units)), *first

    return (hiddens, last_carry), gradient
