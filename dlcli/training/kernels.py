"""Chooses the layers that train through a faster form on a CPU. It only stands in while the step is traced."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from dlcli.patches.fast_layers import (
    fast_batch_normalization,
    fast_dropout,
    is_plain_batch_normalization,
    is_plain_dropout,
)
from dlcli.patches.fast_lstm import fast_lstm, is_plain_lstm


@contextmanager
def fast_kernels(layers: Iterable[Any], xla: bool) -> Iterator[None]:
    """Keras's Dropout is only slow under XLA, and its BatchNormalization only without."""
    with ExitStack() as stack:
        for layer in layers:
            if xla and is_plain_dropout(layer):
                stack.enter_context(fast_dropout(layer))
            elif not xla and is_plain_batch_normalization(layer):
                stack.enter_context(fast_batch_normalization(layer))
            elif is_plain_lstm(layer):
                stack.enter_context(fast_lstm(layer))
        yield
