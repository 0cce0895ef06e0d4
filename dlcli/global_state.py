"""Keras's global settings and the global random generators, which belong to the program that calls dlcli."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from dlcli import backend
from dlcli.patches.random_state import keras_globals_preserved, set_global_seed_generator, tensorflow_random_preserved
from dlcli.randomness import python_random_preserved

backend.load()
import keras  # noqa: E402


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
        undo.enter_context(keras_globals_preserved())
        undo.enter_context(tensorflow_random_preserved())
        use_keras_defaults()
        set_global_seed_generator(seed_generator)
        yield
