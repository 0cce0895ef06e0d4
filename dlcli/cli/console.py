"""Results on stdout; messages and progress on stderr: rich on a terminal, plain lines elsewhere."""

import errno
import logging
import re
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from dlcli.events import Advance, Watcher, listening, watcher

PLAIN_PROGRESS_SECONDS = 20
BAR_DELAY_SECONDS = 0.3


def printable(text: str) -> str:
    """Users' text must not drive the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)


def _say(text: str, style: str = "", prefix: str = "") -> None:
    if not sys.stderr.isatty():
        print(prefix + printable(text), file=sys.stderr, flush=True)
        return
    from rich.text import Text

    _Display.console().print(Text.assemble((prefix, f"bold {style}"), printable(text)), soft_wrap=True)


def complain(message: str, stopped: bool = False) -> None:
    for line in message.splitlines()[:50]:
        _say(line, "red", "" if stopped else "error: ")
    if (more := len(message.splitlines()) - 50) > 0:
        _say(f"... and {more:,} more")


class _Display(logging.Handler, Watcher):
    _console: Any = None

    @classmethod
    def console(cls) -> Any:
        from rich.console import Console

        cls._console = cls._console or Console(stderr=True, highlight=False)
        return cls._console

    def emit(self, record: logging.LogRecord) -> None:
        _say(record.getMessage(), "yellow", "warning: " * (record.levelno >= logging.WARNING))

    @contextmanager
    def task(self, label: str, total: float | None, done: float) -> Iterator[Advance]:
        """Quick work shows nothing."""
        started, first = time.monotonic(), done
        bar, due = None, started + (BAR_DELAY_SECONDS if sys.stderr.isatty() else PLAIN_PROGRESS_SECONDS)

        def advance(amount: float) -> None:
            nonlocal bar, due, done
            done += amount
            if (now := time.monotonic()) < due:
                return
            if sys.stderr.isatty():
                bar = bar or self._bar(label, total, done)
                bar.update(bar.task_ids[0], completed=done)
                bar.refresh()
                due = now + 0.1
                return
            left = (
                f"{done / total:.0%}, about {(now - started) * (total - done) / max(done - first, 1):.0f} s left"
                if total
                else f"{done:,.0f} so far"
            )
            _say(f"{label}: {left}")
            due = now + PLAIN_PROGRESS_SECONDS

        try:
            yield advance
        finally:
            if bar:
                bar.stop()

    def _bar(self, label: str, total: float | None, done: float) -> Any:
        from rich import progress as parts

        ending = (
            (parts.TaskProgressColumn(), parts.TimeRemainingColumn(), parts.TextColumn("left"))
            if total
            else (parts.TextColumn("{task.completed:,.0f}"),)
        )
        bar = parts.Progress(
            parts.TextColumn("{task.description}", markup=False),
            parts.BarColumn(),
            *ending,
            console=self.console(),
            transient=True,
            auto_refresh=False,
            redirect_stdout=False,
        )
        bar.add_task(printable(label), total=total, completed=int(done))
        bar.start()
        return bar


@contextmanager
def showing() -> Iterator[None]:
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
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        line = "  ".join(
            cell + gap if index < left else gap + cell for index, (cell, gap) in enumerate(zip(row, gaps, strict=True))
        ).rstrip()
        print(f"\x1b[1m{line}\x1b[0m" if not number and has_bold else line)
    print()


def show_results(metrics: dict[str, Any], findings: Sequence[str] = (), labels: dict[str, Any] | None = None) -> None:
    from dlcli.evaluation.text import results

    for rows in results(metrics, labels).values():
        show_table(rows)
    for finding in findings:
        show(f"• {finding}")
