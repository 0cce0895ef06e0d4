"""Adam for large embedding tables: the same update as Keras's, in one pass over the table in place of four.

A step touches few rows, and the moments of the others only decay. So each row keeps its moments as of its last touch,
and two factors that say how far they have decayed since.
"""

import math
from typing import Any

import keras
import tensorflow as tf

LARGE = 500_000  # elements
_UNSUPPORTED = (
    "amsgrad",
    "clipnorm",
    "global_clipnorm",
    "clipvalue",
    "use_ema",
    "gradient_accumulation_steps",
    "loss_scale_factor",
)


def large_tables(optimizer: Any, layers: list[Any]) -> list[Any]:
    if type(optimizer) not in (keras.optimizers.Adam, keras.optimizers.AdamW) or any(
        getattr(optimizer, name) for name in _UNSUPPORTED
    ):
        return []
    tables = [
        layer.trainable_weights[0]
        for layer in layers
        if type(layer) is keras.layers.Embedding and layer.trainable and not layer.lora_enabled
    ]
    return [
        table
        for table in tables
        if math.prod(table.shape) >= LARGE and table.regularizer is None and table.constraint is None
    ]


class TableAdam:
    def __init__(self, optimizer: Any, table: Any) -> None:
        self.optimizer, self.table = optimizer, table
        self.moments = [keras.Variable("zeros", table.shape, trainable=False) for _ in range(2)]
        self.decays = [keras.Variable("ones", (table.shape[0], 1), trainable=False) for _ in range(2)]

    def apply(self, gradient: Any) -> None:
        """Call it before the optimizer's own `apply`, which counts the step."""
        if gradient is None:
            return
        if not isinstance(gradient, tf.IndexedSlices):
            gradient = tf.IndexedSlices(gradient, tf.range(self.table.shape[0]))
        optimizer, rows, count = self.optimizer, gradient.indices, tf.size(gradient.indices)
        first = tf.gather(
            tf.tensor_scatter_nd_min(tf.fill(self.table.shape[:1], count), rows[:, None], tf.range(count)), rows
        )
        # A row may come twice. Like Keras, square each of its gradients before adding them up.
        sums = [
            tf.gather(tf.math.unsorted_segment_sum(values, first, count), first)
            for values in (gradient.values, gradient.values**2)
        ]
        current = []
        for moment, decay, beta, value in zip(
            self.moments, self.decays, (optimizer.beta_1, optimizer.beta_2), sums, strict=True
        ):
            faded = decay * beta
            moment.value.scatter_nd_update(
                rows[:, None], tf.gather(moment.value, rows) * tf.gather(faded, rows) + (1 - beta) * value
            )
            decay.assign(tf.tensor_scatter_nd_update(faded, rows[:, None], tf.ones((count, 1))))
            current.append(moment * decay)
        rate, step = tf.cast(optimizer.learning_rate, tf.float32), tf.cast(optimizer.iterations + 1, tf.float32)
        alpha = rate * tf.sqrt(1 - optimizer.beta_2**step) / (1 - optimizer.beta_1**step)
        decayed = self.table - self.table * optimizer.weight_decay * rate if optimizer.weight_decay else self.table
        self.table.assign(decayed - current[0] * alpha / (tf.sqrt(current[1]) + optimizer.epsilon))
