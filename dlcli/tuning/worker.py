"""A search's worker process. It reads its orders from stdin, and writes a JSON message a line to stdout."""

import gc
import json
import logging
import os
import pickle
import sys
import threading
import time
import warnings
from pathlib import Path
from typing import IO

import psutil

from dlcli import backend
from dlcli.config.schema import Config
from dlcli.errors import DlcliError, Stopped
from dlcli.events import log
from dlcli.tuning.messages import Message, ResultMessage, RetiredMessage

MAX_GROWTH_BYTES = 500_000_000  # since the end of the worker's first trial
POLL_SECONDS = 0.5


def work(config: Config, folder: Path) -> RetiredMessage | ResultMessage:
    """Run trials until the search is over, or this process has grown too much. Returns its last message."""
    from optuna.trial import TrialState

    from dlcli.tuning.conclusion import conclude
    from dlcli.tuning.study import Study
    from dlcli.tuning.trials import Trials

    study = Study(config, folder)
    trials = Trials(study)
    trials.require_unchanged()
    memory_limit = None
    while True:
        with study.next_trial() as trial:
            if trial:
                trials.run(trial)
        if trial:
            gc.collect()
            used = psutil.Process().memory_info().rss
            if memory_limit is None:
                memory_limit = used + MAX_GROWTH_BYTES
            if used > memory_limit:
                return {"retired": True}
            continue
        with study.lock:
            if not study.trials(TrialState.RUNNING, TrialState.WAITING):
                return {"result": conclude(study)}
        time.sleep(POLL_SECONDS)  # another process has the last trials


def _end_with_parent() -> None:
    """The parent's end closes stdin."""
    pipe = os.dup(0)
    with Path(os.devnull).open("rb") as nothing:
        os.dup2(nothing.fileno(), 0)  # on Windows, a library that is loaded while stdin is being read waits for ever

    def wait_and_exit() -> None:
        os.read(pipe, 1)
        os._exit(1)

    threading.Thread(target=wait_and_exit, daemon=True).start()


class _Channel(logging.Handler):
    """Sends messages to the parent process, log records among them."""

    def __init__(self, pipe: IO[str]) -> None:
        super().__init__()
        self.pipe = pipe

    def send(self, message: Message) -> None:
        self.pipe.write(json.dumps(message) + "\n")
        self.pipe.flush()

    def emit(self, record: logging.LogRecord) -> None:
        self.send({"level": record.levelno, "message": record.getMessage()})


def main() -> None:
    config, folder = pickle.load(sys.stdin.buffer)
    channel = _Channel(os.fdopen(os.dup(1), "w"))
    os.dup2(2, 1)  # what the user's code prints must not enter the channel
    _end_with_parent()
    warnings.simplefilter("ignore")
    log.addHandler(channel)
    backend.skip_unused_imports()
    try:
        channel.send(work(config, folder))
    except (KeyboardInterrupt, Stopped):  # on Windows, Ctrl-C reaches this process too; the parent reports it
        os._exit(1)
    except DlcliError as error:
        channel.send({"error": str(error), "status": error.status})
    except Exception as error:
        channel.send({"error": f"The search failed: {error!r}", "status": 1})
    os._exit(0)


if __name__ == "__main__":
    main()
