"""From what the user calls a run to its directory."""

import os
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from dlcli.errors import InputError, suggest
from dlcli.events import log
from dlcli.rundir import drafts
from dlcli.rundir.directory import RUNS, RunDir
from dlcli.rundir.folds import FoldsDir

Folder = TypeVar("Folder", bound=RunDir | FoldsDir)
RunName = str | os.PathLike[str] | None


def is_config_file(name: RunName) -> bool:
    return name is not None and Path(name).suffix.lower() in (".yaml", ".yml") and not Path(name).is_dir()


def all_runs() -> list[RunDir]:
    """The readable runs under runs/, oldest first. A search counts as its best run."""
    readable = []
    for file in [*RUNS.glob("*/run.json"), *RUNS.glob("*/best/run.json")]:
        with suppress(InputError):
            run = RunDir(file.parent)
            readable.append((run.record().created, run))
    return [run for _, run in sorted(readable, key=lambda pair: pair[0])]


def find_run(name: RunName, finished: bool = True) -> RunDir:
    """A run directory, or the latest run: of all, of a name, or of a config file's name."""
    if run := _run_at(name):
        return run
    if name is not None and _folds_at(Path(name).expanduser()):
        raise InputError(f"{name} is a cross-validation. Name one of its runs, such as {Path(name) / 'fold-1'}.")
    return _latest(all_runs(), name, finished)


def find_resumable(name: RunName) -> RunDir | FoldsDir:
    """As `find_run`, but a cross-validation counts too, and the latest is the one last started or extended."""
    if run := _run_at(name):
        whole = _folds_at(Path(run.label).parent)
        is_fold = run.path.name.startswith("fold-")
        if whole and is_fold and not whole.is_finished():
            return whole
        return run
    if name is not None:
        folds = _folds_at(Path(name).expanduser()) or _folds_at(RUNS / name)
        if folds:
            return folds
    candidates: list[RunDir | FoldsDir] = [*all_runs(), *filter(None, map(_folds_at, RUNS.glob("*")))]
    return _latest(sorted(candidates, key=_last_started), name, finished=False)


def _folds_at(path: Path) -> FoldsDir | None:
    folds = FoldsDir(path)
    with suppress(InputError):
        folds.record()
        return folds
    return None


def _last_started(run: RunDir | FoldsDir) -> str:
    if isinstance(run, RunDir) and drafts.is_extending(run):
        return drafts.draft_of(run).record().updated or ""
    return run.record().created


def _run_at(name: RunName) -> RunDir | None:
    """The run that a path leads to."""
    if name is None:
        return None
    given = Path(name).expanduser()
    folders = [given, given / "best", RUNS / name]
    if given.name == "config.yaml":
        folders.append(given.parent)
    return next((RunDir(folder) for folder in folders if (folder / "run.json").exists()), None)


def _latest(candidates: list[Folder], name: RunName, finished: bool) -> Folder:
    wanted = None if name is None else str(name)
    if name is not None and is_config_file(name):
        from dlcli.config.load import load_config

        wanted = load_config(name).name
    runs = [(run, run.record()) for run in candidates]
    named = [(run, record) for run, record in runs if wanted in (None, record.name)]
    usable = [run for run, record in named if not finished or record.status == "finished"]
    if usable:
        log.info(f"Using the run {usable[-1]}")
        return usable[-1]
    if named:
        raise InputError(f"No run has finished yet. Name the directory of the latest, {named[-1][0]}, or resume it.")
    if wanted is None:
        raise InputError(
            f"There is no run under {RUNS}/. Train one with `dlcli train CONFIG`, or name a run directory."
        )
    if Path(wanted).is_dir():
        raise InputError(f"{wanted} is not a run directory, or a damaged one: it has no run.json.")
    raise InputError(f"There is no run called '{wanted}'. {suggest(wanted, {record.name for _, record in runs})}")
