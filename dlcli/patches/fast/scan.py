"""A recurrence and its gradient, for any cell.

TensorFlow's own gradient of a loop keeps every value that a step computes, and adds to each kernel's gradient in every
step. This keeps only the states, the products and the activations. The backward loop derives the rest from those, and
each kernel's gradient is one large product after it.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Protocol

import keras
import tensorflow as tf

State = list[Any]  # the hidden state first; each is (batch, units)
Activation = Callable[[Any], Any]
# The derivatives that follow from an activation's result alone.
_SLOPES: dict[Activation, Callable[[Any], Any]] = {
    keras.activations.sigmoid: lambda result: result * (1 - result),
    keras.activations.tanh: lambda result: 1 - result * result,
    keras.activations.relu: lambda result: tf.cast(result > 0, result.dtype),
}


class Kernel(NamedTuple):
    """The weights of one matrix product in each step."""

    matrix: Any
    bias: Any


class StepOps(Protocol):
    """The costly parts of a step, which are computed once and remembered."""

    def multiply(self, kernel: int, hidden: Any) -> Any:
        """A step uses each kernel once, in order."""

    def activate(self, activation: Activation, values: Any) -> Any: ...


class Recurrence(NamedTuple):
    """What each step does."""

    step: Callable[[StepOps, Any, State], State]  # from one step's inputs and the state before it, the state after it
    kernels: list[Kernel]
    adds_inputs: bool  # to the products, and does no more with either: both then have the same gradient


def scan(recurrence: Recurrence, inputs: Any, state: State, mask: Any, uses_xla: bool) -> tuple[Any, State]:
    """Every step's hidden state, and the last state.

    `inputs` is (steps, batch, features). Where the `mask`, (steps, batch, 1), is false, the state stays as it was.
    """

    def masked_step(time: Any, ops: StepOps, step_inputs: Any, before: State) -> State:
        after = recurrence.step(ops, step_inputs, before)
        if mask is None:
            return after
        is_present = tf.gather(mask, time)
        return [tf.where(is_present, new, old) for new, old in zip(after, before, strict=True)]

    def compiled(loop: Callable[..., Any]) -> Any:
        function = partial(loop, masked_step)
        return tf.function(function, jit_compile=True, autograph=False) if uses_xla else function

    @tf.custom_gradient
    def run(inputs: Any, kernels: list[Kernel], state: State) -> Any:
        last_state, saved = compiled(_forward)(inputs, kernels, state)

        def gradient(hiddens_gradient: Any, *last_gradient: Any) -> Any:
            backward = compiled(partial(_backward, adds_inputs=recurrence.adds_inputs))
            return backward(inputs, kernels, saved, hiddens_gradient, list(last_gradient))

        return (saved.hidden, *last_state), gradient

    hiddens, *last_state = run(inputs, recurrence.kernels, state)
    return hiddens, last_state


class _Saved(NamedTuple):
    """What the forward loop keeps of a step."""

    hidden: Any  # after it
    before: State
    factors: list[Any]  # what each kernel multiplied
    results: list[Any]  # of its `StepOps`, in the order of the calls


class _Recording:
    """`StepOps` for the forward loop."""

    def __init__(self, kernels: list[Kernel]) -> None:
        self.kernels = kernels
        self.factors: list[Any] = []
        self.results: list[Any] = []

    def multiply(self, kernel: int, hidden: Any) -> Any:
        matrix, bias = self.kernels[kernel]
        self.factors.append(hidden)
        self.results.append(hidden @ matrix + bias)
        return self.results[-1]

    def activate(self, activation: Activation, values: Any) -> Any:
        result = activation(values)
        self.results.append(result if activation in _SLOPES else values)
        return result


class _Replay:
    """`StepOps` for the backward loop. It gives the recorded results, so only their gradients are computed."""

    def __init__(self, results: list[Any], transposed_matrices: list[Any]) -> None:
        self.results = iter(results)
        self.transposed_matrices = transposed_matrices
        self.products: list[Any] = []

    def multiply(self, kernel: int, hidden: Any) -> Any:
        transposed = self.transposed_matrices[kernel]
        self.products.append(_known(hidden, next(self.results), lambda gradient: gradient @ transposed))
        return self.products[-1]

    def activate(self, activation: Activation, values: Any) -> Any:
        result = next(self.results)
        if activation in _SLOPES:
            return _known(values, result, lambda gradient: gradient * _SLOPES[activation](result))
        return activation(_known(values, result, tf.identity))


def _known(argument: Any, result: Any, gradient: Callable[[Any], Any]) -> Any:
    """The `result`, as a function of the `argument` with this gradient."""
    return tf.custom_gradient(lambda _: (result, gradient))(argument)


def _forward(step: Callable[..., State], inputs: Any, kernels: list[Kernel], state: State) -> tuple[State, _Saved]:
    def body(time: Any, before: State) -> tuple[State, _Saved]:
        ops = _Recording(kernels)
        after = step(time, ops, tf.gather(inputs, time), before)
        return after, _Saved(after[0], before, ops.factors, ops.results)

    return _loop(body, state, inputs, reverse=False)


def _backward(
    step: Callable[..., State],
    inputs: Any,
    kernels: list[Kernel],
    saved: _Saved,
    hiddens_gradient: Any,
    last: State,
    adds_inputs: bool,
) -> Any:
    """The gradients of the inputs, of the kernels and of the first state."""
    transposed_matrices = [tf.transpose(kernel.matrix) for kernel in kernels]

    def body(time: Any, after_gradient: State) -> Any:
        step_inputs, before, results = tf.nest.map_structure(
            lambda array: tf.gather(array, time), (inputs, saved.before, saved.results)
        )
        ops = _Replay(results, transposed_matrices)
        with tf.GradientTape() as tape:
            tape.watch([step_inputs, before])
            after = step(time, ops, step_inputs, before)
        totals = [after_gradient[0] + tf.gather(hiddens_gradient, time), *after_gradient[1:]]
        sources = [before, ops.products, [] if adds_inputs else step_inputs]
        before_gradient, *gradients = tape.gradient(after, sources, totals)
        return before_gradient, gradients

    first_gradient, (products_gradients, inputs_gradient) = _loop(body, last, inputs, reverse=True)
    if adds_inputs:
        inputs_gradient = tf.concat(products_gradients, -1)
    return inputs_gradient, list(map(_kernel_gradient, saved.factors, products_gradients)), first_gradient


def _kernel_gradient(factors: Any, results_gradient: Any) -> Kernel:
    by_unit = tf.reshape(tf.transpose(factors, (2, 0, 1)), (factors.shape[-1], -1))  # (units, steps * batch)
    flat_gradient = tf.reshape(results_gradient, (-1, results_gradient.shape[-1]))
    return Kernel(by_unit @ flat_gradient, tf.reduce_sum(flat_gradient, 0))


def _loop(body: Callable[[Any, State], Any], state: State, inputs: Any, reverse: bool) -> tuple[State, Any]:
    """Run `body(time, state)` for each step of the inputs. Returns the last state, and its other results by time."""
    steps = inputs.shape[0] or tf.shape(inputs)[0]
    traced = tf.function(body, autograph=False).get_concrete_function(tf.TensorSpec((), tf.int32), state)
    structure = traced.structured_outputs[1]

    def turn(index: Any, state: State, arrays: list[Any]) -> Any:
        time = steps - 1 - index if reverse else index
        after, values = traced(time, state)
        after = [tf.ensure_shape(new, old.shape) for new, old in zip(after, state, strict=True)]
        written = [array.write(time, value) for array, value in zip(arrays, tf.nest.flatten(values), strict=True)]
        return index + 1, after, written

    arrays = [tf.TensorArray(value.dtype, steps, element_shape=value.shape) for value in tf.nest.flatten(structure)]
    _, state, arrays = tf.while_loop(
        lambda index, *_: index < steps, turn, (0, state, arrays), maximum_iterations=steps
    )
    return state, tf.nest.pack_sequence_as(structure, [array.stack() for array in arrays])
