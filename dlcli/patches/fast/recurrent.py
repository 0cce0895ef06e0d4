"""Every recurrent layer with one of Keras's cells, through `scan`. It replaces the layer's `inner_loop`."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import keras
import tensorflow as tf

from dlcli.patches.fast.cells import cell_of
from dlcli.patches.fast.scan import Kernel, Recurrence, State, StepOps, scan
from dlcli.patches.methods import patch_method


def is_plain_recurrent(layer: Any) -> bool:
    if cell_of(layer) is None or layer.unroll:
        return False
    activations = (layer.cell.activation, getattr(layer.cell, "recurrent_activation", None))
    return not any(isinstance(activation, keras.Layer) for activation in activations)  # a layer may have weights


def fast_recurrent(layer: Any, uses_xla: bool = False) -> AbstractContextManager[None]:
    """With `uses_xla`, its loops are compiled by themselves, inside a plain graph."""
    return patch_method(layer, "inner_loop", partial(_inner_loop, layer, uses_xla))


def _inner_loop(
    layer: Any, uses_xla: bool, original: Any, sequences: Any, initial_state: Any, mask: Any, training: bool = False
) -> Any:
    """Returns the last output, every step's output, and the last state."""
    cell = layer.cell
    kind = cell_of(layer)
    assert kind
    sequences = _time_major(layer, sequences)  # (steps, batch, features)
    if mask is not None:
        mask = tf.cast(tf.nest.flatten(mask)[0], tf.bool)
        mask = _time_major(layer, tf.reshape(mask, (tf.shape(mask)[0], -1, 1)))
    input_masks = _dropout_masks(cell.get_dropout_mask(sequences[0]), training)
    projected = _project(sequences, tf.cast(cell.kernel, sequences.dtype), input_masks)
    input_bias, recurrent_bias = _biases(cell, sequences.dtype)
    if kind.adds_inputs:
        recurrent_bias += input_bias  # which saves a pass over all the steps
    else:
        projected += input_bias

    recurrent_masks = _dropout_masks(cell.get_recurrent_dropout_mask(initial_state[0]), training)
    matrix = tf.cast(cell.recurrent_kernel, sequences.dtype)
    # One product for each group of gates. With recurrent dropout, each gate has its own.
    edges = range(len(recurrent_masks) + 1) if recurrent_masks else accumulate(kind.groups, initial=0)
    columns = [slice(start * cell.units, stop * cell.units) for start, stop in pairwise(edges)]
    kernels = [Kernel(matrix[:, each], recurrent_bias[each]) for each in columns]

    def step(ops: StepOps, inputs: Any, state: State) -> State:
        cell_ops = _CellOps(ops, cell, kind.groups, recurrent_masks)
        return kind.step(cell_ops, tf.split(inputs, sum(kind.groups), -1), state)

    outputs, state = scan(Recurrence(step, kernels, kind.adds_inputs), projected, list(initial_state), mask, uses_xla)
    last_output = state[0]
    if mask is not None:
        # A masked step repeats the output before it, which is zero until the first step that is present.
        is_shown = mask if layer.zero_output_for_mask else tf.cumsum(tf.cast(mask, tf.int32)) > 0
        outputs = tf.where(is_shown, outputs, tf.zeros((), outputs.dtype))
        last_output = tf.where(is_shown[-1], last_output, tf.zeros((), outputs.dtype))
    return last_output, tf.transpose(outputs, (1, 0, 2)), state


@dataclass(frozen=True)
class _CellOps:
    """Implements `CellOps`."""

    ops: StepOps
    cell: Any
    groups: tuple[int, ...]
    dropout_masks: list[Any]

    def products(self, group: int, hidden: Any) -> list[Any]:
        if not self.dropout_masks:
            return list(tf.split(self.ops.multiply(group, hidden), self.groups[group], -1))
        gates = range(sum(self.groups[:group]), sum(self.groups[: group + 1]))
        return [self.ops.multiply(gate, hidden * self.dropout_masks[gate]) for gate in gates]

    def gate(self, values: Any) -> Any:
        return self.ops.activate(self.cell.recurrent_activation, values)

    def activate(self, values: Any) -> Any:
        return self.ops.activate(self.cell.activation, values)


def _time_major(layer: Any, tensor: Any) -> Any:
    """With the steps first, in the order in which the layer reads them."""
    tensor = tf.transpose(tensor, (1, 0, 2))
    return tf.reverse(tensor, [0]) if layer.go_backwards else tensor


def _biases(cell: Any, dtype: Any) -> tuple[Any, Any]:
    """That of the inputs, and that of the hidden state, which only a GRU has."""
    zeros = tf.zeros(cell.kernel.shape[1], dtype)
    if cell.bias is None:
        return zeros, zeros
    bias = tf.cast(cell.bias, dtype)
    return (bias[0], bias[1]) if bias.ndim == 2 else (bias, zeros)


def _dropout_masks(drawn: Any, training: bool) -> list[Any]:
    """None, one for all gates, or one for each. Keras has drawn them, and they serve every step."""
    return tf.nest.flatten(drawn) if training and drawn is not None else []


def _project(sequences: Any, kernel: Any, dropout_masks: list[Any]) -> Any:
    """The inputs' part of every gate, for all steps at once."""
    if len(dropout_masks) > 1:
        by_gate = zip(tf.split(kernel, len(dropout_masks), -1), dropout_masks, strict=True)
        return tf.concat([_project(sequences, part, [mask]) for part, mask in by_gate], -1)
    if dropout_masks:
        sequences *= dropout_masks[0]
    flat = tf.reshape(sequences, (-1, kernel.shape[0])) @ kernel
    return tf.reshape(flat, (tf.shape(sequences)[0], tf.shape(sequences)[1], kernel.shape[1]))
