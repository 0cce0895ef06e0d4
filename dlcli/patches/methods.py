"""Replaces a method of one Keras layer for a while."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any


@contextmanager
def patch_method(layer: Any, method: str, replacement: Callable[..., Any]) -> Iterator[None]:
    """`replacement` gets the original method, then its arguments."""
    attributes = vars(layer)  # not setattr: Keras would track the value, and a built layer is locked
    earlier_patch = attributes.get(method)
    attributes[method] = partial(replacement, getattr(layer, method))
    try:
        yield
    finally:
        if earlier_patch:
            attributes[method] = earlier_patch
        else:
            del attributes[method]
