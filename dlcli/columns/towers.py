"""The default layers that bring one input to one vector a row."""

import math
from dataclasses import dataclass, field
from typing import Any

LayerSpec = dict[str, Any]  # one entry of model.layers

ID_WIDTH = 16
SMALLEST_CONVOLVED = 8  # a shorter side leaves too little to pool
FIRST_FILTERS = 32
MOST_FILTERS = 128
DIGIT_SIDES = range(17, 29)  # at these sizes, unpadded convolutions do as well and are faster


@dataclass(frozen=True)
class Tower:
    """An input's default layers. If all the towers are of one `family`, it may have a recipe of its own."""

    layers: list[LayerSpec] = field(default_factory=list)
    family: str | None = None


def layer(layer_type: str, **arguments: Any) -> LayerSpec:
    """`from_` stands for `from`, and an argument that is None is left out."""
    return {"type": layer_type, **{name.rstrip("_"): value for name, value in arguments.items() if value is not None}}


def default_tower(shape: tuple[int, ...], has_ids: bool) -> Tower:
    if has_ids:
        return Tower(embedding(shape, ID_WIDTH))
    if len(shape) <= 1:
        return Tower()
    if not can_convolve(shape):
        return Tower([layer("Flatten")])
    return Tower(convolutions(shape))


def embedding(shape: tuple[int, ...], width: int) -> list[LayerSpec]:
    layers = [layer("Embedding", input_dim="auto", output_dim=width)]
    if shape:
        layers.append(layer("GlobalAveragePooling1D" if len(shape) == 1 else "Flatten"))
    return layers


def can_convolve(shape: tuple[int, ...]) -> bool:
    return 1 < len(shape) <= 3 and min(shape[:-1]) >= SMALLEST_CONVOLVED


def convolutions(shape: tuple[int, ...]) -> list[LayerSpec]:
    """Each stage halves the sides, until they are about 4 long."""
    axes = len(shape) - 1
    side = min(shape[:-1])
    stages = min(5, int(math.log2(side / 3.5))) if side > 28 else 2
    layers = []
    for stage in range(stages):
        convolution = layer(
            f"Conv{axes}D",
            filters=min(FIRST_FILTERS << stage, MOST_FILTERS),
            kernel_size=3 if axes == 2 else 5,
            padding="valid" if side in DIGIT_SIDES else "same",
            activation="relu",
        )
        layers += [convolution, layer(f"MaxPooling{axes}D", pool_size=2)]
    return [*layers, layer("Flatten"), layer("Dropout", rate=0.25), layer("Dense", units=128, activation="relu")]
