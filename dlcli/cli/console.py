"""Results on stdout; messages and progress on stderr: rich on a terminal, plain lines elsewhere."""

import errno
import logging
import re
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any

from dlcli.events import Advance, Watcher, listening, watcher
from dlcli.rundir.scores import RunScores

if TYPE_CHECKING:
    from dlcli.evaluation.text import Labels

PLAIN_PROGRESS_SECONDS = 20
BAR_DELAY_SECONDS = 0.3  # quicker work shows nothing
BAR_REFRESH_SECONDS = 0.1
MAX_ERROR_LINES = 50
_BOLD = "\x1b[1m"
_RESET = "\x1b[0m"


def printable(text: str) -> str:
    """Users' text must not drive the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)


@cache
def _rich_console() -> Any:
    from rich.console import Console

    return Console(stderr=True, highlight=False)


def _show_message(text: str, style: str = "", prefix: str = "") -> None:
    if not sys.stderr.isatty():
        print(prefix + printable(text), file=sys.stderr, flush=True)
        return
    from rich.text import Text

    _rich_console().print(Text.assemble((prefix, f"bold {style}"), printable(text)), soft_wrap=True)


def show_error(message: str, prefix: str = "error: ") -> None:
    lines = message.splitlines()
    for line in lines[:MAX_ERROR_LINES]:
        _show_message(line, "red", prefix)
    if len(lines) > MAX_ERROR_LINES:
        _show_message(f"... and {len(lines) - MAX_ERROR_LINES:,} more")


class _Display(logging.Handler, Watcher):
    """Shows dlcli's log and the progress of its tasks on stderr."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        _show_message(record.getMessage(), "yellow", prefix)

    @contextmanager
    def task(self, label: str, total: float | None, done: float) -> Iterator[Advance]:
        progress = _Progress(label, total, done)
        try:
            yield progress.advance
        finally:
            progress.close()


class _Progress:
    """One task's progress: a bar on a terminal, and elsewhere a line now and then."""

    def __init__(self, label: str, total: float | None, done: float) -> None:
        self.label = label
        self.total = total
        self.done = done
        self._done_at_start = done
        self._started = time.monotonic()
        delay = BAR_DELAY_SECONDS if sys.stderr.isatty() else PLAIN_PROGRESS_SECONDS
        self._next_update = self._started + delay
        self._bar: Any = None

    def advance(self, amount: float) -> None:
        self.done += amount
        now = time.monotonic()
        if now < self._next_update:
            return
        if sys.stderr.isatty():
            self._update_bar()
            self._next_update = now + BAR_REFRESH_SECONDS
        else:
            _show_message(f"{self.label}: {self._describe(now - self._started)}")
            self._next_update = now + PLAIN_PROGRESS_SECONDS

    def close(self) -> None:
        if self._bar is not None:
            self._bar.stop()

    def _describe(self, elapsed: float) -> str:
        if not self.total:
            return f"{self.done:,.0f} so far"
        seconds_left = elapsed * (self.total - self.done) / max(self.done - self._done_at_start, 1)
        return f"{self.done / self.total:.0%}, about {seconds_left:.0f} s left"

    def _update_bar(self) -> None:
        if self._bar is None:
            self._bar = self._start_bar()
        self._bar.update(self._bar.task_ids[0], completed=self.done)
        self._bar.refresh()

    def _start_bar(self) -> Any:
        from rich import progress

        columns = [progress.TextColumn("{task.description}", markup=False), progress.BarColumn()]
        if self.total:
            columns += [progress.TaskProgressColumn(), progress.TimeRemainingColumn(), progress.TextColumn("left")]
        else:
            columns.append(progress.TextColumn("{task.completed:,.0f}"))
        bar = progress.Progress(
            *columns, console=_rich_console(), transient=True, auto_refresh=False, redirect_stdout=False
        )
        bar.add_task(printable(self.label), total=self.total, completed=int(self.done))
        bar.start()
        return bar


@contextmanager
def display_events() -> Iterator[None]:
    display = _Display()
    token = watcher.set(display)
    try:
        with listening(display):
            yield
    finally:
        watcher.reset(token)


@contextmanager
def until_reader_leaves() -> Iterator[None]:
    """A reader of stdout, such as head, may close it once it has what it wants."""
    try:
        yield
    except OSError as error:
        is_closed_on_windows = sys.platform == "win32" and error.errno == errno.EINVAL and not error.filename
        if not isinstance(error, BrokenPipeError) and not is_closed_on_windows:
            raise


def show(text: str = "") -> None:
    print(printable(text))


def show_json(value: Any) -> None:
    from dlcli.rundir.files import to_json

    print(to_json(value))


def show_table(rows: Sequence[Sequence[str]], left: int = 1) -> None:
    """The first `left` columns hold words, and the rest figures. Nothing is cut off to fit."""
    from rich.cells import cell_len

    cells = [[" ".join(printable(cell).split()) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    has_bold = sys.stdout.isatty() and sys.platform != "win32"  # its older consoles print the codes
    for number, row in enumerate(cells):
        padded = []
        for column, (cell, width) in enumerate(zip(row, widths, strict=True)):
            padding = " " * (width - cell_len(cell))
            padded.append(cell + padding if column < left else padding + cell)
        line = "  ".join(padded).rstrip()
        if number == 0 and has_bold:
            line = _BOLD + line + _RESET
        print(line)
    print()


def show_results(metrics: RunScores, findings: Sequence[str] = (), labels: "Labels | None" = None) -> None:
    from dlcli.evaluation.text import results

    for rows in results(metrics, labels).values():
        show_table(rows)
    for finding in findings:
        show(f"• {finding}")
