"""From what the user calls a run to its directory."""

import os
from contextlib import suppress
from pathlib import Path

from dlcli.errors import InputError, suggest
from dlcli.events import log
from dlcli.rundir.directory import RUNS, RunDir

RunName = str | os.PathLike[str] | None


def is_config_file(name: RunName) -> bool:
    return name is not None and Path(name).suffix.lower() in (".yaml", ".yml") and not Path(name).is_dir()


def all_runs() -> list[RunDir]:
    """The readable runs under runs/, oldest first. A search counts as its best run."""
    found = []
    for file in [*RUNS.glob("*/run.json"), *RUNS.glob("*/best/run.json")]:
        with suppress(InputError):
            run = RunDir(file.parent)
            found.append((str(run.record()["created"]), run))
    return [run for _, run in sorted(found, key=lambda pair: pair[0])]


def find_run(name: RunName, finished: bool = True) -> RunDir:
    """A run directory, or the latest run: of all, of a name, or of a config file's name."""
    if name is not None:
        for path in (Path(name), Path(name) / "best", RUNS / name):
            if (path / "run.json").exists():
                return RunDir(path)
    wanted = None if name is None else str(name)
    if name is not None and is_config_file(name):
        from dlcli.config.load import load_config

        if (Path(name).parent / "run.json").exists() and Path(name).name == "config.yaml":
            return RunDir(Path(name).parent)
        wanted = load_config(name).name
    runs = [(run, run.record()) for run in all_runs()]
    named = [(run, record) for run, record in runs if wanted in (None, record["name"])]
    usable = [run for run, record in named if not finished or record["status"] == "finished"]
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
    raise InputError(f"There is no run called '{wanted}'. {suggest(wanted, {record['name'] for _, record in runs})}")
