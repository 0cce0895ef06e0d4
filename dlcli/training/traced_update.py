"""An optimizer's update as a function of its own, which XLA can compile inside a step that it does not."""

from typing import Any

import tensorflow as tf

from dlcli.training.update import Updater


class TracedUpdate:
    """A dense gradient may be given as a tuple of the terms that add up to it."""

    def __init__(self, updater: Updater, uses_xla: bool, most_tokens: int, autograph: bool) -> None:
        """`most_tokens` are those of a batch that is not cut."""
        self._capacities = [size for power in range(31) if (size := most_tokens << power) <= tf.int32.max]
        self._updater = updater
        self._uses_xla = uses_xla
        self._function = tf.function(self._apply, jit_compile=uses_xla, autograph=autograph, reduce_retracing=True)

    def __call__(self, gradients: list[Any]) -> None:
        self._function([self._with_few_shapes(gradient) for gradient in gradients])

    def _apply(self, gradients: list[Any]) -> None:
        self._updater.apply([tf.add_n(each) if isinstance(each, tuple) else each for each in gradients])

    def _with_few_shapes(self, gradient: Any) -> Any:
        """XLA compiles again for each number of an embedding's rows. So rows of zeros fill it to one of a few."""
        if not self._uses_xla or not isinstance(gradient, tf.IndexedSlices):
            return gradient
        rows = tf.size(gradient.indices)
        capacities = tf.constant(self._capacities)
        extra = tf.reduce_min(tf.where(capacities >= rows, capacities, tf.int32.max)) - rows
        values = tf.pad(gradient.values, [[0, extra], *[[0, 0]] * (gradient.values.ndim - 1)])
        indices = tf.pad(gradient.indices, [[0, extra]], constant_values=gradient.indices[-1])
        return tf.IndexedSlices(values, indices, gradient.dense_shape)
