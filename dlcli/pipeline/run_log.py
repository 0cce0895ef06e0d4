"""A run's train.log, and the record of how its job ended."""

import datetime
import logging
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from signal import SIGINT
from typing import Self

from dlcli import backend
from dlcli.errors import DlcliError, Stopped
from dlcli.events import listening
from dlcli.machine import shell_word
from dlcli.rundir.directory import RunDir
from dlcli.training.devices import LostWorker


class RunLog(logging.Handler):
    """Holds the job's messages until it has a run directory, and then writes them to its log."""

    def __init__(self) -> None:
        super().__init__()
        self.lines: list[str] = []
        self.path: Path | None = None
        self.stack = ExitStack()

    def __enter__(self) -> Self:
        self.stack.enter_context(listening(self))
        self.stack.enter_context(warnings.catch_warnings())
        warnings.showwarning = lambda message, *_, **__: self.lines.append(f"Python warning: {message}")
        return self

    def __exit__(self, *_: object) -> None:
        self.stack.close()

    def emit(self, record: logging.LogRecord) -> None:
        self.note(record.getMessage())

    def note(self, message: str) -> None:
        self.lines.append(f"{datetime.datetime.now():%H:%M:%S} {message}")
        if not self.path:
            return
        # A full disk is reported by the next write that matters.
        with suppress(OSError), self.path.open("a", encoding="utf-8") as file:
            file.writelines(f"{line}\n" for line in (*backend.captured(), *self.lines))
        self.lines.clear()

    @contextmanager
    def writing_to(self, run: RunDir) -> Iterator[None]:
        """Log into the run, and record how the job ends."""
        self.path = run.log
        try:
            yield
        except BaseException as error:
            self.note(str(error) or type(error).__name__)
            is_interrupted = isinstance(error, Stopped | KeyboardInterrupt | LostWorker)
            with suppress(DlcliError):
                if run.record_file.exists() and not run.is_finished():
                    run.update(status="interrupted" if is_interrupted else "failed", error=str(error))
            if isinstance(error, Stopped | KeyboardInterrupt):
                raise stopped_with_advice(error, run) from None
            could_not_write = isinstance(error.__cause__, OSError) and run.checkpoint.exists()
            if isinstance(error, LostWorker) or could_not_write:
                raise type(error)(f"{error} {_resume_advice(run)}") from error
            raise
        finally:
            self.path = None


def stopped_with_advice(stop: Stopped | KeyboardInterrupt, folder: object) -> Stopped:
    signal = stop.status - 128 if isinstance(stop, Stopped) else SIGINT
    return Stopped(f"Stopped. {_resume_advice(folder)}", signal)


def _resume_advice(folder: object) -> str:
    return f"Continue with: dlcli resume {shell_word(str(folder))}"
