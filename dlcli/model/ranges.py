"""What values a layer's output can take: the activation that shaped it last."""

from typing import Any

import keras
import numpy as np

from dlcli.config.merge import fold
from dlcli.model.layers import LayerCall

BOUNDS: dict[str, tuple[float, float]] = {
    "sigmoid": (0, 1),
    "softmax": (0, 1),
    "tanh": (-1, 1),
    "relu6": (0, 6),
    "softsign": (-1, 1),
}
BOUNDS |= dict.fromkeys(["relu", "softplus", "exponential", "abs"], (0, np.inf))
_UNBOUNDED = ("linear", "leakyrelu", "prelu", "logsoftmax")
_PASSING = (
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


def activation_after(piece: LayerCall, before: list[str]) -> str:
    """'linear', the name of an activation, 'other' for some unknown bound, or 'custom' for the user's own layer."""
    layer = getattr(piece.layer, "forward_layer", None) or getattr(piece.layer, "layer", None) or piece.layer
    kind = type(layer).__name__ if layer else piece.callee.__name__
    if kind == "Lambda" or (layer and not type(layer).__module__.startswith("keras.")):
        return "custom"
    own = getattr(layer, "activation", None)
    name = fold(getattr(own, "__name__", type(own).__name__) if own else kind).replace("hardsigmoid", "sigmoid")
    if own or name in map(fold, dir(keras.activations)) or name in BOUNDS:
        return "linear" if name in _UNBOUNDED else name
    if any(word in kind for word in _PASSING) and len(set(before)) == 1:
        return before[0]
    if layer and layer.weights:
        return "linear"
    unbounded = "linear" in before if kind in ("Add", "Subtract") else set(before) == {"linear"}
    return "linear" if unbounded and not getattr(layer, "normalize", False) else "other"


def probed(piece: LayerCall, tensors: Any) -> str:
    """Try the user's own layer on large random values, to see what it can give."""
    rng = np.random.default_rng(0)
    inputs = keras.tree.map_structure(
        lambda x: keras.ops.cast(
            rng.normal(0, 10, (64, *(size or 4 for size in x.shape[1:]))) * ("float" in x.dtype), x.dtype
        ),
        tensors,
    )
    values = keras.ops.convert_to_numpy(keras.tree.flatten(piece(inputs))[0])
    if values.min() >= 0 and values.max() <= 1 and values.max() > values.min():
        return "softmax" if values.shape[-1] > 1 and np.allclose(values.sum(-1), 1, atol=1e-3) else "sigmoid"
    return (
        "linear"
        if (values.min() < 0 and np.abs(values).max() > 1) or "int" in keras.tree.flatten(tensors)[0].dtype
        else "other"
    )
