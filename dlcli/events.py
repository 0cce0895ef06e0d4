"""How work tells whoever is watching what it does. Only the command line prints."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

log = logging.getLogger("dlcli")
log.setLevel(logging.INFO)
log.propagate = False
log.addHandler(logging.NullHandler())

Advance = Callable[[float], None]


class Watcher:
    """Shows progress. The default shows nothing."""

    @contextmanager
    def task(self, label: str, total: float | None, done: float) -> Iterator[Advance]:
        yield lambda amount: None


watcher: ContextVar[Watcher] = ContextVar("watcher", default=Watcher())  # noqa: B039


@contextmanager
def progress(label: str, total: float | None, done: float = 0) -> Iterator[Advance]:
    with watcher.get().task(label, total, done) as advance:
        yield advance


@contextmanager
def listening(handler: logging.Handler) -> Iterator[None]:
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)
        handler.close()


def is_heard() -> bool:
    """Whether a warning would reach anyone, for those that take work to find."""
    has_handler = any(not isinstance(handler, logging.NullHandler) for handler in log.handlers)
    return log.isEnabledFor(logging.WARNING) and (has_handler or log.propagate)


@contextmanager
def silenced(when: bool = True) -> Iterator[None]:
    """Drop messages, for work whose findings the user has already seen."""
    level = log.level
    log.setLevel(logging.ERROR if when else level)
    try:
        yield
    finally:
        log.setLevel(level)
