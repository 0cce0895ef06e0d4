"""The default model for a reconstruction."""

import math
from collections.abc import Sequence

from dlcli.columns.inputs import Input
from dlcli.columns.towers import layer
from dlcli.recipes.recipe import Recipe, batch_size, epochs, reading


def autoencoder(inputs: Sequence[Input], source: Input, rows: int) -> Recipe:
    size = math.prod(source.shape)
    hidden = min(256, max(32, 4 * size))
    code = max(1, min(32, size // 3))  # too narrow to copy an odd row through
    layers = [layer("Flatten")] if len(source.shape) > 1 else []
    layers += [
        layer("Dense", units=hidden, activation="relu"),
        layer("Dense", name="code", units=code),
        layer("Dense", units=hidden, activation="relu"),
        layer("Head"),
    ]
    return Recipe(
        about="an autoencoder",
        layers=reading(source, inputs, layers),
        learning_rate=3e-3,
        batch_size=batch_size(rows, steps=100, least=16, most=256),
        epochs=epochs(rows, rows_in_all=6e5, least=5, most=100),
        patience=10,
    )
