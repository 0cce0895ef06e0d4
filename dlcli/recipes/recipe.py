"""A default model with its training, and the rules that size it to the data."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from dlcli.columns.inputs import Input
from dlcli.columns.towers import LayerSpec
from dlcli.config.merge import fold
from dlcli.config.schema import Training

RATE_CALLBACKS = ("reducelronplateau", "learningratescheduler")
SHORTEST_AVERAGE = 20  # steps; the moving average of the weights spans about an epoch
LONGEST_AVERAGE = 500


class NoDefaultModel(Exception):
    """No recipe suits this data. The message says why."""


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """A default model, and how to train it."""

    about: str
    layers: list[LayerSpec]
    learning_rate: float
    batch_size: int
    epochs: int
    weight_decay: float = 0.01
    averages_weights: bool = False
    patience: int | None = None
    monitor: str | None = None
    refits: bool = False

    def config(self, stated: Training, rows: int, has_validation: bool, has_own_loss: bool) -> dict[str, object]:
        """As a config, to go beneath the user's."""
        training: dict[str, object] = {"epochs": self.epochs, "batch_size": self.batch_size}
        if self.patience and has_validation:
            training["early_stopping"] = {"patience": self.patience}
        elif self.patience:
            training["epochs"] = max(self.epochs // 4, 2)  # nothing will stop it from overfitting
        if self.refits:
            training["refit"] = True
        if self.monitor and has_validation and not has_own_loss:
            training["monitor"] = self.monitor
        return {"model": {"layers": self.layers}, "optimizer": self._optimizer(stated, rows), "training": training}

    def _optimizer(self, stated: Training, rows: int) -> dict[str, object]:
        callback_sets_rate = any(fold(spec.type) in RATE_CALLBACKS for spec in stated.callbacks)
        schedule = {"type": "CosineDecay", "initial_learning_rate": self.learning_rate, "decay_steps": "auto"}
        optimizer: dict[str, object] = {
            "type": "AdamW",
            "learning_rate": self.learning_rate if callback_sets_rate else schedule,
            "weight_decay": self.weight_decay,
        }
        if self.averages_weights:
            span = min(max(rows / self.batch_size, SHORTEST_AVERAGE), LONGEST_AVERAGE)
            optimizer |= {"use_ema": True, "ema_momentum": round(1 - 1 / span, 4)}
        return optimizer


def batch_size(rows: int, *, steps: int, least: int, most: int) -> int:
    """A power of two that gives about this many steps an epoch."""
    return int(min(max(2 ** round(math.log2(max(rows / steps, 1))), least), most))


def epochs(rows: int, *, rows_in_all: float, least: int, most: int) -> int:
    """As many as go through about this many rows, so that the time hardly depends on the data's size."""
    return int(min(max(rows_in_all / rows, least), most))


def reading(source: Input, inputs: Sequence[Input], layers: list[LayerSpec]) -> list[LayerSpec]:
    """The layers, with the first one told its input if there are several."""
    if len(inputs) == 1 or not layers:
        return layers
    return [layers[0] | {"from": source.name}, *layers[1:]]
