"""Python's global random generator, which belongs to the program that calls dlcli."""

import random
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def python_random_preserved() -> Iterator[None]:
    """Even an import can draw from it: Keras and scikit-learn import rich, which does."""
    state = random.getstate()
    try:
        yield
    finally:
        random.setstate(state)
