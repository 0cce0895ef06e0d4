"""The default model for a target that has a value for each pixel or step."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from dlcli.columns.inputs import Input
from dlcli.columns.towers import LayerSpec, layer
from dlcli.recipes.recipe import NoDefaultModel, Recipe, batch_size, epochs, reading

if TYPE_CHECKING:
    from dlcli.targets.base import Target

MAX_AXES = 3
MAX_DEPTH = 3
SMALLEST_SIDE = 4
FIRST_FILTERS = 16


def u_net(inputs: Sequence[Input], target: "Target", target_count: int, rows: int) -> Recipe:
    sides = target.shape[:-1]
    aligned = [item for item in inputs if list(item.shape if item.id_count else item.shape[:-1]) == sides]
    if not aligned or target_count > 1 or len(sides) > MAX_AXES:
        raise NoDefaultModel(
            f"the default model for '{target.name}' needs it to be the only target, and an input of its size. Write"
            " model.layers."
        )
    source = aligned[0]
    layers = [layer("Embedding", input_dim="auto", output_dim=32)] if source.id_count else []
    layers += [*_down_and_up(sides), layer("Head")]
    return Recipe(
        about="a U-Net",
        layers=reading(source, inputs, layers),
        learning_rate=2e-3,
        batch_size=batch_size(rows, steps=100, least=4, most=32),
        epochs=epochs(rows, rows_in_all=1e4, least=5, most=40),
        patience=8,
    )


def _down_and_up(sides: list[int]) -> list[LayerSpec]:
    axes = len(sides)
    depth = max(level for level in range(MAX_DEPTH + 1) if all(_can_halve(side, level) for side in sides))

    def convolutions(level: int, name: str | None = None) -> LayerSpec:
        filters = FIRST_FILTERS << level
        options = {"filters": filters, "kernel_size": 3, "padding": "same", "activation": "relu", "repeat": 2}
        return layer(f"Conv{axes}D", name=name, **options)

    layers = []
    for level in range(depth):
        layers += [convolutions(level, f"down{level}"), layer(f"MaxPooling{axes}D", pool_size=2)]
    layers.append(convolutions(depth))
    for level in reversed(range(depth)):
        layers += [
            layer(f"UpSampling{axes}D", name=f"up{level}", size=2),
            layer("Concatenate", from_=[f"up{level}", f"down{level}"]),
            convolutions(level),
        ]
    return layers


def _can_halve(side: int, times: int) -> bool:
    return side % 2**times == 0 and side >> times >= min(side, SMALLEST_SIDE)
