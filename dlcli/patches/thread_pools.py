"""CPU devices with small thread pools of their own, beside the one that has every core.

TensorFlow's public settings give a process one pool, which all its CPU devices share and which cannot be changed.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from dlcli import backend

backend.load()
from tensorflow.python.eager.context import context as eager_context  # noqa: E402

_small_devices: list[str] = []


def start_with_small_devices(count: int, threads: int) -> None:
    """Start TensorFlow with so many more CPU devices, of so many threads each. It does nothing later on."""
    context = eager_context()
    has_logical_devices = context.get_logical_device_configuration(context.list_physical_devices("CPU")[0])
    if context._context_handle is not None or has_logical_devices:
        return
    # The first device takes the size that `tf.config.threading` has set. TensorFlow reads each variable only once.
    with (
        _environment("TF_OVERRIDE_GLOBAL_THREADPOOL", "true"),
        _environment("TF_NUM_INTRAOP_THREADS", str(threads)),
        backend.quiet(),
    ):
        context.set_logical_cpu_devices(1 + count)
    _small_devices.extend(device.name for device in context.list_logical_devices("CPU")[1:])


def small_devices() -> list[str]:
    """Their names. There are none where other code has started TensorFlow."""
    return list(_small_devices)


@contextmanager
def _environment(name: str, value: str) -> Iterator[None]:
    before = os.environ.get(name)
    os.environ[name] = value
    try:
        yield
    finally:
        if before is None:
            del os.environ[name]
        else:
            os.environ[name] = before
