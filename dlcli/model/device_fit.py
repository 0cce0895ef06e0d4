"""Adjusts a built model's layers to the device that they run on. Weights and saved models stay the same."""

from collections.abc import Iterable
from typing import Any

import keras

from dlcli.model.guards import is_from_keras
from dlcli.patches.cudnn import allow_any_mask, uses_cudnn
from dlcli.patches.keras_layers import make_portable, sublayers

# Their operation, ImageProjectiveTransformV3, has no GPU kernel for bfloat16.
_WARPS = (
    keras.layers.RandomRotation,
    keras.layers.RandomShear,
    keras.layers.RandomTranslation,
    keras.layers.RandomZoom,
)


def fit_to_device(layers: Iterable[Any], kind: str) -> None:
    """`kind` is cpu or gpu. Where no GPU is visible, nothing changes."""
    for layer in layers:
        if kind == "gpu":
            _fit_to_gpu(layer)
        elif uses_cudnn(layer):
            make_portable([layer])


def _fit_to_gpu(layer: Any) -> None:
    if uses_cudnn(layer):
        allow_any_mask(layer)
    if layer.compute_dtype == "bfloat16" and _warps_images(layer):
        for part in sublayers(layer):
            part.dtype_policy = "float32"


def _warps_images(layer: Any) -> bool:
    """By itself, or as RandAugment does, which blends what the layers inside it give."""
    if isinstance(layer, _WARPS):
        return True
    only_augments = is_from_keras(type(layer)) and not layer.weights
    return only_augments and any(isinstance(part, _WARPS) for part in sublayers(layer))
