"""The command line: the only code that prints, and the one place where errors become messages."""

import os
import signal
import sys
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Annotated, NoReturn

import typer

import dlcli
from dlcli import backend, machine
from dlcli.cli import configs, results, shipping, training
from dlcli.errors import DlcliError, Stopped
from dlcli.out_of_memory import is_out_of_memory

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
COMMANDS: tuple[Callable[..., None], ...] = (  # in the order of --help
    configs.init,
    configs.check,
    configs.summary,
    training.train,
    training.resume,
    training.tune,
    results.evaluate,
    results.predict,
    results.compare,
    results.explain,
    shipping.export,
    shipping.serve,
    configs.schema,
)
for command in COMMANDS:
    summary = (command.__doc__ or "").splitlines()[0]
    app.command(short_help=summary)(command)  # stated, it is wrapped; left to Click, it is cut off


def _version(asked: bool) -> None:
    if asked:
        print(f"dlcli {dlcli.__version__}")
        raise typer.Exit


@app.callback()
def _dlcli(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
    debug: Annotated[bool, typer.Option("--debug", help="Show tracebacks. It may stand anywhere.")] = False,
) -> None:
    """Train, understand and ship any Keras model from a YAML file.

    Start with `dlcli init DATA --target COLUMN`, then `dlcli train CONFIG`.
    """


def run(arguments: Sequence[str]) -> int:
    """Run one command, and return its exit status."""
    from dlcli.cli.console import display_events, show_error

    debug = "--debug" in arguments
    try:
        with display_events(), warnings.catch_warnings():
            warnings.simplefilter("default" if debug else "ignore")
            app([argument for argument in arguments if argument != "--debug"], "dlcli")
    except SystemExit as end:
        return int(end.code or 0)
    except Stopped as stop:
        show_error(str(stop), prefix="")
        return stop.status
    except Exception as error:
        if debug:
            import traceback

            traceback.print_exc()
        show_error(_describe(error, arguments))
        return error.status if isinstance(error, DlcliError) else 1
    return 0


def _describe(error: Exception, arguments: Sequence[str]) -> str:
    if isinstance(error, DlcliError):
        return str(error)
    if is_out_of_memory(error):  # outside the model's batches, which have advice of their own
        takes_a_config = arguments[0] in ("train", "tune", "check")
        advice = "Lower runtime.memory" if takes_a_config else "Use fewer rows, or a machine with more memory"
        cause = f"Out of memory. {advice}."
    else:
        cause = f"{type(error).__name__}: {error}"
    return f"{cause} (--debug shows where)"


def _stop(number: int, _: object) -> NoReturn:
    raise Stopped("Stopped.", number)


def main() -> NoReturn:
    for number in machine.STOP_SIGNALS:
        signal.signal(number, _stop)
    # Into a pipe or a file, Windows would write its code page, which lacks most letters. JSON is always UTF-8.
    encoding = None if sys.stdout.isatty() else "utf-8"
    sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")  # type: ignore[union-attr]
    machine.limit_thread_pools()
    backend.skip_unused_imports()
    status = run(sys.argv[1:])
    with suppress(OSError):
        sys.stdout.flush()
        sys.stderr.flush()
    os._exit(status)  # unloading TensorFlow takes seconds, and every file is already closed
