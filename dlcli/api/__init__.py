"""The public functions. The commands are thin shells over these, and heavy imports wait until they are needed."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from dlcli import machine
from dlcli.api.run import Location
from dlcli.api.run import Run as Run
from dlcli.errors import InputError, require_extra
from dlcli.rundir.directory import RUNS, RunDir, occupied, slug
from dlcli.rundir.folds import SETUP_FILE, FoldsDir
from dlcli.rundir.lookup import RunName, all_runs, find_resumable, find_run
from dlcli.rundir.model_summary import ModelSummary

if TYPE_CHECKING:
    from dlcli.config.load import Overrides, Source
    from dlcli.config.schema import Config
    from dlcli.evaluation.compare import Entry
    from dlcli.pipeline.inspection import CheckResult
    from dlcli.tuning.folds import FoldsResult
    from dlcli.tuning.result import TuneResult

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


def _require_unused(folder: Location | None) -> None:
    if not folder:
        return
    path = Path(folder).expanduser()
    has_folds = (path / SETUP_FILE).exists() and (path / "fold-1").exists()
    if has_folds and not FoldsDir(path).is_finished():
        raise InputError(
            f"{path} holds a cross-validation. To finish it, run: dlcli resume {machine.shell_word(str(path))}"
        )
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise occupied(path)


def _own_run(directory: RunDir | None) -> Run:
    """What a job has just trained. Only workers other than the chief get None, so callers need not test for it."""
    if directory is None:
        return None  # type: ignore[return-value]
    return Run(directory, trust_code=True)


def _config_name(data: Location) -> str:
    """The last part of a path, a URL or `builtin:NAME`, less its suffixes."""
    last_part = re.split(r"[/\\:]", str(data).rstrip("/\\"))[-1]
    return slug(re.sub(r"(\.\w{1,7})?(\.gz)?$", "", last_part))


def load(run: RunName = None, trust_code: bool = False) -> Run:
    """Open a run directory, the latest finished run of a name or a config file, or the latest of all."""
    opened = Run(find_run(run), trust_code)
    opened.predictor  # noqa: B018  (a damaged or untrusted run fails here)
    return opened


def train(config: "Source", overrides: "Overrides" = None, run_dir: Location | None = None) -> Run:
    """Train a config file or mapping. On a cluster, workers other than the chief get None."""
    checked = _config(config, overrides)
    _require_unused(run_dir)
    folder = _output_folder(checked, run_dir)
    from dlcli.pipeline import job

    return _own_run(job.train(checked, folder))


def resume(run: RunName = None, epochs: int | None = None, trust_code: bool = False) -> "Run | FoldsResult":
    """Continue or extend a run, and return the `Run`. A cross-validation returns what `cross_validate` does."""
    directory = find_resumable(run)
    machine.limit_thread_pools()
    if isinstance(directory, FoldsDir):
        if epochs is not None:
            raise InputError(f"{directory} is a cross-validation, which --epochs cannot extend. Leave --epochs out.")
        from dlcli.tuning import folds

        return folds.resume(directory, trust_code)
    from dlcli.pipeline import job

    return _own_run(job.resume(directory, epochs, trust_code))


def check(config: "Source", overrides: "Overrides" = None) -> "CheckResult":
    """All that `train` checks before its first step. Returns the resolved config, and the findings about the data."""
    from dlcli.api.outputs import check_callback_outputs

    checked = _config(config, overrides)
    check_callback_outputs(checked, NEW_RUN)
    from dlcli.pipeline import inspection

    return inspection.check(checked)


def summary(config: "Source", overrides: "Overrides" = None) -> ModelSummary:
    checked = _config(config, overrides, needs_data=False)
    from dlcli.pipeline import inspection

    return inspection.summarise(checked)


def init(
    data: Location,
    target: str | Sequence[str] | None = None,
    output: Location | None = None,
    overrides: "Overrides" = None,
    horizon: int | None = None,
) -> Path:
    """Write a complete, commented config that fits the data. With a `horizon`, it forecasts so many steps."""
    from dlcli.rundir.files import write_text

    path = Path(output or f"{_config_name(data)}.yaml").expanduser()
    if path.exists():
        raise InputError(f"{path} already exists, and init never overwrites. Choose another name with -o.")
    config = _config({"name": slug(path.stem), "data": {"path": str(data), "target": target}}, overrides)
    from dlcli.api.outputs import Protected
    from dlcli.pipeline.starter import starter_config

    Protected.of_config(config).allow(path)
    write_text(path, starter_config(config, path, horizon))
    return path


def compare(runs: Sequence[RunName] = (), sort: str | None = None, plot: Location | None = None) -> list["Entry"]:
    """Runs side by side, or else all those under runs/. `plot` is a PNG file for their learning curves."""
    from dlcli.evaluation import compare as side_by_side

    directories = [find_run(run, finished=False) for run in runs] or all_runs()
    if not directories:
        directories = [find_run(None)]  # it raises the error that says what to do
    if plot:
        from dlcli.api.outputs import Protected

        plot = Protected.of_runs(directories).allow(plot)
    entries = side_by_side.compare(directories, sort)
    if plot:
        side_by_side.write_overlay([RunDir(Path(entry["run"])) for entry in entries], sort, Path(plot))
    return entries


def cross_validate(
    config: "Source", overrides: "Overrides" = None, folds: int = 5, run_dir: Location | None = None
) -> "FoldsResult":
    """Train a run for each fold. Returns each metric's mean and spread."""
    checked = _config(config, overrides)
    _require_unused(run_dir)
    folder = _output_folder(checked, run_dir, "fold-1")
    from dlcli.tuning.folds import cross_validate

    return cross_validate(checked, folds, folder)


def tune(config: "Source", overrides: "Overrides" = None, run_dir: Location | None = None) -> "TuneResult":
    """Search `tune.space`. Run again, or in several processes, it continues the same study."""
    checked = _config(config, overrides)
    require_extra("tune", "tune", "optuna")
    folder = _output_folder(checked, run_dir, "trials/0")
    from dlcli.tuning.search import tune

    return tune(checked, folder)
