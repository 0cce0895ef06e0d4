"""Chooses the layers that run through a faster form on a CPU. It only stands in while a step is traced."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any

from dlcli.patches.fast.batch_norm import fast_batch_norm, is_plain_batch_norm
from dlcli.patches.fast.dropout import fast_dropout, is_plain_dropout
from dlcli.patches.fast.recurrent import fast_recurrent, is_plain_recurrent
from dlcli.patches.keras_layers import sublayers
from dlcli.rundir.record import Plan
from dlcli.training import lockstep


@contextmanager
def fast_kernels(layers: Iterable[Any], plan: Plan) -> Iterator[None]:
    """For these layers, and those inside them."""
    unique = {id(part): part for layer in layers for part in sublayers(layer)}
    with ExitStack() as stack:
        for layer in unique.values():
            if patch := _patch_for(layer, plan):
                stack.enter_context(patch)
        yield


def _patch_for(layer: Any, plan: Plan) -> AbstractContextManager[None] | None:
    """Keras's Dropout is only slow under XLA, and its BatchNormalization only without."""
    is_xla = plan.compile == "xla"
    if is_xla and is_plain_dropout(layer):
        return fast_dropout(layer)
    if not is_xla and is_plain_batch_norm(layer):
        return fast_batch_norm(layer, lockstep.total if len(plan.shards) > 1 else None)
    if is_plain_recurrent(layer):
        return fast_recurrent(layer, plan.compiles_recurrence)
    return None
