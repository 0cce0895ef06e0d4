"""The random state of Keras and TensorFlow, which both can seed, and neither has a public way to read or restore."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from dlcli import backend

backend.load()
from keras.src.backend.common.global_state import get_global_attribute, set_global_attribute  # noqa: E402
from tensorflow.python.eager.context import context as eager_context  # noqa: E402

SEED_STRIDE = 7919  # between one device's seed and the next: a prime, far from the small seeds that users pick
_SEED_GENERATOR = "global_seed_generator"
_KERAS_GLOBALS = (_SEED_GENERATOR, "global_random_seed", "dtype_policy")


@contextmanager
def keras_globals_preserved() -> Iterator[None]:
    """Puts back Keras's global seed, seed generator and dtype policy, also where they were unset."""
    saved = {name: get_global_attribute(name) for name in _KERAS_GLOBALS}
    try:
        yield
    finally:
        for name, value in saved.items():
            set_global_attribute(name, value)


@contextmanager
def tensorflow_random_preserved() -> Iterator[None]:
    """Puts back TensorFlow's global seed, and how far it has drawn from it."""
    context = eager_context()
    seed = context._seed
    generator = copy.copy(getattr(context, "_rng", None))
    try:
        yield
    finally:
        context._seed = seed
        context._rng = generator


def set_global_seed_generator(seed_generator: Any) -> None:
    """Unseeded `keras.random` calls draw from it. With None, Keras makes a new one."""
    set_global_attribute(_SEED_GENERATOR, seed_generator)


def seed_states(model: Any) -> list[Any]:
    """The variables from which a model's random layers draw. Each holds a seed and a count."""
    return [variable for variable in model.variables if is_seed_state(variable)]


def is_seed_state(variable: Any) -> bool:
    return bool(variable.name == "seed_generator_state")
