"""Remembers which runs with custom code were trained here, in a place that a run cannot bring with it."""

import hashlib
import os
from pathlib import Path
from typing import Any

import platformdirs

from dlcli.rundir.directory import JobDir
from dlcli.rundir.files import write_text


def _marker(run: JobDir[Any], config: bytes) -> Path:
    """The file whose existence says that this config, with this code, is trusted."""
    digest = hashlib.sha256(config)
    for file in sorted(path for path in run.code.rglob("*") if path.is_file()):
        name = file.relative_to(run.code).as_posix()
        digest.update(repr((name, file.read_bytes())).encode())
    state_folder = Path(os.environ.get("DLCLI_STATE") or platformdirs.user_state_path("dlcli"))
    return state_folder / "trusted" / digest.hexdigest()


def remember(run: JobDir[Any], config: str) -> None:
    """`config` is the text that the run's config is about to get."""
    write_text(_marker(run, config.encode()), "")


def is_trusted(run: JobDir[Any]) -> bool:
    return _marker(run, run.config.read_bytes()).exists()
