"""The default model for a forecast."""

from collections.abc import Sequence

from dlcli.columns.inputs import Input
from dlcli.columns.towers import LayerSpec, layer
from dlcli.recipes.recipe import NoDefaultModel, Recipe, batch_size
from dlcli.targets.base import Target

MEMBERS = 4
EPOCHS = 10
FEW_SAMPLES = 4000


def forecast_recipe(inputs: Sequence[Input], targets: Sequence[Target], samples: int, copies: int) -> Recipe:
    """An epoch has so many `samples`, each of which the layers see in so many `copies`."""
    if not all(item.is_packed for item in inputs):
        raise NoDefaultModel(
            "the default forecast reads numbers, categories, tags and dates. Drop the other columns, or write"
            " model.layers."
        )
    is_small = samples * copies <= FEW_SAMPLES
    width = 32 if is_small else 128
    options = {"ensemble": True, "kernel_initializer": "zeros"}
    heads = [layer("Head", from_="trunk", target=target.name, **options) for target in targets]
    rows = batch_size(samples * copies, steps=100, least=16, most=256)
    return Recipe(
        about=f"an ensemble of {MEMBERS} networks that correct exponential smoothing",
        layers=_joined(inputs) + _members(width) + heads,
        learning_rate=5e-3 if is_small else 2e-3,
        batch_size=max(rows // copies, 4),
        epochs=EPOCHS,
        averages_weights=True,
        refits=True,
        monitor="val_mase" if len(targets) == copies == 1 else None,
    )


def _joined(inputs: Sequence[Input]) -> list[LayerSpec]:
    if len(inputs) == 1:
        return [layer("Flatten", name="joined")]
    flattened = [layer("Flatten", name=f"{item.name}_vector", from_=item.name) for item in inputs]
    return [*flattened, layer("Concatenate", name="joined", from_=[spec["name"] for spec in flattened])]


def _members(width: int) -> list[LayerSpec]:
    """Each is a small network, beside a linear path."""
    hidden = {"output_shape": [MEMBERS, width], "bias_axes": "kw", "activation": "relu"}
    return [
        layer("Dense", units=MEMBERS * width, activation="relu"),
        layer("Reshape", name="first", target_shape=[MEMBERS, width]),
        layer("EinsumDense", equation="bkv,kvw->bkw", **hidden),
        layer("EinsumDense", name="third", equation="bkv,kvw->bkw", **hidden),
        layer("RepeatVector", name="linear", from_="joined", n=MEMBERS),
        layer("Concatenate", name="trunk", from_=["linear", "first", "third"]),
    ]
