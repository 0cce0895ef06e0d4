"""The largest tensor inside a layer, which its output's shape does not show: above all, an attention matrix.

The layer is traced for one row, so this holds for attention however it is written.
"""

import math
from contextlib import suppress
from typing import Any
from weakref import WeakKeyDictionary

import keras

from dlcli.model.graph import Node

_measured: WeakKeyDictionary[Any, dict[Any, int]] = WeakKeyDictionary()  # by the layer, then by its inputs' shapes


def largest_inner_tensor(node: Node) -> int:
    """Its number of values for one row. It is 0 for a layer that is known to hide nothing large."""
    if not node.layer or not any(map(_may_hide_tensors, node.layer._flatten_layers())):
        return 0
    known = _measured.setdefault(node.layer, {})
    shapes = tuple(tensor.shape for tensor in keras.tree.flatten(node.fed))
    if shapes not in known:
        tracer = _Tracer(node.piece)
        one_row = keras.tree.map_structure(lambda x: keras.KerasTensor((1, *x.shape[1:]), x.dtype), node.fed)
        with suppress(Exception):  # a user's layer may only run eagerly; if it is broken, its first call says so
            tracer.compute_output_spec(one_row)
        known[shapes] = tracer.largest
    return known[shapes]


def _may_hide_tensors(layer: Any) -> bool:
    kind = type(layer)
    return not kind.__module__.startswith("keras.") or kind.__name__.endswith(("Attention", "Lambda"))


class _Tracer(keras.Operation):
    """Calls a layer in the scratch graph where Keras infers shapes, and reads the sizes of that graph's tensors."""

    def __init__(self, function: Any) -> None:
        super().__init__(name="tracer")
        self.function = function
        self.largest = 0

    def call(self, inputs: Any) -> Any:
        try:
            return self.function(inputs)
        finally:
            self._measure(keras.tree.flatten(inputs))

    def _measure(self, inputs: list[Any]) -> None:
        """Only what is computed from the inputs counts: weights do not grow with the batch."""
        graph = inputs[0].graph
        from_inputs = {tensor.name for tensor in inputs}
        for operation in graph.get_operations():
            if not any(tensor.name in from_inputs for tensor in operation.inputs):
                continue
            for tensor in operation.outputs:
                from_inputs.add(tensor.name)
                if tensor.shape.rank:
                    self.largest = max(self.largest, math.prod(size or 1 for size in tensor.shape))
