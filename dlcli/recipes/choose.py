"""Picks the network and its training from the kinds of columns and the number of rows."""

import math
from dataclasses import dataclass
from typing import Any

from dlcli.columns.inputs import Input
from dlcli.config.merge import fold
from dlcli.config.schema import Config
from dlcli.encoding.encoding import Encoding
from dlcli.recipes import networks
from dlcli.recipes.networks import Layers, layer
from dlcli.targets.base import Target


@dataclass
class Recipe:
    about: str
    layers: Layers
    rate: float
    batch_size: int
    epochs: int
    weight_decay: float = 0.01
    average: bool = False  # keep a moving average of the weights
    patience: int | None = None
    monitor: str | None = None

    def config(self, stated: Config, rows: int, has_validation: bool) -> dict[str, Any]:
        sets_rate = any(
            fold(spec.type) in ("reducelronplateau", "learningratescheduler") for spec in stated.training.callbacks
        )
        schedule = {"type": "CosineDecay", "initial_learning_rate": self.rate, "decay_steps": "auto"}
        optimizer = {
            "type": "AdamW",
            "learning_rate": self.rate if sets_rate else schedule,
            "weight_decay": self.weight_decay,
        }
        if self.average:
            optimizer |= {"use_ema": True, "ema_momentum": round(1 - 1 / min(max(rows / self.batch_size, 20), 500), 4)}
        training: dict[str, Any] = {"epochs": self.epochs, "batch_size": self.batch_size}
        if has_validation:
            training |= {"early_stopping": {"patience": self.patience}} if self.patience else {}
            training |= {"monitor": self.monitor} if self.monitor and not stated.loss else {}
        elif self.patience:
            training["epochs"] = max(self.epochs // 4, 2)  # nothing will stop it from overfitting
        return {"model": {"layers": self.layers}, "optimizer": optimizer, "training": training}


def _between(low: int, value: float, high: int) -> int:
    return int(min(max(value, low), high))


def _batch(rows: int, steps: int, low: int, high: int) -> int:
    """A power of two that gives about this many steps an epoch."""
    return _between(low, 2 ** round(math.log2(max(rows / steps, 1))), high)


def choose(config: Config, encoding: Encoding, rows: int) -> Recipe:
    targets = encoding.targets
    if targets[0].source and len(targets) == 1:
        return _autoencoder(encoding, encoding.input(targets[0].source), rows)
    if dense := [target for target in targets if not target.source and (target.kind == "mask" or target.is_picture)]:
        return _u_net(config, encoding, dense[0], rows)
    if encoding.window:
        return _forecast(config, encoding, rows)
    if all(item.columns[0].type == "text" for item in encoding.inputs):
        return _text(encoding, rows)
    if all(map(networks.takes_backbone, encoding.inputs)):
        return _photos(encoding, rows)
    layers = _towers(encoding, 16)
    return (_convolutional if any(spec["type"].startswith("Conv") for spec in layers) else _table)(
        encoding, layers, rows
    )


def _autoencoder(encoding: Encoding, item: Input, rows: int) -> Recipe:
    layers = _headed(_from(item.name, networks.autoencoder(item), len(encoding.inputs)), encoding)
    return Recipe("an autoencoder", layers, 3e-3, _batch(rows, 100, 16, 256), _between(5, 6e5 / rows, 100), patience=10)


def _u_net(config: Config, encoding: Encoding, target: Target, rows: int) -> Recipe:
    aligned = [
        item for item in encoding.inputs if list(item.shape if item.id_count else item.shape[:-1]) == target.shape[:-1]
    ]
    if not aligned or len(encoding.targets) > 1 or len(target.shape) > 4:
        needs = "needs it to be the only target, and an input of its size"
        raise config.error(("model",), f"the default model for '{target.name}' {needs}. Write model.layers.")
    layers = _headed(_from(aligned[0].name, networks.u_net(aligned[0], target), len(encoding.inputs)), encoding)
    return Recipe("a U-Net", layers, 2e-3, _batch(rows, 100, 4, 32), _between(5, 1e4 / rows, 40), patience=8)


def _forecast(config: Config, encoding: Encoding, rows: int) -> Recipe:
    if not all(item.is_packed for item in encoding.inputs):
        reads = "reads numbers, categories, tags and dates"
        raise config.error(("model",), f"the default forecast {reads}. Drop the other columns, or write model.layers.")
    about, layers = (
        "a forecast of the change from the last value",
        networks.forecaster(encoding, 32 if rows < 5000 else 128),
    )
    epochs = _between(5, 2e6 / rows, 100 if rows < 1000 else 40)
    return Recipe(about, layers, 5e-3, _batch(rows, 60, 16, 512), epochs, weight_decay=0.1, average=True, patience=15)


def _text(encoding: Encoding, rows: int) -> Recipe:
    layers = _headed([*_towers(encoding, 128), layer("Dropout", rate=0.3)], encoding)
    return Recipe("averaged word embeddings", layers, 2e-2, _batch(rows, 80, 16, 512), _between(3, 1.5e5 / rows, 30))


def _photos(encoding: Encoding, rows: int) -> Recipe:
    layers = _headed([*_towers(encoding, 16), layer("Dropout", rate=0.2)], encoding, kernel_initializer="zeros")
    about, epochs = "a linear model on a frozen ResNet-18", _between(10, 2e5 / rows, 60)
    return Recipe(about, layers, 3e-3, _batch(rows, 20, 16, 256), epochs, weight_decay=0.1)


def _convolutional(encoding: Encoding, layers: Layers, rows: int) -> Recipe:
    epochs = _between(3, 4e8 / (rows * max(math.prod(item.shape) for item in encoding.inputs)), 60)
    layers = _headed([*layers, layer("Dropout", rate=0.25)], encoding)
    return Recipe("a convolutional network", layers, 3e-3, _batch(rows, 200, 16, 128), epochs)


def _table(encoding: Encoding, layers: Layers, rows: int) -> Recipe:
    """On binned columns, many narrow tanh networks behave like a forest of soft trees."""
    first, outputs = encoding.targets[0], max(target.shape[-1] for target in encoding.targets)
    if any(len(target.shape) > 1 for target in encoding.targets):
        layers.append(layer("Dense", units=256, activation="relu", repeat=2))
        return Recipe(
            "a dense network",
            _headed(layers, encoding),
            3e-3,
            _batch(rows, 60, 32, 1024),
            _between(2, 9e5 / rows, 60),
            patience=12,
        )
    if outputs > 16 or any(not item.is_packed and not item.id_count for item in encoding.inputs):
        members, width, depth, activation, rate = 4, 128, 2, "relu", 3e-3
    elif rows < 5000:
        members, width, depth, activation, rate = 32, 16, 2, "tanh", 3e-2
    else:
        members, width, depth, activation, rate = *((16, 32) if rows < 200_000 else (2, 64)), 3, "tanh", 1e-2
    layers = _headed(layers + networks.ensemble(members, width, depth, activation), encoding, ensemble=True)
    # The loss is the members' own, so the epoch is picked by a score of their average.
    monitor = ("val_log_loss" if first.has_classes else "val_rmse") if len(encoding.targets) == 1 else None
    epochs = _between(2, 9e5 / rows, 40)
    about, batch = f"an ensemble of {members} small networks", _batch(rows, 60, 64 if rows > 500 else 16, 1024)
    return Recipe(about, layers, rate, batch, epochs, weight_decay=0.05, average=True, patience=12, monitor=monitor)


def _from(source: str, layers: Layers, inputs: int) -> Layers:
    return [layers[0] | {"from": source}, *layers[1:]] if inputs > 1 and layers else layers


def _towers(encoding: Encoding, width: int) -> Layers:
    """The layers that bring all the inputs to one vector."""
    layers, ends = [], []
    for item in encoding.inputs:
        own = _from(item.name, networks.tower(item, width), len(encoding.inputs))
        if own and (len(encoding.inputs) > 1):
            own[-1] = {"type": own[-1]["type"], "name": f"{item.key}_vector"} | own[-1]
        layers += own
        ends.append(f"{item.key}_vector" if own else item.name)
    return [*layers, layer("Concatenate", name="joined", from_=ends)] if len(ends) > 1 else layers


def _headed(layers: Layers, encoding: Encoding, **options: Any) -> Layers:
    if len(encoding.targets) == 1:
        return [*layers, layer("Head", **options)]
    last = {"type": layers[-1]["type"], "name": "trunk"} | layers[-1]
    return [
        *layers[:-1],
        last,
        *(layer("Head", from_=last["name"], target=target.name, **options) for target in encoding.targets),
    ]
