"""The public functions. The commands are thin shells over these, and heavy imports wait until they are needed."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dlcli import machine
from dlcli.api.run import Location
from dlcli.api.run import Run as Run
from dlcli.errors import InputError, require_extra
from dlcli.rundir.directory import RUNS, RunDir, occupied, slug
from dlcli.rundir.folds import SETUP_FILE, FoldsDir
from dlcli.rundir.lookup import RunName, all_runs, find_resumable, find_run

if TYPE_CHECKING:
    from dlcli.config.load import Overrides, Source
    from dlcli.config.schema import Config

NEW_RUN = RUNS / "NEW-RUN"  # stands for the folder that a job will claim


def _config(source: "Source", overrides: "Overrides", needs_data: bool = True) -> "Config":
    """The first phase of checks, which needs no TensorFlow."""
    from dlcli.config.layers import leaves
    from dlcli.config.load import load_config

    machine.limit_thread_pools()
    config = load_config(source, overrides)
    leaves(config)
    if needs_data or config.model is None:
        config.require_data()
    return config


def _output_folder(config: "Config", wanted: Location | None, subfolder: str = "") -> Path | None:
    """The folder that was asked for, once it is clear that a job there, or under runs/, harms nothing."""
    from dlcli.api.outputs import check_training_outputs

    path = Path(wanted).expanduser() if wanted else None
    check_training_outputs(config, path or NEW_RUN, subfolder)
    return path


def _free(folder: Location | None) -> None:
    path = Path(folder).expanduser() if folder else None
    if path and (path / SETUP_FILE).exists() and (path / "fold-1").exists() and not FoldsDir(path).is_finished():
        raise InputError(
            f"{path} holds a cross-validation. To finish it, run: dlcli resume {machine.shell_word(str(path))}"
        )
    if path and path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise occupied(path)


def load(run: RunName = None, trust_code: bool = False) -> Run:
    """Open a run directory, the latest finished run of a name or a config file, or the latest of all."""
    opened = Run(find_run(run), trust_code)
    opened.predictor  # noqa: B018  (a damaged or untrusted run fails here)
    return opened


def train(config: "Source", overrides: "Overrides" = None, run_dir: Location | None = None) -> Run:
    """Train a config file or mapping. On a cluster, workers other than the chief get None."""
    checked = _config(config, overrides)
    _free(run_dir)
    folder = _output_folder(checked, run_dir)
    from dlcli.pipeline import job

    return (run := job.train(checked, folder)) and Run(run, True)  # type: ignore[return-value]


def resume(run: RunName = None, epochs: int | None = None, trust_code: bool = False) -> Run | dict[str, Any]:
    """Continue or extend a run, and return the `Run`. A cross-validation returns what `cross_validate` does."""
    directory = find_resumable(run)
    machine.limit_thread_pools()
    if isinstance(directory, FoldsDir):
        if epochs is not None:
            raise InputError(f"{directory} is a cross-validation, which --epochs cannot extend. Leave --epochs out.")
        from dlcli.tuning import folds

        return folds.resume(directory, trust_code)
    from dlcli.pipeline import job

    return job.resume(directory, epochs, trust_code) and Run(directory, True)  # type: ignore[return-value]


def check(config: "Source", overrides: "Overrides" = None) -> dict[str, Any]:
    """All that `train` checks before its first step. Returns the resolved config, and the findings about the data."""
    from dlcli.api.outputs import check_callback_outputs

    checked = _config(config, overrides)
    check_callback_outputs(checked, NEW_RUN)
    from dlcli.pipeline import inspection

    return inspection.check(checked)


def summary(config: "Source", overrides: "Overrides" = None) -> dict[str, Any]:
    checked = _config(config, overrides, needs_data=False)
    from dlcli.pipeline import inspection

    return inspection.summarise(checked)


def init(
    data: Location,
    target: str | Sequence[str] | None = None,
    output: Location | None = None,
    overrides: "Overrides" = None,
) -> Path:
    """Write a complete, commented config that fits the data."""
    from dlcli.rundir.files import write_text

    stem = slug(re.sub(r"(\.\w{1,7})?(\.gz)?$", "", re.split(r"[/\\:]", str(data).rstrip("/\\"))[-1]))
    path = Path(output or f"{stem}.yaml").expanduser()
    if path.exists():
        raise InputError(f"{path} already exists, and init never overwrites. Choose another name with -o.")
    config = _config({"name": slug(path.stem), "data": {"path": str(data), "target": target}}, overrides)
    from dlcli.api.outputs import Protected
    from dlcli.pipeline.starter import starter_config

    Protected.of_config(config).allow(path)
    write_text(path, starter_config(config, path))
    return path


def compare(
    runs: Sequence[RunName] = (), sort: str | None = None, plot: Location | None = None
) -> list[dict[str, Any]]:
    from dlcli.evaluation import compare as side_by_side

    found = [find_run(run, finished=False) for run in runs] or all_runs() or [find_run(None)]
    if plot:
        from dlcli.api.outputs import Protected

        plot = Protected.of_runs(found).allow(plot)
    entries = side_by_side.compare(found, sort)
    if plot:
        side_by_side.write_overlay([RunDir(Path(entry["run"])) for entry in entries], sort, Path(plot))
    return entries


def cross_validate(
    config: "Source", overrides: "Overrides" = None, folds: int = 5, run_dir: Location | None = None
) -> dict[str, Any]:
    checked = _config(config, overrides)
    _free(run_dir)
    folder = _output_folder(checked, run_dir, "fold-1")
    from dlcli.tuning.folds import cross_validate

    return cross_validate(checked, folds, folder)


def tune(config: "Source", overrides: "Overrides" = None, run_dir: Location | None = None) -> dict[str, Any]:
    """Search `tune.space`. Run again, or in several processes, it continues the same study."""
    checked = _config(config, overrides)
    require_extra("tune", "tune", "optuna")
    folder = _output_folder(checked, run_dir, "trials/0")
    from dlcli.tuning.search import tune

    return tune(checked, folder)
