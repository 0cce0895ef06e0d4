"""Keras's global settings and the global random generators, which belong to the program that calls dlcli."""

import copy
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from dlcli import backend
from dlcli.randomness import python_random_preserved

backend.load()
import keras  # noqa: E402
from keras.src.backend.common.global_state import get_global_attribute, set_global_attribute  # noqa: E402
from tensorflow.python.eager.context import context as eager_context  # noqa: E402

_SEED_GENERATOR = "global_seed_generator"
_KERAS_GLOBALS = (_SEED_GENERATOR, "global_random_seed", "dtype_policy")


def use_keras_defaults() -> None:
    """So that neither ~/.keras/keras.json nor the calling program changes what a config means."""
    keras.config.set_floatx("float32")
    keras.config.set_epsilon(1e-7)
    keras.config.set_image_data_format("channels_last")


@contextmanager
def isolated(seed_generator: Any = None) -> Iterator[None]:
    """Run under Keras's default settings, then put back the caller's settings and the state of every generator.

    Unseeded `keras.random` calls draw from `seed_generator`, or from a new one.
    """
    with ExitStack() as undo:
        undo.enter_context(python_random_preserved())
        undo.callback(np.random.set_state, np.random.get_state(legacy=False))
        undo.callback(keras.config.set_floatx, keras.config.floatx())
        undo.callback(keras.config.set_epsilon, keras.config.epsilon())
        undo.callback(keras.config.set_image_data_format, keras.config.image_data_format())
        for name in _KERAS_GLOBALS:
            undo.callback(set_global_attribute, name, get_global_attribute(name))
        # TensorFlow can set its seed, but has no public way to read or restore how far it has drawn.
        tensorflow = eager_context()
        undo.callback(setattr, tensorflow, "_seed", tensorflow._seed)
        undo.callback(setattr, tensorflow, "_rng", copy.copy(getattr(tensorflow, "_rng", None)))
        use_keras_defaults()
        set_global_attribute(_SEED_GENERATOR, seed_generator)
        yield
