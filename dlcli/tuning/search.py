"""Runs a search through worker processes. Compiled models leak, so a worker that has grown is replaced."""

import hashlib
import json
import pickle
import subprocess
import sys
from pathlib import Path
from typing import Any

from dlcli.config.schema import Config
from dlcli.errors import InputError, JobError, Stopped
from dlcli.events import log
from dlcli.rundir.directory import RUNS, occupied, slug
from dlcli.rundir.files import PARTIAL, write_text
from dlcli.tuning.space import check_space

MAX_CRASHES = 3  # in a row


def tune(config: Config, wanted: Path | None) -> dict[str, Any]:
    check_space(config)
    stated = config.root.plain()
    stated["tune"].pop("trials", None)  # a study may be given more trials
    identity = hashlib.sha256(json.dumps(stated, sort_keys=True).encode()).hexdigest()[:8]
    folder = wanted or RUNS / f"tune-{slug(config.name)}-{identity}"
    _claim(folder, identity)
    log.info(f"Study: {folder}")
    crashes = 0
    try:
        while crashes < MAX_CRASHES:
            last, status = _work(config, folder)
            if "result" in last:
                return last["result"]
            if "error" in last:
                raise InputError(last["error"]) if last["status"] == InputError.status else JobError(last["error"])
            crashes = 0 if "retired" in last else 1 + crashes * (not last)
    except (KeyboardInterrupt, Stopped) as stop:
        raise Stopped(
            "Stopped. Run the same command again to continue the search.", getattr(stop, "status", 130) - 128
        ) from None
    raise JobError(
        f"The search's worker process died {MAX_CRASHES} times in a row (status {status}). Is memory running out?"
    )


def _claim(folder: Path, identity: str) -> None:
    marker = folder / "study.id"
    others = folder.exists() and (
        not folder.is_dir() or any(not path.name.startswith(PARTIAL) for path in folder.iterdir())
    )
    if not marker.exists():
        if others:
            raise occupied(folder)
        write_text(marker, identity)
    if marker.read_text() != identity:
        raise InputError(
            f"{folder} holds the search of a different config. Only tune.trials may change; choose another --run-dir."
        )


def _work(config: Config, folder: Path) -> tuple[dict[str, Any], int]:
    """One worker's last message, and its exit status. It ends by itself if this process dies and its stdin closes."""
    last: dict[str, Any] = {}
    command = [sys.executable, "-P", "-m", "dlcli.tuning.worker"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True) as worker:
        assert worker.stdin and worker.stdout
        try:
            pickle.dump((config, folder), worker.stdin)  # to our own child, and never to disk
            worker.stdin.flush()
            for line in worker.stdout:
                last = json.loads(line)
                if "message" in last:
                    log.log(last["level"], last["message"])
        finally:
            worker.kill()
    return last, worker.returncode
