"""Runs a search through worker processes. Compiled models leak, so a worker that has grown is replaced."""

import hashlib
import json
import pickle
import signal
import subprocess
import sys
from pathlib import Path

from dlcli.config.schema import Config
from dlcli.errors import InputError, JobError, Stopped
from dlcli.events import log
from dlcli.rundir.directory import RUNS, occupied, slug
from dlcli.rundir.files import PARTIAL, write_text
from dlcli.tuning.messages import Message
from dlcli.tuning.result import TuneResult
from dlcli.tuning.space import check_space

MAX_CRASHES = 3  # in a row
_STOPPED = "Stopped. Run the same command again to continue the search."


def tune(config: Config, run_dir: Path | None) -> TuneResult:
    check_space(config)
    study_id = _study_id(config)
    folder = run_dir or RUNS / f"tune-{slug(config.name)}-{study_id}"
    _claim(folder, study_id)
    log.info(f"Study: {folder}")
    try:
        return _run_workers(config, folder)
    except KeyboardInterrupt:
        raise Stopped(_STOPPED, signal.SIGINT) from None
    except Stopped as stop:
        raise Stopped(_STOPPED, stop.status - 128) from None  # a status is 128 plus the signal


def _study_id(config: Config) -> str:
    stated = config.root.plain()
    stated["tune"].pop("trials", None)  # a study may be given more trials
    return hashlib.sha256(json.dumps(stated, sort_keys=True).encode()).hexdigest()[:8]


def _run_workers(config: Config, folder: Path) -> TuneResult:
    """One after another, until one has the result."""
    crashes = 0
    while crashes < MAX_CRASHES:
        last_message, status = _run_worker(config, folder)
        if last_message is None:
            crashes += 1
            continue
        if "result" in last_message:
            return last_message["result"]
        if "error" in last_message:
            error_class = InputError if last_message["status"] == InputError.status else JobError
            raise error_class(last_message["error"])
        crashes = 0  # it made progress, so the crashes before it no longer count
        if "retired" not in last_message:
            crashes += 1
    raise JobError(
        f"The search's worker process died {MAX_CRASHES} times in a row (status {status}). Is memory running out?"
    )


def _is_free(folder: Path) -> bool:
    """Absent, or empty but for what another process is writing as it claims the folder too."""
    if not folder.exists():
        return True
    return folder.is_dir() and all(path.name.startswith(PARTIAL) for path in folder.iterdir())


def _claim(folder: Path, study_id: str) -> None:
    marker = folder / "study.id"
    was_free = _is_free(folder)  # asked first, since another process may write the marker at any moment
    if not marker.exists():
        if not was_free:
            raise occupied(folder)
        write_text(marker, study_id)
    if marker.read_text() != study_id:
        raise InputError(
            f"{folder} holds the search of a different config. Only tune.trials may change; choose another --run-dir."
        )


def _run_worker(config: Config, folder: Path) -> tuple[Message | None, int]:
    """One worker's last message, and its exit status. It ends by itself if this process dies and its stdin closes."""
    last = None
    command = [sys.executable, "-P", "-m", "dlcli.tuning.worker"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True) as worker:
        assert worker.stdin and worker.stdout
        try:
            pickle.dump((config, folder), worker.stdin)  # to our own child, and never to disk
            worker.stdin.flush()
            for line in worker.stdout:
                message: Message = json.loads(line)
                if "message" in message:
                    log.log(message["level"], message["message"])
                last = message
        finally:
            worker.kill()
    return last, worker.returncode
