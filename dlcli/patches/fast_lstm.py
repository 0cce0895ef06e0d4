"""A faster form of LSTM for training on a CPU, which replaces the layer's `inner_loop`."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

from dlcli import backend
from dlcli.patches.methods import patch_method

backend.load()
import keras  # noqa: E402
import tensorflow as tf  # noqa: E402

_GATES = 4  # input, forget, candidate and output, in Keras's order
_SAVED_EACH_STEP = 3 + _GATES  # the hidden state, the forget gate, the carry's slope, and each gate's

State = tuple[Any, Any]  # the hidden state and the carry, each (batch, units)


def is_plain_lstm(layer: Any) -> bool:
    if type(layer) is not keras.layers.LSTM:
        return False
    return (
        layer.activation == keras.activations.tanh
        and layer.recurrent_activation == keras.activations.sigmoid
        and layer.use_bias
        and not (layer.dropout or layer.recurrent_dropout or layer.go_backwards or layer.unroll)
    )


def fast_lstm(layer: Any) -> AbstractContextManager[None]:
    """Only the recurrence stays in the loop. The inputs and both kernels' gradients take one product each."""
    return patch_method(layer, "inner_loop", partial(_inner_loop, layer))


def _inner_loop(
    layer: Any, original: Any, sequences: Any, initial_state: Any, mask: Any, training: bool = False
) -> Any:
    """Returns the last output, every step's output, and the last state."""
    steps = sequences.shape[1]
    if mask is not None or sequences.dtype != tf.float32 or not steps:
        return original(sequences, initial_state, mask, training=training)
    cell = layer.cell
    time_major = tf.transpose(sequences, (1, 0, 2))  # (steps, batch, features)
    flat = tf.reshape(time_major, (-1, sequences.shape[-1]))
    projected = tf.nn.bias_add(flat @ cell.kernel, cell.bias)
    projected = tf.reshape(projected, (steps, -1, _GATES * cell.units))
    hiddens, carry = _recurrence(projected, tf.convert_to_tensor(cell.recurrent_kernel), *initial_state)
    return hiddens[-1], tf.transpose(hiddens, (1, 0, 2)), [hiddens[-1], carry]


@tf.custom_gradient
def _recurrence(projected: Any, kernel: Any, first_hidden: Any, first_carry: Any) -> Any:
    """Every step's hidden state and the last carry, from the inputs' part of the gates: (steps, batch, 4 * units)."""
    steps = projected.shape[0]
    units = kernel.shape[0]
    forward = partial(_forward_step, projected, kernel)
    (_, last_carry), (hiddens, *saved) = _scan(forward, (first_hidden, first_carry), steps, _SAVED_EACH_STEP)

    def gradient(hiddens_gradient: Any, carry_gradient: Any) -> Any:
        backward = partial(_backward_step, saved, hiddens_gradient, tf.transpose(kernel))
        last_state_gradient = (tf.zeros_like(first_hidden), carry_gradient)
        first_state_gradient, (gates_gradient,) = _scan(backward, last_state_gradient, steps, 1, reverse=True)
        previous = tf.concat([first_hidden[None], hiddens[:-1]], 0)  # the hidden state that each step read
        previous = tf.reshape(tf.transpose(previous, (2, 0, 1)), (units, -1))  # (units, steps * batch)
        kernel_gradient = previous @ tf.reshape(gates_gradient, (-1, _GATES * units))
        return gates_gradient, kernel_gradient, *first_state_gradient

    return (hiddens, last_carry), gradient


def _forward_step(projected: Any, kernel: Any, time: Any, hidden: Any, carry: Any) -> tuple[State, list[Any]]:
    """The next state, and what the backward pass needs of this step."""
    gates = tf.split(tf.gather(projected, time) + hidden @ kernel, _GATES, -1)
    input_gate = tf.sigmoid(gates[0])
    forget_gate = tf.sigmoid(gates[1])
    candidate = tf.tanh(gates[2])
    output_gate = tf.sigmoid(gates[3])
    new_carry = forget_gate * carry + input_gate * candidate
    tanh_carry = tf.tanh(new_carry)
    new_hidden = output_gate * tanh_carry
    # The derivative, by each gate's input, of the carry (the first three) or of the hidden state (the last).
    gate_slopes = [
        candidate * input_gate * (1 - input_gate),
        carry * forget_gate * (1 - forget_gate),
        input_gate * (1 - candidate**2),
        new_hidden * (1 - output_gate),
    ]
    state = (tf.ensure_shape(new_hidden, hidden.shape), tf.ensure_shape(new_carry, carry.shape))
    carry_slope = output_gate - new_hidden * tanh_carry  # the derivative of the hidden state by the carry
    return state, [new_hidden, forget_gate, carry_slope, *gate_slopes]


def _backward_step(
    saved: list[Any],
    hiddens_gradient: Any,
    transposed_kernel: Any,
    time: Any,
    hidden_gradient: Any,
    carry_gradient: Any,
) -> tuple[State, list[Any]]:
    """From the gradient of the state after a step, that of the state before it, and that of its gates."""
    forget_gate, carry_slope, *slopes = [tf.gather(array, time) for array in saved]
    hidden_total = hidden_gradient + tf.gather(hiddens_gradient, time)
    carry_total = carry_gradient + hidden_total * carry_slope
    by_gate = [carry_total * slopes[0], carry_total * slopes[1], carry_total * slopes[2], hidden_total * slopes[3]]
    gates_gradient = tf.concat(by_gate, -1)
    previous_hidden_gradient = tf.ensure_shape(gates_gradient @ transposed_kernel, hidden_gradient.shape)
    previous_carry_gradient = tf.ensure_shape(carry_total * forget_gate, carry_gradient.shape)
    return (previous_hidden_gradient, previous_carry_gradient), [gates_gradient]


def _scan(
    step: Callable[..., tuple[State, list[Any]]], state: State, steps: int, outputs: int, reverse: bool = False
) -> tuple[State, list[Any]]:
    """Run `step(time, *state)` for each time. Returns the last state, and each of its outputs stacked by time."""

    def time_at(index: Any) -> Any:
        return steps - 1 - index if reverse else index

    def body(index: Any, state: State, arrays: list[Any]) -> Any:
        state, values = step(time_at(index), *state)
        next_index = index + 1
        written = [array.write(time_at(index), value) for array, value in zip(arrays, values, strict=True)]
        return next_index, state, written

    arrays = [tf.TensorArray(tf.float32, steps) for _ in range(outputs)]
    _, state, arrays = tf.while_loop(
        lambda index, *_: index < steps, body, (0, state, arrays), maximum_iterations=steps
    )
    return state, [array.stack() for array in arrays]
