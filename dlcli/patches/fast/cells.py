"""The arithmetic of Keras's recurrent cells, once the inputs' part of each gate is known."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import keras
import tensorflow as tf

from dlcli.patches.fast.scan import State


class CellOps(Protocol):
    """What a cell computes with."""

    def products(self, group: int, hidden: Any) -> list[Any]:
        """The hidden state's part of each gate in the group."""

    def gate(self, values: Any) -> Any:
        """The cell's `recurrent_activation`."""

    def activate(self, values: Any) -> Any:
        """Its `activation`."""


class Cell(NamedTuple):
    """One kind of cell."""

    groups: tuple[int, ...]  # how many gates read the same hidden state, in the order of Keras's kernels
    step: Callable[[CellOps, list[Any], State], State]  # from the inputs' part of each gate, and the state before
    adds_inputs: bool = True  # whether each gate reads only the sum of its two parts


def _simple_step(ops: CellOps, inputs: list[Any], state: State) -> State:
    (product,) = ops.products(0, state[0])
    return [ops.activate(inputs[0] + product)]


def _lstm_step(ops: CellOps, inputs: list[Any], state: State) -> State:
    hidden, carry = state
    input_gate, forget_gate, candidate, output_gate = map(tf.add, inputs, ops.products(0, hidden))
    carry = ops.gate(forget_gate) * carry + ops.gate(input_gate) * ops.activate(candidate)
    return [ops.gate(output_gate) * ops.activate(carry), carry]


def _gru_step(ops: CellOps, inputs: list[Any], state: State) -> State:
    """The reset gate acts after the product."""
    (hidden,) = state
    update, reset, recurrent = ops.products(0, hidden)
    candidate = inputs[2] + ops.gate(inputs[1] + reset) * recurrent
    return _blend(ops, hidden, inputs[0] + update, candidate)


def _gru_step_with_early_reset(ops: CellOps, inputs: list[Any], state: State) -> State:
    (hidden,) = state
    update, reset = ops.products(0, hidden)
    (recurrent,) = ops.products(1, ops.gate(inputs[1] + reset) * hidden)
    return _blend(ops, hidden, inputs[0] + update, inputs[2] + recurrent)


def _blend(ops: CellOps, hidden: Any, update: Any, candidate: Any) -> State:
    kept = ops.gate(update)
    return [kept * hidden + (1 - kept) * ops.activate(candidate)]


def cell_of(layer: Any) -> Cell | None:
    """None for a layer that is not recurrent, and for a cell of the user's own."""
    if type(layer) not in (keras.layers.SimpleRNN, keras.layers.LSTM, keras.layers.GRU, keras.layers.RNN):
        return None
    match type(layer.cell):
        case keras.layers.SimpleRNNCell:
            return Cell((1,), _simple_step)
        case keras.layers.LSTMCell:
            return Cell((4,), _lstm_step)
        case keras.layers.GRUCell if layer.cell.reset_after:
            return Cell((3,), _gru_step, adds_inputs=False)
        case keras.layers.GRUCell:
            return Cell((2, 1), _gru_step_with_early_reset)
    return None
