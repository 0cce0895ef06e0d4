"""Lets Ctrl-C and SIGTERM wait for the end of a block."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from dlcli.errors import Stopped
from dlcli.machine import STOP_SIGNALS


@contextmanager
def deferred_signals() -> Iterator[list[int]]:
    """Yields the signals received so far. A second Ctrl-C acts at once."""
    received: list[int] = []

    def record(number: int, _: object) -> None:
        if number == signal.SIGINT and number in received:
            raise KeyboardInterrupt
        received.append(number)

    previous = {}
    if threading.current_thread() is threading.main_thread():  # no other may set a handler
        previous = {number: signal.signal(number, record) for number in STOP_SIGNALS}
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)  # None: it was not Python's


@contextmanager
def uninterrupted() -> Iterator[None]:
    """For tracing: TensorFlow would take a signal's exception for a failed conversion, and replace it."""
    with deferred_signals() as received:
        yield
    if received:
        raise Stopped("Stopped", received[0])
