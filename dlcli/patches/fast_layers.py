"""Faster forms of Dropout and BatchNormalization for training on a CPU, which replace the layer's `call`."""

from contextlib import AbstractContextManager
from functools import partial
from typing import Any

from dlcli import backend
from dlcli.patches.methods import patch_method

backend.load()
import keras  # noqa: E402
import tensorflow as tf  # noqa: E402

_MURMUR_1 = 0x85EBCA6B  # the multipliers of MurmurHash3's mixer
_MURMUR_2 = 0xC2B2AE35
_RANDOM_BITS = 24  # the top ones of each hash, which are compared with the rate
_MIN_FUSED_EPSILON = 1.001e-5  # TensorFlow raises a smaller one to this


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


def is_plain_batch_normalization(layer: Any) -> bool:
    if type(layer) is not keras.layers.BatchNormalization:
        return False
    return layer.trainable and layer.scale and layer.center and not layer.renorm


def fast_batch_normalization(layer: Any) -> AbstractContextManager[None]:
    """One fused operation in place of twenty passes over the images."""
    return patch_method(layer, "call", partial(_batch_normalization, layer))


def _batch_normalization(layer: Any, original: Any, inputs: Any, training: bool = False, mask: Any = None) -> Any:
    if not training or mask is not None or not _can_fuse(layer, inputs):
        return original(inputs, training=training, mask=mask)
    outputs, mean, variance = tf.compat.v1.nn.fused_batch_norm(
        inputs, layer.gamma.value, layer.beta.value, epsilon=layer.epsilon
    )
    count = tf.cast(tf.size(inputs) // inputs.shape[-1], tf.float32)
    biased_variance = variance * (count - 1) / count  # as Keras's is
    _update_average(layer.moving_mean, mean, layer.momentum)
    _update_average(layer.moving_variance, biased_variance, layer.momentum)
    return outputs


def _can_fuse(layer: Any, inputs: Any) -> bool:
    is_channels_last_image = inputs.ndim == 4 and layer.axis in (-1, 3)
    return is_channels_last_image and inputs.dtype != tf.float16 and layer.epsilon >= _MIN_FUSED_EPSILON


def _update_average(average: Any, value: Any, momentum: float) -> None:
    average.assign(average * momentum + value * (1 - momentum))
