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
from typing import Any

import psutil

from dlcli import backend
from dlcli.errors import DlcliError, Stopped
from dlcli.events import log

MAX_GROWTH_BYTES = 500_000_000


def work(config: Any, folder: Any) -> dict[str, Any]:
    from optuna.trial import TrialState

    from dlcli.tuning.conclusion import conclude
    from dlcli.tuning.study import Study
    from dlcli.tuning.trials import Trials

    study, limit = Study(config, folder), 0
    trials = Trials(study)
    trials.require_unchanged()
    while True:
        with study.next_trial() as trial:
            if trial:
                trials.run(trial)
        if trial:
            gc.collect()
            used = psutil.Process().memory_info().rss
            if used > (limit := limit or used + MAX_GROWTH_BYTES):
                return {"retired": True}
            continue
        with study.lock:
            if not study.trials(TrialState.RUNNING, TrialState.WAITING):
                return {"result": conclude(study)}
        time.sleep(0.5)  # another process has the last trials


def _end_with_parent() -> None:
    """The parent's end closes stdin."""
    pipe = os.dup(0)
    with Path(os.devnull).open("rb") as nothing:
        os.dup2(nothing.fileno(), 0)  # on Windows, a library that is loaded while stdin is being read waits for ever
    threading.Thread(target=lambda: (os.read(pipe, 1), os._exit(1)), daemon=True).start()


def main() -> None:
    config, folder = pickle.load(sys.stdin.buffer)
    channel = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # what the user's code prints must not enter the channel

    def send(message: dict[str, Any]) -> None:
        channel.write(json.dumps(message) + "\n")
        channel.flush()

    class Relay(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            send({"level": record.levelno, "message": record.getMessage()})

    _end_with_parent()
    warnings.simplefilter("ignore")
    log.addHandler(Relay())
    backend.skip_unused_imports()
    try:
        send(work(config, folder))
    except (KeyboardInterrupt, Stopped):  # on Windows, Ctrl-C reaches this process too; the parent reports it
        os._exit(1)
    except DlcliError as error:
        send({"error": str(error), "status": error.status})
    except Exception as error:
        send({"error": f"The search failed: {error!r}", "status": 1})
    os._exit(0)


if __name__ == "__main__":
    main()
