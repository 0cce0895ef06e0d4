"""Refuses a model that the machine cannot hold, before its weights are allocated."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import keras
import psutil

from dlcli import machine

BYTES_TO_TRAIN = 20  # for each parameter: itself, its gradient, two optimizer slots, and the kept copy


def machine_bytes() -> int:
    return min([psutil.virtual_memory().total, *machine.memory_limits()])


def too_big(what: str, size: float) -> str:
    return (
        f"{what} needs about {size / 1e9:,.0f} GB to train, and this machine has {machine_bytes() / 1e9:,.0f} GB of"
        " memory."
    )


class Budget:
    def __init__(self) -> None:
        self.limit, self.parameters = machine_bytes() // BYTES_TO_TRAIN, 0

    def check(self, more: int) -> None:
        if (total := self.parameters + more) > self.limit:
            raise MemoryError(too_big(f"a model of {total:,} parameters or more", total * BYTES_TO_TRAIN))

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Every layer, the user's own too, makes its weights through `add_weight`."""
        original = keras.Layer.add_weight

        def add_weight(layer: Any, *args: Any, **kwargs: Any) -> Any:
            shape = kwargs.get("shape", args[0] if args and not isinstance(args[0], str) else ())
            size = math.prod(shape or ()) if not isinstance(shape, int) else shape
            self.check(size)
            self.parameters += size
            return original(layer, *args, **kwargs)

        keras.Layer.add_weight = add_weight
        try:
            yield
        finally:
            keras.Layer.add_weight = original
