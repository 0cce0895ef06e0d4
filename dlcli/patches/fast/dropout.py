"""Dropout under XLA. It replaces the layer's `call`."""

from contextlib import AbstractContextManager
from functools import partial
from typing import Any

import keras
import tensorflow as tf

from dlcli.patches.methods import patch_method

_MURMUR_1 = 0x85EBCA6B  # the multipliers of MurmurHash3's mixer
_MURMUR_2 = 0xC2B2AE35
_RANDOM_BITS = 24  # the top ones of each hash, which are compared with the rate


def is_plain_dropout(layer: Any) -> bool:
    return type(layer) is keras.layers.Dropout and layer.noise_shape is None and 0 < layer.rate < 1


def fast_dropout(layer: Any) -> AbstractContextManager[None]:
    """XLA does not vectorise Philox on a CPU, so this draws one key a step, and a hash spreads that over the units."""
    return patch_method(layer, "call", partial(_dropout, layer))


def _dropout(layer: Any, original: Any, inputs: Any, training: bool = False) -> Any:
    if not training:
        return original(inputs, training=training)
    key = tf.cast(keras.random.randint((2,), 0, 2**31 - 1, seed=layer.seed_generator), tf.uint32)
    bits = tf.cast(tf.range(tf.size(inputs)), tf.uint32) + key[0]
    bits = _mix(bits, 16, _MURMUR_1, salt=key[1])
    bits = _mix(bits, 13, _MURMUR_2)
    bits = _mix(bits, 16, _MURMUR_1)
    draws = tf.cast(tf.bitwise.right_shift(bits, 32 - _RANDOM_BITS), tf.int32)
    is_kept = tf.reshape(draws >= round(layer.rate * 2**_RANDOM_BITS), tf.shape(inputs))
    return tf.where(is_kept, inputs / (1 - layer.rate), tf.zeros((), inputs.dtype))


def _mix(bits: Any, shift: int, multiplier: int, salt: Any = 0) -> Any:
    return (bits ^ tf.bitwise.right_shift(bits, shift)) * tf.constant(multiplier, tf.uint32) + salt
