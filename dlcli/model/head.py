"""`Head`: the right last layer for a target."""

import math
from typing import Any

import keras

from dlcli.config.document import Key
from dlcli.config.fields import Arguments
from dlcli.model.factory import KerasFactory
from dlcli.model.losses import head_of
from dlcli.targets.base import Target

_DECIDED_BY_THE_TARGET = ("units", "activation", "dtype")


def head_arguments(factory: KerasFactory, arguments: Arguments, key: Key) -> tuple[bool, Arguments]:
    """Whether it is an ensemble's head, and the arguments of its Dense layer."""
    for name in _DECIDED_BY_THE_TARGET:
        if name in arguments:
            raise factory.config.error(
                (*key, name), f"Head takes its {name} from the target. To set it yourself, use Dense."
            )
    stated = arguments | {"units": 1}  # Dense needs them, and they are not known yet
    ensemble = stated.pop("ensemble", False)
    if not isinstance(ensemble, bool):
        raise factory.config.error((*key, "ensemble"), f"expected true or false, found {ensemble!r}.")
    dense_arguments = factory.arguments(keras.layers.Dense, stated, key)
    del dense_arguments["units"]
    return ensemble, dense_arguments


def make_head(
    factory: KerasFactory, target: Target, x: Any, name: str, arguments: Arguments, key: Key
) -> tuple[Any, str]:
    """The layer, and its activation."""
    ensemble, options = head_arguments(factory, arguments, key)
    units, activation, initial_bias = head_of(factory, target)
    positions = tuple(target.shape[:-1])  # the target's axes before its units, such as a mask's height and width
    input_shape = tuple(x.shape[1:])
    options["dtype"] = "float32"
    if initial_bias is not None:
        options.setdefault("bias_initializer", keras.initializers.Constant(initial_bias))
        options.setdefault("kernel_initializer", "zeros")

    if ensemble:
        if len(input_shape) != 2 or positions:
            raise factory.config.error(
                key,
                f"an ensemble Head reads (members, width) and predicts a flat target, but found {input_shape} and"
                f" {tuple(target.shape)}.",
            )
        layers = _dense_for_each_member(input_shape[0], units, options)
    elif input_shape and input_shape[:-1] == positions:
        return keras.layers.Dense(units, activation, name=name, **options), activation
    elif positions and len(input_shape) == len(positions) + 1:
        raise factory.config.error(
            key,
            f"Head gets the shape {input_shape}, but '{target.name}' needs {(*positions, '*')}. Check the padding,"
            " pooling and upsampling.",
        )
    else:
        layers = _dense_after_flatten(positions, units, options)
    layers.append(keras.layers.Activation(activation, dtype="float32"))
    return keras.Sequential(layers, name=name), activation


def _dense_for_each_member(members: int, units: int, options: Arguments) -> list[Any]:
    """From (members, width) to (members, units)."""
    if units > 1:
        dense = keras.layers.EinsumDense("bkd,kdc->bkc", (members, units), bias_axes="kc", **options)
    else:  # LiteRT's converter would mishandle an axis for the one unit
        dense = keras.layers.EinsumDense("bkd,kd->bk", (members,), bias_axes="k", **options)
    return [dense, keras.layers.Reshape((members, units), dtype="float32")]


def _dense_after_flatten(positions: tuple[int, ...], units: int, options: Arguments) -> list[Any]:
    """From any shape to (*positions, units)."""
    layers = [keras.layers.Flatten(dtype="float32"), keras.layers.Dense(math.prod(positions) * units, **options)]
    if positions:
        layers.append(keras.layers.Reshape((*positions, units), dtype="float32"))
    return layers
