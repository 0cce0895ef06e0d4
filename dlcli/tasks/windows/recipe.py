"""The default model for plain windows."""

from collections.abc import Sequence

from dlcli.columns.inputs import Input
from dlcli.columns.towers import LayerSpec, layer
from dlcli.recipes.recipe import NoDefaultModel, Recipe, batch_size, epochs
from dlcli.targets.base import Target


def change_recipe(inputs: Sequence[Input], targets: Sequence[Target], rows: int) -> Recipe:
    if not all(item.is_packed for item in inputs):
        raise NoDefaultModel(
            "the default forecast reads numbers, categories, tags and dates. Drop the other columns, or write"
            " model.layers."
        )
    width = 32 if rows < 5000 else 128
    heads = [spec for target in targets for spec in _head(target, inputs[0])]
    return Recipe(
        about="a forecast of the change from the last value",
        layers=_trunk(inputs, width) + heads,
        learning_rate=5e-3,
        batch_size=batch_size(rows, steps=60, least=16, most=512),
        epochs=epochs(rows, rows_in_all=2e6, least=5, most=100 if rows < 1000 else 40),
        weight_decay=0.1,
        averages_weights=True,
        patience=15,
    )


def _trunk(inputs: Sequence[Input], width: int) -> list[LayerSpec]:
    """A linear path beside a small network. Both see the history as changes from its last row."""
    past, *others = inputs
    flattened = [layer("Flatten", name=f"{item.key}_vector", from_=item.name) for item in others]
    return [
        layer("Cropping1D", name="latest", from_=past.name, cropping=[past.shape[0] - 1, 0]),
        layer("Subtract", from_=[past.name, "latest"]),
        layer("Flatten", name="changes"),
        layer("Flatten", name="levels", from_="latest"),
        *flattened,
        layer("Concatenate", name="joined", from_=["changes", "levels", *(spec["name"] for spec in flattened)]),
        layer("Dense", units=width, activation="tanh"),
        layer("Dropout", name="patterns", rate=0.1),
        layer("Concatenate", name="trunk", from_=["joined", "patterns"]),
    ]


def _head(target: Target, past: Input) -> list[LayerSpec]:
    """It predicts the change, which is added to the target's last value if the model reads that."""
    change = layer("Head", name=f"{target.key}_change", from_="trunk", target=target.name, kernel_initializer="zeros")
    names = [column.name for column in past.floats]
    if target.name not in names:
        return [change]
    place = sum(len(column.features()) for column in past.floats[: names.index(target.name)])
    last = layer("ops.take", name=f"{target.key}_last", from_="levels", indices=[place], axis=1)
    total = layer("Add", name=f"{target.key}_next", from_=[change["name"], last["name"]], target=target.name)
    return [change, last, total]
