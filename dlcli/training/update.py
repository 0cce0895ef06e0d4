"""Applies gradients through the Keras optimizer, with all the small weights updated as one vector."""

import math
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from dlcli.model.optimizer import unwrap_optimizer
from dlcli.patches.keras_optimizers import moving_averages
from dlcli.training.tables import TableAdam

SMALL = 50_000  # elements; for larger weights, copying would cost more than it saves
# These treat each element alone, so it makes no difference which variable it is in.
_ELEMENTWISE = (
    keras.optimizers.SGD,
    keras.optimizers.Adam,
    keras.optimizers.AdamW,
    keras.optimizers.RMSprop,
    keras.optimizers.Adagrad,
    keras.optimizers.Adadelta,
    keras.optimizers.Adamax,
    keras.optimizers.Nadam,
    keras.optimizers.Lion,
)


class Updater:
    """Updates one optimizer's weights as it would in `fit`.

    With no tables and `may_bundle=False`, that is Keras's own `optimizer.apply`, and nothing else.
    """

    def __init__(self, optimizer: Any, weights: list[Any], tables: list[Any], may_bundle: bool = True) -> None:
        """`tables` are weights whose gradients are a few rows. Any that are not among `weights` are left alone."""
        self.optimizer = optimizer
        self.weights = weights
        self.bundled = _weights_to_bundle(optimizer, weights) if may_bundle else []
        own = {id(weight) for weight in weights}
        tables = [table for table in tables if id(table) in own]
        if len(tables) == len(weights):  # the optimizer counts the steps, and needs a weight of its own for that
            tables = []
        self.tables = [TableAdam(optimizer, table) for table in tables]
        taken = {id(weight) for weight in [*self.bundled, *tables]}
        self._separate = [weight for weight in weights if id(weight) not in taken]
        self._bundle = _Bundle(self.bundled) if self.bundled else None
        optimizer.build(self._optimized)

    @property
    def _optimized(self) -> list[Any]:
        """The variables that the Keras optimizer updates."""
        return [self._bundle.variable, *self._separate] if self._bundle else self._separate

    @property
    def variables(self) -> list[Any]:
        """The state that a checkpoint holds, in its order."""
        variables = list(self.optimizer.variables)
        for table in self.tables:
            variables += table.variables
        return variables

    @property
    def loss_scale(self) -> list[Any]:
        """The variable by which the optimizer scales a loss, if it has one."""
        return [self.optimizer.dynamic_scale] if isinstance(self.optimizer, keras.optimizers.LossScaleOptimizer) else []

    def apply(self, gradients: list[Any]) -> None:
        """One gradient, or None, for each of the weights."""
        if all(gradient is None for gradient in gradients):
            raise ValueError("no weight gets a gradient, so nothing could be learnt.")
        if getattr(unwrap_optimizer(self.optimizer), "centered", False):
            # Keras squares an embedding's repeated rows one by one, so RMSprop's variance could turn negative.
            gradients = [None if each is None else tf.convert_to_tensor(each) for each in gradients]
        gradient_of = dict(zip(map(id, self.weights), gradients, strict=True))
        for table in self.tables:
            table.apply(gradient_of[id(table.table)])
        separate_gradients = [gradient_of[id(weight)] for weight in self._separate]
        if self._bundle:
            bundled_gradients = [gradient_of[id(weight)] for weight in self.bundled]
            self._apply_with_bundle(self._bundle, bundled_gradients, separate_gradients)
        else:
            self.optimizer.apply(separate_gradients, self._separate)

    def _apply_with_bundle(self, bundle: "_Bundle", gradients: list[Any], separate_gradients: list[Any]) -> None:
        before = bundle.copy_from_weights()
        self.optimizer.apply([bundle.join_gradients(gradients), *separate_gradients], self._optimized)
        if any(gradient is None for gradient in gradients):
            # Keras leaves a weight with no gradient alone. In the bundle, its zeros have let it decay.
            is_unused = bundle.elements_without(gradients)
            bundle_average = moving_averages(unwrap_optimizer(self.optimizer))[:1]
            for variable in [bundle.variable, *bundle_average]:
                variable.assign(tf.where(is_unused, before, variable))
        bundle.copy_to_weights()

    def use_averages(self) -> None:
        """With use_ema, put the moving averages in the model."""
        if not unwrap_optimizer(self.optimizer).use_ema:
            return
        self.optimizer.finalize_variable_values(self._optimized)
        if self._bundle:
            self._bundle.copy_to_weights()


class _Bundle:
    """Several weights as one vector. The model's weights stay the truth, since callbacks and checkpoints set them."""

    def __init__(self, weights: list[Any]) -> None:
        self.weights = weights
        self.sizes = [math.prod(weight.shape) for weight in weights]
        self.variable = keras.Variable("zeros", (sum(self.sizes),), name="bundle")

    def copy_from_weights(self) -> Any:
        values = _join(self.weights)
        self.variable.assign(values)
        return values

    def copy_to_weights(self) -> None:
        for weight, part in zip(self.weights, tf.split(self.variable, self.sizes), strict=True):
            weight.assign(tf.reshape(part, weight.shape))

    def join_gradients(self, gradients: list[Any]) -> Any:
        filled = [
            tf.zeros(weight.shape) if gradient is None else gradient
            for weight, gradient in zip(self.weights, gradients, strict=True)
        ]
        return _join(filled)

    def elements_without(self, gradients: list[Any]) -> NDArray[np.bool_]:
        """For each element of the vector, whether its weight's gradient is None."""
        return np.repeat([gradient is None for gradient in gradients], self.sizes)


def _weights_to_bundle(optimizer: Any, weights: list[Any]) -> list[Any]:
    optimizer = unwrap_optimizer(optimizer)
    if type(optimizer) not in _ELEMENTWISE or optimizer.clipnorm:
        return []
    small = [weight for weight in weights if _can_bundle(weight)]
    return small if len(small) > 1 else []


def _can_bundle(weight: Any) -> bool:
    if weight.name == "embeddings":  # Keras treats their sparse gradients differently from dense ones
        return False
    return math.prod(weight.shape) <= SMALL and weight.constraint is None and weight.dtype == "float32"


def _join(tensors: list[Any]) -> Any:
    return tf.concat([tf.reshape(tf.convert_to_tensor(tensor), [-1]) for tensor in tensors], 0)
