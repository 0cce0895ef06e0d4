"""`PositionEmbedding`: adds a learnt vector for each position.

It is made of Keras's own layers, so that plain Keras loads the model.
"""

from typing import Any

import keras
from keras import ops

from dlcli.config.document import Key
from dlcli.config.fields import Arguments
from dlcli.model.factory import KerasFactory
from dlcli.patches.keras_layers import mask_of


def make_position_table(factory: KerasFactory, sequence: Any, name: str, arguments: Arguments, key: Key) -> Any:
    """An Embedding with a row for each step of the sequence, and row 0 for padding."""
    placeholder_sizes = {"input_dim": 1, "output_dim": 1}
    checked = factory.arguments(keras.layers.Embedding, arguments | placeholder_sizes, key)
    options = {argument: checked[argument] for argument in arguments}
    _, steps, width = sequence.shape
    return keras.layers.Embedding(steps + 1, width, mask_zero=mask_of(sequence) is not None, name=name, **options)


def add_positions(sequence: Any, table: Any) -> Any:
    mask = mask_of(sequence)
    is_present = ops.ones_like(sequence[:, :, 0], dtype="int32") if mask is None else ops.cast(mask, "int32")
    # Padding gets position 0, so that both sides of the sum carry the same mask.
    positions = ops.cumsum(is_present, axis=1) * is_present
    return keras.layers.Add()([sequence, table(positions)])
