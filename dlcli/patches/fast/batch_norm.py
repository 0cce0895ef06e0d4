"""BatchNormalization as a few fused operations, in place of twenty passes. It replaces the layer's `call`."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

import keras
import tensorflow as tf

from dlcli.patches.methods import patch_method

_MIN_FUSED_EPSILON = 1.001e-5  # TensorFlow raises a smaller one to this

Total = Callable[[Any], Any]  # a tensor's sum over all the shards of a batch


def uses_batch_statistics(layer: Any) -> bool:
    return isinstance(layer, keras.layers.BatchNormalization) and layer.trainable


def is_plain_batch_norm(layer: Any) -> bool:
    if type(layer) is not keras.layers.BatchNormalization:
        return False
    return not layer.renorm and layer.epsilon >= _MIN_FUSED_EPSILON


def fast_batch_norm(layer: Any, total: Total | None = None) -> AbstractContextManager[None]:
    """With a `total`, the layer sees one shard, and normalises it by the statistics of the whole batch."""
    return patch_method(layer, "call", partial(_call, layer, total))


def _call(layer: Any, total: Total | None, original: Any, inputs: Any, training: bool = False, mask: Any = None) -> Any:
    if not training or not layer.trainable:
        return original(inputs, training=training, mask=mask)
    axis = layer.axis % inputs.ndim
    can_fuse = mask is None and inputs.ndim > 2 and axis == inputs.ndim - 1
    if not can_fuse and total is None:
        return original(inputs, training=training, mask=mask)
    channels = inputs.shape[axis]
    gamma = tf.cast(layer.gamma, tf.float32) if layer.scale else tf.ones(channels)
    beta = tf.cast(layer.beta, tf.float32) if layer.center else tf.zeros(channels)
    if can_fuse:
        outputs, mean, variance = _fused(inputs, gamma, beta, layer.epsilon, total)
    else:
        assert total
        outputs, mean, variance = _on_any_axis(inputs, mask, axis, gamma, beta, layer.epsilon, total)
    for average, value in ((layer.moving_mean, mean), (layer.moving_variance, variance)):
        average.assign(average * layer.momentum + value * (1 - layer.momentum))
    return tf.cast(outputs, layer.compute_dtype)


def _fused(inputs: Any, gamma: Any, beta: Any, epsilon: float, total: Total | None) -> tuple[Any, Any, Any]:
    """The outputs, the mean and the variance, where the channels are last."""
    images = inputs if inputs.ndim == 4 else tf.reshape(inputs, (tf.shape(inputs)[0], -1, 1, inputs.shape[-1]))
    if images.dtype == tf.float16:
        images = tf.cast(images, tf.float32)
    outputs, mean, variance = tf.compat.v1.nn.fused_batch_norm(images, gamma, beta, epsilon=epsilon)
    count = tf.cast(tf.size(images) // inputs.shape[-1], tf.float32)
    variance *= (count - 1) / count  # biased, as Keras's is
    if total:
        whole_count, mean, variance = _pooled(count, tf.stop_gradient(mean), tf.stop_gradient(variance), total)
        outputs = _normalise_shard(images, gamma, beta, mean, variance, whole_count, epsilon, total)
    return tf.ensure_shape(tf.reshape(outputs, tf.shape(inputs)), inputs.shape), mean, variance


def _pooled(count: Any, mean: Any, variance: Any, total: Total) -> tuple[Any, Any, Any]:
    """The whole batch's count, mean and variance from each shard's. In float64, the squares lose no precision."""
    mean = tf.cast(mean, tf.float64)
    own = tf.stack([tf.ones_like(mean), mean, tf.cast(variance, tf.float64) + mean * mean])
    counts, sums, squares = tf.unstack(total(own * tf.cast(count, tf.float64)))
    whole_mean = sums / counts
    whole_variance = tf.maximum(squares / counts - whole_mean * whole_mean, 0)
    return tf.cast(counts, tf.float32), tf.cast(whole_mean, tf.float32), tf.cast(whole_variance, tf.float32)


def _normalise_shard(
    images: Any, gamma: Any, beta: Any, mean: Any, variance: Any, count: Any, epsilon: float, total: Total
) -> Any:
    """By the whole batch's statistics. The gradient includes what the images do to every shard through those."""

    def normalise(images: Any, scale: Any, offset: Any) -> Any:
        return tf.compat.v1.nn.fused_batch_norm(images, scale, offset, mean, variance, epsilon, is_training=False)[0]

    @tf.custom_gradient
    def function(images: Any, gamma: Any, beta: Any) -> Any:
        def gradient(outputs_gradient: Any) -> Any:
            direct, gamma_gradient, beta_gradient, *_ = tf.raw_ops.FusedBatchNormGradV3(
                y_backprop=outputs_gradient,
                x=images,
                scale=gamma,
                reserve_space_1=mean,
                reserve_space_2=variance,
                reserve_space_3=variance,  # unused
                epsilon=epsilon,
                is_training=False,
            )
            factor = -gamma * tf.math.rsqrt(variance + epsilon) / count
            through_variance, through_mean = tf.unstack(total(tf.stack([gamma_gradient, beta_gradient])) * factor)
            return direct + normalise(images, through_variance, through_mean), gamma_gradient, beta_gradient

        return normalise(images, gamma, beta), gradient

    return function(images, gamma, beta)


def _on_any_axis(
    inputs: Any, mask: Any, axis: int, gamma: Any, beta: Any, epsilon: float, total: Total
) -> tuple[Any, Any, Any]:
    """The outputs, the mean and the variance of a shard, in plain operations. Masked steps do not count."""
    inputs = tf.cast(inputs, tf.float32)
    others = [each for each in range(inputs.ndim) if each != axis]
    weights = tf.ones_like(inputs) if mask is None else tf.ones_like(inputs) * tf.cast(mask, tf.float32)[..., None]

    def mean_of(values: Any) -> Any:
        sums = [tf.reduce_sum(each, others, keepdims=True) for each in (tf.where(weights > 0, values, 0), weights)]
        return tf.math.divide_no_nan(*tf.unstack(total(tf.stack(sums))))

    mean = mean_of(inputs)
    variance = mean_of(tf.square(inputs - mean))
    shape = tf.shape(mean)
    outputs = (inputs - mean) * tf.math.rsqrt(variance + epsilon) * tf.reshape(gamma, shape) + tf.reshape(beta, shape)
    return outputs, tf.reshape(mean, gamma.shape), tf.reshape(variance, gamma.shape)
