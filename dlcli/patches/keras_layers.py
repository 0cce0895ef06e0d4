"""What Keras keeps private about layers: their sublayers, masks and weights, and how recurrent ones are traced."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from dlcli import backend

backend.load()
import keras  # noqa: E402


def sublayers(layer: Any) -> list[Any]:
    """The layer itself, then those inside it, at any depth."""
    return list(layer._flatten_layers())


def mask_of(tensor: Any) -> Any:
    """The padding mask that travels with a symbolic tensor, or None."""
    return getattr(tensor, "_keras_mask", None)


@contextmanager
def watch_new_weights(on_new_weight: Callable[[int], None]) -> Iterator[None]:
    """Call `on_new_weight` with each weight's number of elements, before any layer allocates it."""
    original = keras.Layer.add_weight

    def add_weight(layer: Any, *args: Any, **kwargs: Any) -> Any:
        on_new_weight(_weight_size(args, kwargs))
        return original(layer, *args, **kwargs)

    keras.Layer.add_weight = add_weight
    try:
        yield
    finally:
        keras.Layer.add_weight = original


def _weight_size(args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> int:
    """From the arguments of `add_weight`, whose first may be the shape or the name."""
    shape: Any = ()
    if "shape" in kwargs:
        shape = kwargs["shape"]
    elif args and not isinstance(args[0], str):
        shape = args[0]
    if isinstance(shape, int):
        return shape
    return math.prod(shape or ())


def set_saved_config(layer: Any, arguments: Mapping[str, Any]) -> None:
    """Save this layer with these arguments alone, and none of those that Keras would add."""
    layer.get_config = lambda: dict(arguments)


def make_portable(layers: Iterable[Any], unroll: bool = False) -> None:
    """Where a GPU is visible, recurrent layers would be traced for cuDNN. And LiteRT needs them unrolled."""
    for layer in layers:
        for part in sublayers(layer):
            is_recurrent = hasattr(part, "unroll") and hasattr(part, "cell")
            if not is_recurrent:
                continue
            vars(part)["use_cudnn"] = False
            if unroll:
                vars(part)["unroll"] = True
