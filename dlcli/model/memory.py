"""Refuses a model that the machine cannot hold, before its weights are allocated."""

from contextlib import AbstractContextManager

import psutil

from dlcli import machine
from dlcli.patches.keras_layers import watch_new_weights

BYTES_TO_TRAIN = 20  # for each parameter: itself, its gradient, two optimizer slots, and the kept copy


def machine_bytes() -> int:
    return min([psutil.virtual_memory().total, *machine.memory_limits()])


def too_big_message(what: str, size: float) -> str:
    needed = f"{size / 1e9:,.0f} GB"
    available = f"{machine_bytes() / 1e9:,.0f} GB"
    return f"{what} needs about {needed} to train, and this machine has {available} of memory."


class TooManyParameters(MemoryError):
    """The config asks for more weights than this machine could train."""


class ParameterBudget:
    """Counts a model's parameters while it is built, against the most that this machine could train."""

    def __init__(self) -> None:
        self.limit = machine_bytes() // BYTES_TO_TRAIN
        self.parameters = 0

    def check(self, more: int) -> None:
        """Raise unless so many more parameters would fit."""
        total = self.parameters + more
        if total > self.limit:
            what = f"a model of {total:,} parameters or more"
            raise TooManyParameters(too_big_message(what, total * BYTES_TO_TRAIN))

    def watching(self) -> AbstractContextManager[None]:
        """Count the weights that any layer makes, the user's own too."""
        return watch_new_weights(self._add)

    def _add(self, parameters: int) -> None:
        self.check(parameters)
        self.parameters += parameters
