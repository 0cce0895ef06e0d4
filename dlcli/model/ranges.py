"""What values a layer's output can take: the activation that shaped it last."""

from typing import Any

import keras
import numpy as np

from dlcli.config.merge import fold
from dlcli.model.guards import is_from_keras
from dlcli.model.layers import LayerCall

BOUNDS: dict[str, tuple[float, float]] = {
    "sigmoid": (0, 1),
    "softmax": (0, 1),
    "tanh": (-1, 1),
    "relu6": (0, 6),
    "softsign": (-1, 1),
    "relu": (0, np.inf),
    "softplus": (0, np.inf),
    "exponential": (0, np.inf),
    "abs": (0, np.inf),
}
PROBE_ROWS = 64
PROBE_LENGTH = 4  # of an axis whose length is not fixed
PROBE_SPREAD = 10  # wide enough to reach both ends of any activation
_UNBOUNDED = ("linear", "leakyrelu", "prelu", "logsoftmax")
# A layer or an operation with one of these in its name leaves the range as it was.
_KEEP_THE_RANGE = (
    "Dropout",
    "Reshape",
    "Flatten",
    "Identity",
    "Permute",
    "Average",
    "Pooling",
    "UpSampling",
    "Cropping",
    "reshape",
    "squeeze",
    "mean",
)


def activation_after(call: LayerCall, before: list[str]) -> str:
    """'linear', the name of an activation, 'other' for some unknown bound, or 'custom' for the user's own layer."""
    layer = _unwrapped(call.layer)
    layer_type = type(layer).__name__ if layer else call.callee.__name__
    if layer_type == "Lambda" or (layer and not is_from_keras(type(layer))):
        return "custom"
    activation = _stated_activation(layer, layer_type)
    if activation is not None:
        return "linear" if activation in _UNBOUNDED else activation
    if any(word in layer_type for word in _KEEP_THE_RANGE) and len(set(before)) == 1:
        return before[0]
    if layer and layer.weights:
        return "linear"
    if getattr(layer, "normalize", False):  # a Dot that gives cosines
        return "other"
    if layer_type in ("Add", "Subtract") and "linear" in before:
        return "linear"
    return "linear" if set(before) == {"linear"} else "other"


def keeps_the_range(call: LayerCall) -> bool:
    """Whether its output can take just the values that its input can, as after a Dropout or a Reshape."""
    marker = "any activation"
    return activation_after(call, [marker]) == marker


def _unwrapped(layer: Any) -> Any:
    """The layer inside a Bidirectional or a TimeDistributed, or else the layer itself."""
    return getattr(layer, "forward_layer", None) or getattr(layer, "layer", None) or layer


def _stated_activation(layer: Any, layer_type: str) -> str | None:
    """The folded name of the activation that a layer has, or that a layer or an operation is."""
    activation = getattr(layer, "activation", None)
    name = layer_type
    if activation:  # a function, or a layer
        name = getattr(activation, "__name__", type(activation).__name__)
    name = fold(name).replace("hardsigmoid", "sigmoid")
    if activation or name in BOUNDS or name in map(fold, dir(keras.activations)):
        return name
    return None


def probe_activation(call: LayerCall, tensors: Any) -> str:
    """Try the user's own layer on large random values, to see what it can give."""
    rng = np.random.default_rng(0)
    inputs = keras.tree.map_structure(lambda tensor: _random_like(tensor, rng), tensors)
    values = keras.ops.convert_to_numpy(keras.tree.flatten(call(inputs))[0])
    if 0 <= values.min() < values.max() <= 1:
        sums_to_one = values.shape[-1] > 1 and np.allclose(values.sum(-1), 1, atol=1e-3)
        return "softmax" if sums_to_one else "sigmoid"
    looks_unbounded = values.min() < 0 and np.abs(values).max() > 1
    takes_ids = "int" in keras.tree.flatten(tensors)[0].dtype  # they were all 0, which shows nothing
    return "linear" if looks_unbounded or takes_ids else "other"


def _random_like(tensor: Any, rng: np.random.Generator) -> Any:
    row_shape = [length or PROBE_LENGTH for length in tensor.shape[1:]]
    values = rng.normal(0, PROBE_SPREAD, (PROBE_ROWS, *row_shape))
    if "float" not in tensor.dtype:
        values = np.zeros_like(values)  # the one id that every table has
    return keras.ops.cast(values, tensor.dtype)
