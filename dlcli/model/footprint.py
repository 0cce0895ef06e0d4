"""The largest tensor inside a layer, which its output's shape does not show: above all, an attention matrix.

The layer is traced for one row, so this holds for attention however it is written.
"""

import math
from typing import Any
from weakref import WeakKeyDictionary

import keras

from dlcli.model.guards import is_from_keras
from dlcli.model.layers import LayerCall
from dlcli.model.node import Node
from dlcli.patches.keras_layers import sublayers
from dlcli.patches.keras_tracing import inner_shapes

_measured: WeakKeyDictionary[Any, dict[Any, int]] = WeakKeyDictionary()  # by the layer, then by its inputs' shapes


def largest_inner_tensor(node: Node) -> int:
    """Its number of values for one row. It is 0 for a layer that is known to hide nothing large."""
    if not node.call or not node.layer:
        return 0
    if not any(_may_hide_tensors(layer) for layer in sublayers(node.layer)):
        return 0
    sizes = _measured.setdefault(node.layer, {})
    input_shapes = tuple(tensor.shape for tensor in keras.tree.flatten(node.input_tensors))
    if input_shapes not in sizes:
        sizes[input_shapes] = _measure(node.call, node.input_tensors)
    return sizes[input_shapes]


def _measure(call: LayerCall, inputs: Any) -> int:
    """Only what is computed from the inputs counts: weights do not grow with the batch."""
    one_row = keras.tree.map_structure(lambda x: keras.KerasTensor((1, *x.shape[1:]), x.dtype), inputs)
    sizes = [math.prod(length or 1 for length in shape) for shape in inner_shapes(call, one_row)]
    return max(sizes, default=0)


def _may_hide_tensors(layer: Any) -> bool:
    layer_class = type(layer)
    return not is_from_keras(layer_class) or layer_class.__name__.endswith(("Attention", "Lambda"))
