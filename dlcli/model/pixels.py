"""Lets the saved Keras model read an image on either usual scale, and refuse any other.

Keras casts whatever it is given to the input's dtype, so a uint8 input would turn floats from 0 to 1 black.
These are Keras's own operations on a float input, so plain Keras loads them in safe mode.
"""

from typing import Any

import keras
import numpy as np
from keras import ops

# An image with fractions that stays below this is not meant as 0..255: it would be black.
UNIT_SCALE_BELOW = 2.0
# The limits of 0..255, with room for rounding.
LOWEST = -0.01
HIGHEST = 256.0


def to_byte_scale(images: Any) -> Any:
    """Float pixels from 0 to 255. Each image is judged alone, and one of whole numbers is always on that scale."""
    axes = tuple(range(1, images.ndim))
    has_fractions = ops.any(ops.not_equal(images, ops.floor(images)), axis=axes, keepdims=True)
    is_dim = ops.max(images, axis=axes, keepdims=True) < UNIT_SCALE_BELOW
    pixels = ops.where(ops.logical_and(has_fractions, is_dim), images * 255.0, images)
    in_range = ops.all(ops.logical_and(images > LOWEST, pixels < HIGHEST), axis=axes, keepdims=True)
    return pixels / _one_or_error(in_range, images.name)


def _one_or_error(is_valid: Any, name: str) -> Any:
    """Keras has no assertion that can be saved, so this looks up an index that is out of range.

    A CPU raises an error, under this model's name. XLA takes the last value and a GPU gives 0, and neither is a divisor
    that leaves a finite pixel.
    """
    flag = keras.Input(is_valid.shape[1:], dtype="bool", name="is_valid")
    divisors = np.array([1, 0], np.float32)
    index = ops.cast(ops.logical_not(flag), "int32") * len(divisors)  # 0, or one past the end
    divisor = ops.take(divisors, index)
    return keras.Model(flag, divisor, name=f"{name}_needs_pixels_from_0_to_255_or_0_to_1")(is_valid)
