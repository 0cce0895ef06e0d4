"""Adam for large embedding tables: the same update as Keras's, in one pass over the table in place of four.

A step touches few rows, and the moments of the others only decay. So each row keeps its moments as of its last touch,
and two factors that say how far they have decayed since.
"""

import math
from typing import Any

import keras
import tensorflow as tf

LARGE = 500_000  # elements
_UNSUPPORTED_OPTIONS = (
    "amsgrad",
    "clipnorm",
    "global_clipnorm",
    "clipvalue",
    "use_ema",
    "gradient_accumulation_steps",
    "loss_scale_factor",
)


def large_tables(optimizer: Any, embeddings: list[Any]) -> list[Any]:
    """The embedding tables that `TableAdam` can update in this optimizer's place, and that are worth it."""
    if type(optimizer) not in (keras.optimizers.Adam, keras.optimizers.AdamW):
        return []
    if any(getattr(optimizer, name) for name in _UNSUPPORTED_OPTIONS):
        return []
    tables = []
    for layer in {id(layer): layer for layer in embeddings}.values():
        if not layer.trainable or layer.lora_enabled:
            continue
        table = layer.trainable_weights[0]
        if math.prod(table.shape) >= LARGE and table.regularizer is None and table.constraint is None:
            tables.append(table)
    return tables


class TableAdam:
    """Updates one embedding table, with the settings and the step count of a Keras Adam or AdamW."""

    def __init__(self, optimizer: Any, table: Any) -> None:
        self.optimizer = optimizer
        self.table = table
        # Two of each: for the mean of the gradients, and for the mean of their squares.
        self.moments = [keras.Variable("zeros", table.shape, trainable=False) for _ in range(2)]
        self.decays = [keras.Variable("ones", (table.shape[0], 1), trainable=False) for _ in range(2)]

    @property
    def variables(self) -> list[Any]:
        return [*self.moments, *self.decays]

    def apply(self, gradient: Any) -> None:
        """Call it before the optimizer's own `apply`, which counts the step."""
        if gradient is None:
            return
        if not isinstance(gradient, tf.IndexedSlices):
            gradient = tf.IndexedSlices(gradient, tf.range(self.table.shape[0]))
        rows = gradient.indices
        count = tf.size(rows)
        sums, sums_of_squares = self._sum_repeated_rows(gradient, count)
        momentum = _update_moment(self.moments[0], self.decays[0], self.optimizer.beta_1, rows, count, sums)
        velocity = _update_moment(self.moments[1], self.decays[1], self.optimizer.beta_2, rows, count, sums_of_squares)
        self._update_table(momentum, velocity)

    def _sum_repeated_rows(self, gradient: Any, count: Any) -> list[Any]:
        """A row may come twice, and gets its total in both places. Like Keras, square before adding up."""
        rows = gradient.indices
        unseen = tf.fill(self.table.shape[:1], count)
        first_place_by_row = tf.tensor_scatter_nd_min(unseen, rows[:, None], tf.range(count))
        first_places = tf.gather(first_place_by_row, rows)
        return [
            tf.gather(tf.math.unsorted_segment_sum(values, first_places, count), first_places)
            for values in (gradient.values, gradient.values**2)
        ]

    def _update_table(self, momentum: Any, velocity: Any) -> None:
        optimizer = self.optimizer
        rate = tf.cast(optimizer.learning_rate, tf.float32)
        step = tf.cast(optimizer.iterations + 1, tf.float32)
        corrected_rate = rate * tf.sqrt(1 - optimizer.beta_2**step) / (1 - optimizer.beta_1**step)
        table = self.table
        if optimizer.weight_decay:
            table = table - table * optimizer.weight_decay * rate
        self.table.assign(table - momentum * corrected_rate / (tf.sqrt(velocity) + optimizer.epsilon))


def _update_moment(moment: Any, decay: Any, beta: float, rows: Any, count: Any, values: Any) -> Any:
    """Bring the touched rows up to date, and return every row's moment as it now stands."""
    new_decay = decay * beta
    stored = moment.value
    indices = rows[:, None]
    touched = tf.gather(stored, rows) * tf.gather(new_decay, rows) + (1 - beta) * values
    stored.scatter_nd_update(indices, touched)
    decay.assign(tf.tensor_scatter_nd_update(new_decay, rows[:, None], tf.ones((count, 1))))
    return moment * decay
