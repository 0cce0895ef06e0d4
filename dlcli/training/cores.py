"""The devices on which a batch's shards run: one for each core, or on a large machine for each few."""

import math
from contextlib import nullcontext
from typing import Any

import tensorflow as tf

from dlcli.patches import thread_pools
from dlcli.patches.keras_variables import move_variables
from dlcli.rundir.record import Plan

MOST_DEVICES = 16  # each one compiles for itself, and adds a copy of the gradients


def start(threads: int) -> None:
    """In place of a process's first operation."""
    if threads > 1:
        thread_pools.start_with_small_devices(device_count(threads), threads_each(threads))


def device_count(threads: int) -> int:
    return threads // threads_each(threads)


def threads_each(threads: int) -> int:
    return math.ceil(threads / MOST_DEVICES)


def device_names() -> list[str]:
    """Where other code has started TensorFlow there is only its one device, and shards would gain nothing."""
    return thread_pools.small_devices() or ["/CPU:0"]


def update_device(plan: Plan) -> Any:
    """A context for all that a step does outside its shards."""
    return tf.device(device_names()[0]) if plan.updates_on_one_core else nullcontext()


def move_to_update_device(variables: list[Any], plan: Plan) -> Any:
    """Moves the variables to the plan's `update_device`, and gives that context."""
    if plan.updates_on_one_core:
        move_variables(variables, device_names()[0])
    return update_device(plan)
