"""The errors that users see, each with its exit status."""

import difflib
import importlib.util
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

SKIP_ADVICE = "To leave out the files that cannot be read, set data.read.damaged: skip (new data: --read damaged=skip)."
SIGNAL_STATUS = 128  # shells add the number of the signal that ended a process to this


class DlcliError(Exception):
    """An error whose message is complete without a traceback."""

    status = 1


class JobError(DlcliError):
    """The input was fine, but the job failed."""


class InputError(DlcliError):
    """One or more mistakes in what the user gave."""

    status = 2

    def __init__(self, *problems: str) -> None:
        self.problems = tuple(dict.fromkeys(problems))
        super().__init__("\n".join(self.problems))


class Stopped(BaseException):
    """A signal stopped the job. Like KeyboardInterrupt, it passes through every `except Exception`."""

    def __init__(self, message: str, signal: int) -> None:
        super().__init__(message)
        self.status = SIGNAL_STATUS + signal


class Problems:
    """Collects mistakes, so that one phase of checks reports them all at once."""

    def __init__(self) -> None:
        self.messages: list[str] = []

    def add(self, error: InputError) -> None:
        self.messages.extend(error.problems)

    @contextmanager
    def collect(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.add(error)

    def raise_any(self) -> None:
        if self.messages:
            raise InputError(*self.messages)


def listing(items: Iterable[object], limit: int = 12) -> str:
    words = [str(item) for item in items]
    more = f" and {len(words) - limit:,} more" if len(words) > limit else ""
    return ", ".join(words[:limit]) + more


def suggest(word: object, choices: Iterable[str]) -> str:
    """The likely fix for a word that is none of the choices."""
    typed = str(word).casefold()
    by_folded = {choice.casefold(): choice for choice in choices}
    if not by_folded:
        return ""
    close = difflib.get_close_matches(typed, by_folded)
    if not close:
        return f"Choose from: {listing(by_folded.values())}."
    same_letters = [choice for choice in close if sorted(choice) == sorted(typed)]
    best = (same_letters or close)[0]
    return f"Did you mean '{by_folded[best]}'?"


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    if not all(importlib.util.find_spec(module) for module in modules):
        raise InputError(f"{purpose} needs the '{extra}' extra. In the dlcli folder, run: pip install '.[{extra}]'")
