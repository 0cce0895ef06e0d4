"""Applies gradients through the Keras optimizer, with all the small weights updated as one vector."""

import math
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from dlcli.data.table import Array
from dlcli.model.optimizer import inner
from dlcli.training.tables import TableAdam

SMALL = 50_000  # elements; for larger weights, copying would cost more than it saves
# These treat each element alone, so it makes no difference which variable it is in.
_ELEMENTWISE = ("SGD", "Adam", "AdamW", "RMSprop", "Adagrad", "Adadelta", "Adamax", "Nadam", "Lion")


class Updater:
    """Updates the weights as the optimizer would in `fit`."""

    def __init__(self, optimizer: Any, weights: list[Any], tables: list[Any], may_bundle: bool = True) -> None:
        """`tables` are the weights whose gradients are a few rows."""
        self.optimizer, self.weights, core = optimizer, weights, inner(optimizer)
        elementwise = type(core) in [getattr(keras.optimizers, name) for name in _ELEMENTWISE] and not core.clipnorm
        # Embeddings stay apart: Keras treats their sparse gradients differently from dense ones.
        small = [
            weight
            for weight in weights
            if math.prod(weight.shape) <= SMALL
            and weight.constraint is None
            and weight.dtype == "float32"
            and weight.name != "embeddings"
        ]
        self.bundled = small if may_bundle and elementwise and len(small) > 1 else []
        self.sizes = [math.prod(weight.shape) for weight in self.bundled]
        self.tables = [TableAdam(optimizer, table) for table in tables if len(tables) < len(weights)]
        taken = set(map(id, (*self.bundled, *(table.table for table in self.tables))))
        self.apart = [weight for weight in weights if id(weight) not in taken]
        self.bundle = [keras.Variable("zeros", (sum(self.sizes),), name="bundle")] if self.bundled else []
        optimizer.build([*self.bundle, *self.apart])

    @property
    def variables(self) -> list[Any]:
        return [
            *self.optimizer.variables,
            *(variable for table in self.tables for variable in (*table.moments, *table.decays)),
        ]

    def apply(self, gradients: list[Any]) -> None:
        if all(gradient is None for gradient in gradients):
            raise ValueError("no weight gets a gradient, so nothing could be learnt.")
        of = dict(zip(map(id, self.weights), gradients, strict=True))
        for table in self.tables:
            table.apply(of[id(table.table)])
        if not self.bundled:
            self.optimizer.apply([of[id(weight)] for weight in self.apart], self.apart)
            return
        (bundle,) = self.bundle
        before = _joined(self.bundled)  # the model's weights stay the truth, since callbacks and checkpoints set them
        bundle.assign(before)
        joined = _joined(
            [tf.zeros(weight.shape) if of[id(weight)] is None else of[id(weight)] for weight in self.bundled]
        )
        self.optimizer.apply([joined, *(of[id(weight)] for weight in self.apart)], [bundle, *self.apart])
        has_no_gradient = [of[id(weight)] is None for weight in self.bundled]
        if any(has_no_gradient):
            self._undo(np.repeat(has_no_gradient, self.sizes), before)
        self._hand_back()

    def _undo(self, elements: Array, before: Any) -> None:
        """Keras leaves a weight with no gradient alone. In the bundle, its zeros have let it decay."""
        core = inner(self.optimizer)
        averages = core._model_variables_moving_average[:1] if core.use_ema else []
        for variable in (*self.bundle, *averages):
            variable.assign(tf.where(elements, before, variable))

    def use_averages(self) -> None:
        """With use_ema, put the moving averages in the model."""
        if inner(self.optimizer).use_ema:
            self.optimizer.finalize_variable_values([*self.bundle, *self.apart])
            self._hand_back()

    def _hand_back(self) -> None:
        for bundle in self.bundle:
            for weight, part in zip(self.bundled, tf.split(bundle, self.sizes), strict=True):
                weight.assign(tf.reshape(part, weight.shape))


def _joined(tensors: list[Any]) -> Any:
    return tf.concat([tf.reshape(tf.convert_to_tensor(tensor), [-1]) for tensor in tensors], 0)
