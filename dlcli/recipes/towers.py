"""The usual default model: each input's tower, joined, then a trunk and a head for each target."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from dlcli.columns.inputs import Input
from dlcli.columns.towers import LayerSpec, layer
from dlcli.recipes.recipe import Recipe, batch_size, epochs, reading

if TYPE_CHECKING:
    from dlcli.targets.base import Target

WORD_WIDTH = 128  # where texts are the only inputs
MIXED_WORD_WIDTH = 16  # beside other columns
MANY_OUTPUTS = 16


@dataclass(frozen=True, kw_only=True)
class Ensemble:
    """Several small networks side by side. Each has its own loss, and Head averages their predictions."""

    members: int
    width: int
    depth: int
    activation: str
    learning_rate: float

    def layers(self) -> list[LayerSpec]:
        equations = ["bd,dkh->bkh"] + ["bkd,kdh->bkh"] * (self.depth - 1)  # (batch, members, width)
        options = {"output_shape": [self.members, self.width], "bias_axes": "kh", "activation": self.activation}
        return [layer("EinsumDense", equation=equation, **options) for equation in equations]


# On binned columns, many narrow tanh networks behave like a forest of soft trees. With more rows, fewer are needed.
SMALL_TABLE = Ensemble(members=32, width=16, depth=2, activation="tanh", learning_rate=3e-2)
MEDIUM_TABLE = Ensemble(members=16, width=32, depth=3, activation="tanh", learning_rate=1e-2)
LARGE_TABLE = Ensemble(members=2, width=64, depth=3, activation="tanh", learning_rate=1e-2)
# Many outputs, or an array among the inputs, need more width than those have.
WIDE = Ensemble(members=4, width=128, depth=2, activation="relu", learning_rate=3e-3)
MEDIUM_FROM_ROWS = 5000
LARGE_FROM_ROWS = 200_000


def towers_recipe(inputs: Sequence[Input], targets: Sequence["Target"], rows: int) -> Recipe:
    families = {item.tower(MIXED_WORD_WIDTH).family for item in inputs}
    if families == {"words"}:
        return _word_embeddings(inputs, targets, rows)
    towers = _joined_towers(inputs, MIXED_WORD_WIDTH)
    if families == {"backbone"}:
        return _linear_probe(towers, targets, rows)
    if any(spec["type"].startswith("Conv") for spec in towers):
        return _convolutional(towers, inputs, targets, rows)
    if any(len(target.shape) > 1 for target in targets):
        return _dense(towers, targets, rows)
    return _ensemble(towers, inputs, targets, rows)


def _word_embeddings(inputs: Sequence[Input], targets: Sequence["Target"], rows: int) -> Recipe:
    return Recipe(
        about="averaged word embeddings",
        layers=_with_heads([*_joined_towers(inputs, WORD_WIDTH), layer("Dropout", rate=0.3)], targets),
        learning_rate=2e-2,
        batch_size=batch_size(rows, steps=80, least=16, most=512),
        epochs=epochs(rows, rows_in_all=1.5e5, least=3, most=30),
    )


def _linear_probe(towers: list[LayerSpec], targets: Sequence["Target"], rows: int) -> Recipe:
    return Recipe(
        about="a linear model on a frozen ResNet-18",
        layers=_with_heads([*towers, layer("Dropout", rate=0.2)], targets, kernel_initializer="zeros"),
        learning_rate=3e-3,
        batch_size=batch_size(rows, steps=20, least=16, most=256),
        epochs=epochs(rows, rows_in_all=2e5, least=10, most=60),
        weight_decay=0.1,
    )


def _convolutional(towers: list[LayerSpec], inputs: Sequence[Input], targets: Sequence["Target"], rows: int) -> Recipe:
    values = max(math.prod(item.shape) for item in inputs)  # larger images get fewer epochs
    return Recipe(
        about="a convolutional network",
        layers=_with_heads([*towers, layer("Dropout", rate=0.25)], targets),
        learning_rate=3e-3,
        batch_size=batch_size(rows, steps=200, least=16, most=128),
        epochs=epochs(rows * values, rows_in_all=4e8, least=3, most=60),
    )


def _dense(towers: list[LayerSpec], targets: Sequence["Target"], rows: int) -> Recipe:
    return Recipe(
        about="a dense network",
        layers=_with_heads([*towers, layer("Dense", units=256, activation="relu", repeat=2)], targets),
        learning_rate=3e-3,
        batch_size=batch_size(rows, steps=60, least=32, most=1024),
        epochs=epochs(rows, rows_in_all=9e5, least=2, most=60),
        patience=12,
    )


def _ensemble(towers: list[LayerSpec], inputs: Sequence[Input], targets: Sequence["Target"], rows: int) -> Recipe:
    ensemble = _ensemble_size(inputs, targets, rows)
    return Recipe(
        about=f"an ensemble of {ensemble.members} small networks",
        layers=_with_heads(towers + ensemble.layers(), targets, ensemble=True),
        learning_rate=ensemble.learning_rate,
        batch_size=batch_size(rows, steps=60, least=64 if rows > 500 else 16, most=1024),
        epochs=epochs(rows, rows_in_all=9e5, least=2, most=40),
        weight_decay=0.05,
        averages_weights=True,
        patience=12,
        monitor=f"val_{targets[0].ensemble_metric}" if len(targets) == 1 else None,
    )


def _ensemble_size(inputs: Sequence[Input], targets: Sequence["Target"], rows: int) -> Ensemble:
    has_many_outputs = any(target.shape[-1] > MANY_OUTPUTS for target in targets)
    if has_many_outputs or any(not item.is_packed and not item.id_count for item in inputs):
        return WIDE
    if rows < MEDIUM_FROM_ROWS:
        return SMALL_TABLE
    return MEDIUM_TABLE if rows < LARGE_FROM_ROWS else LARGE_TABLE


def _joined_towers(inputs: Sequence[Input], width: int) -> list[LayerSpec]:
    """The layers that bring all the inputs to one vector."""
    if len(inputs) == 1:
        return inputs[0].tower(width).layers
    layers = []
    ends = []
    for item in inputs:
        tower = reading(item, inputs, item.tower(width).layers)
        if tower:
            layers += [*tower[:-1], _named(tower[-1], f"{item.key}_vector")]
        ends.append(layers[-1]["name"] if tower else item.name)
    return [*layers, layer("Concatenate", name="joined", from_=ends)]


def _with_heads(layers: list[LayerSpec], targets: Sequence["Target"], **options: Any) -> list[LayerSpec]:
    if len(targets) == 1:
        return [*layers, layer("Head", **options)]
    trunk = _named(layers[-1], "trunk")
    heads = [layer("Head", from_=trunk["name"], target=target.name, **options) for target in targets]
    return [*layers[:-1], trunk, *heads]


def _named(spec: LayerSpec, name: str) -> LayerSpec:
    """With this name, unless it has one."""
    return {"type": spec["type"], "name": name} | spec
