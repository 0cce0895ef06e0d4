"""Fits a vision transformer to images of another size, by interpolating its table of positions as transformers does."""

from typing import Any

import keras
import numpy as np

from dlcli.config.fields import Arguments
from dlcli.data.table import Array
from dlcli.patches.hub_presets import is_position_table

RESIZABLE = ("ViTBackbone", "DeiTBackbone", "DINOV2Backbone")
PYTORCH_CUBIC = -0.75  # the free coefficient of its bicubic kernel; TensorFlow's is -0.5

Size = tuple[int, int]


def sized_config(kind: str, config: Arguments, size: Size) -> Arguments:
    """The config of a backbone of that class, for images of this size."""
    if kind not in RESIZABLE or tuple(config["image_shape"][:2]) == size:
        return config
    changes = {"image_shape": (*size, 3), "position_embedding_shape": size}
    return config | {key: value for key, value in changes.items() if key in config}


def resized(backbone: Any, size: Size) -> Any:
    """The backbone, or a copy of it that takes images of this size."""
    own_size = tuple(backbone.inputs[0].shape[1:3])
    if own_size in (size, (None, None)):
        return backbone
    kind = type(backbone).__name__
    if kind not in RESIZABLE:
        raise ValueError(f"it only takes images of {own_size[0]} × {own_size[1]}. Give the column that 'size'")
    copy = type(backbone).from_config(sized_config(kind, backbone.get_config(), size))
    old_grid = np.floor_divide(own_size, backbone.patch_size)
    new_grid = np.floor_divide(size, backbone.patch_size)
    antialias = getattr(backbone, "antialias_in_interpolation", False)
    for old, new in zip(backbone.weights, copy.weights, strict=True):
        values = old.numpy()
        if is_position_table(old):
            values = _interpolated(values, old_grid, new_grid, antialias).reshape(new.shape)
        new.assign(values)
    return copy


def _interpolated(table: Array, old_grid: Array, new_grid: Array, antialias: bool) -> Array:
    """The table has a row for each class token, then one for each patch."""
    width = table.shape[-1]
    class_rows, patch_rows = np.split(table.reshape(-1, width), [-old_grid.prod()])
    patches = patch_rows.reshape(*old_grid, width)
    if antialias:  # here PyTorch and TensorFlow agree
        patches = np.asarray(keras.ops.image.resize(patches, new_grid.tolist(), "bicubic", antialias=True))
    else:
        down = _bicubic_weights(old_grid[0], new_grid[0])
        across = _bicubic_weights(old_grid[1], new_grid[1])
        patches = np.einsum("ay,bx,yxw->abw", down, across, patches, optimize=True)
    return np.concatenate([class_rows, patches.reshape(-1, width)])


def _bicubic_weights(old: int, new: int) -> Array:
    """A (new, old) matrix that resizes one axis."""
    centres = (np.arange(new)[:, None] + 0.5) * old / new - 0.5
    neighbours = np.floor(centres).astype(int) + np.arange(-1, 3)
    distance = np.abs(centres - neighbours)
    near = (PYTORCH_CUBIC + 2) * distance**3 - (PYTORCH_CUBIC + 3) * distance**2 + 1
    far = PYTORCH_CUBIC * (distance**3 - 5 * distance**2 + 8 * distance - 4)
    weights = np.zeros((new, old))
    places = (np.arange(new)[:, None], neighbours.clip(0, old - 1))
    np.add.at(weights, places, np.where(distance <= 1, near, far))
    return weights
