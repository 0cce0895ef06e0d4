"""Replaces a method of one layer for a while."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any


@contextmanager
def patch_method(layer: Any, method: str, replacement: Callable[..., Any]) -> Iterator[None]:
    """`replacement` gets the original method, then its arguments."""
    own = vars(layer).get(method)
    vars(layer)[method] = partial(replacement, getattr(layer, method))
    try:
        yield
    finally:
        del vars(layer)[method]
        vars(layer).update({method: own} if own else {})
