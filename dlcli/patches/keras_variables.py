"""What Keras keeps private about variables."""

from collections.abc import Iterable
from typing import Any

from dlcli import backend

backend.load()
import tensorflow as tf  # noqa: E402


def move_variables(variables: Iterable[Any], device: str) -> None:
    """Before any optimizer or traced function has seen them."""
    with tf.device(device):
        for variable in variables:
            old = variable._value
            variable._value = tf.Variable(old, old.trainable, name=variable.name, aggregation=old.aggregation)
