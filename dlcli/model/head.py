"""`Head`: the right last layer for a target."""

import math
from typing import Any

import keras

from dlcli.config.document import Key
from dlcli.model.factory import KerasFactory
from dlcli.model.losses import head_of
from dlcli.targets.base import Target

FROM_THE_TARGET = ("units", "activation", "dtype")


def head_arguments(factory: KerasFactory, arguments: dict[str, Any], key: Key) -> tuple[bool, dict[str, Any]]:
    """Whether it is an ensemble's head, and the arguments of its Dense layer."""
    for name in FROM_THE_TARGET:
        if name in arguments:
            raise factory.config.error(
                (*key, name), f"Head takes its {name} from the target. To set it yourself, use Dense."
            )
    ensemble = arguments.pop("ensemble", False)
    if not isinstance(ensemble, bool):
        raise factory.config.error((*key, "ensemble"), f"expected true or false, found {ensemble!r}.")
    values = factory.arguments(keras.layers.Dense, arguments | {"units": 1}, key)
    return ensemble, {name: value for name, value in values.items() if name != "units"}


def make_head(
    factory: KerasFactory, target: Target, x: Any, name: str, arguments: dict[str, Any], key: Key
) -> tuple[Any, str]:
    """The layer, and its activation."""
    ensemble, values = head_arguments(factory, arguments, key)
    units, activation, initial_bias = head_of(factory, target)
    outer = tuple(target.shape[:-1])
    found = tuple(x.shape[1:])
    values["dtype"] = "float32"
    if initial_bias is not None:
        values.setdefault("bias_initializer", keras.initializers.Constant(initial_bias))
        values.setdefault("kernel_initializer", "zeros")
    if ensemble:
        if len(found) != 2 or outer:
            raise factory.config.error(
                key,
                f"an ensemble Head reads (members, width) and predicts a flat target, but found {found} and"
                f" {tuple(target.shape)}.",
            )
        # With one unit the equation has no axis for it, which LiteRT's converter would mishandle.
        axes, shape = ("kc", (found[0], units)) if units > 1 else ("k", found[:1])
        steps = [keras.layers.EinsumDense(f"bkd,kd{axes[1:]}->b{axes}", shape, bias_axes=axes, **values)]
        steps += [
            keras.layers.Reshape((found[0], units), dtype="float32"),
            keras.layers.Activation(activation, dtype="float32"),
        ]
        return keras.Sequential(steps, name=name), activation
    if found and found[:-1] == outer:
        return keras.layers.Dense(units, activation, name=name, **values), activation
    if outer and len(found) == len(outer) + 1:
        raise factory.config.error(
            key,
            f"Head gets the shape {found}, but '{target.name}' needs {(*outer, '*')}. Check the padding, pooling and"
            " upsampling.",
        )
    steps = [keras.layers.Flatten(dtype="float32"), keras.layers.Dense(math.prod(outer) * units, **values)]
    steps += [keras.layers.Reshape((*outer, units), dtype="float32")] if outer else []
    return keras.Sequential([*steps, keras.layers.Activation(activation, dtype="float32")], name=name), activation
