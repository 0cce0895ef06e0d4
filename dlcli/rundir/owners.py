"""Tells which run, search or cross-validation a path belongs to, so that no output replaces one of their files."""

import fnmatch
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from dlcli.config.code import PATH_ARGUMENTS
from dlcli.config.document import Key
from dlcli.config.load import load_config
from dlcli.config.schema import Config
from dlcli.errors import InputError
from dlcli.rundir.directory import RunDir
from dlcli.rundir.folds import SETUP_FILE

STUDY_NAMES = ("study.id", "study.log", "trials", "trials.csv", "best", "best.yaml", "search.png", ".*lock")
FOLDS_NAMES = ("fold-[0-9]*", "folds.json", "out_of_fold.csv", SETUP_FILE, "config.yaml", "code", ".lock")


def callback_paths(config: Config) -> Iterator[tuple[Key, str]]:
    """Each path that a callback is told to write to, with its key. They start from the run directory."""
    for index, spec in enumerate(config.training.callbacks):
        for name in PATH_ARGUMENTS:
            if name in spec.arguments:
                yield ("training", "callbacks", index, name), str(spec.arguments[name])


def owner_of(path: Path) -> str | None:
    """In words, what the path is a part of, whether or not it exists yet. The user's own files there have no owner."""
    for folder in path.parents:
        inside = path.relative_to(folder)
        if _is_run(folder) and _is_part_of_run(RunDir(folder), inside):
            return f"the run {folder}"
        if (folder / "study.id").is_file() and _starts_with(inside, STUDY_NAMES):
            return f"the search {folder}"
        if _is_run(folder / "fold-1") and _starts_with(inside, FOLDS_NAMES):
            return f"the cross-validation {folder}"
    return None


def _is_run(folder: Path) -> bool:
    """Other programs write a run.json too."""
    run = RunDir(folder)
    return run.record_file.is_file() and (run.encoders.is_file() or run.splits.is_file())


def _is_part_of_run(run: RunDir, inside: Path) -> bool:
    if _starts_with(inside, (*run.own_names(), "tensorboard")):
        return True
    with suppress(InputError):  # a damaged config names no callbacks
        config = load_config(run.config, standalone=True)
        return any(_is_written_by_callback(inside, template) for _, template in callback_paths(config))
    return False


def _is_written_by_callback(inside: Path, template: str) -> bool:
    """A callback's path may be a folder, and may hold fields such as {epoch}."""
    if not Path(template).parts:  # the run directory itself
        return False
    pattern = re.sub(r"\{.*?\}", "*", Path(template).as_posix())
    return inside.is_relative_to(template) or fnmatch.fnmatch(inside.as_posix(), pattern)


def _starts_with(inside: Path, patterns: tuple[str, ...]) -> bool:
    """Letter case is ignored, as the disks of Windows and macOS ignore it."""
    return any(fnmatch.fnmatchcase(inside.parts[0].lower(), pattern) for pattern in patterns)
