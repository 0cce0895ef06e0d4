"""Cross-validation: an ordinary run for each fold, with its own encoders."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypedDict

import numpy as np

from dlcli.config.column_names import match_column_names
from dlcli.config.load import load_config
from dlcli.config.schema import Config
from dlcli.encoding.places import FILE, ROW
from dlcli.errors import InputError, Stopped
from dlcli.evaluation.text import heading
from dlcli.events import log, silenced
from dlcli.global_state import isolated
from dlcli.inference.parts import Selection
from dlcli.inference.predictions import Options, predictions
from dlcli.inference.predictor import Predictor, digest, require_trust
from dlcli.inference.writers import write
from dlcli.metrics.formatting import format_value
from dlcli.pipeline import run_files
from dlcli.pipeline.data import PreparedData, load_data
from dlcli.pipeline.environment import start
from dlcli.pipeline.job import Ending, execute
from dlcli.pipeline.job import resume as resume_run
from dlcli.pipeline.run_log import RunLog, stopped_with_advice
from dlcli.pipeline.setup import Job, set_up
from dlcli.preparation.load import read_table
from dlcli.preparation.survey import survey
from dlcli.rundir.directory import RunDir, claim_folder
from dlcli.rundir.files import write_json
from dlcli.rundir.folds import FoldsDir
from dlcli.rundir.record import FoldsRecord, timestamp
from dlcli.rundir.scores import SplitScores
from dlcli.targets.predictions import Predictions
from dlcli.training import devices


class MetricSummary(TypedDict):
    """One metric over the folds."""

    mean: float
    std: float
    baseline: float  # the mean of the folds' baselines
    folds: list[float]


class FoldsResult(TypedDict):
    """What a cross-validation returns, and keeps in its folder."""

    folder: str
    folds: int
    metrics: dict[str, dict[str, MetricSummary]]  # by target, and then by metric
    predictions: str  # the file of out-of-fold predictions


@isolated()
def cross_validate(config: Config, folds: int, wanted: Path | None) -> FoldsResult:
    return CrossValidation(config, folds).start(wanted)


@isolated()
def resume(folder: FoldsDir, trust_code: bool) -> FoldsResult:
    """Finish a cross-validation that was stopped, with the results that it would have had."""
    if folder.is_finished():
        log.info(f"{folder} has already finished")
        return folder.read_json(folder.result_file)
    folder.refuse_links()
    with folder.reading(folder.config) as file:
        config = load_config(file, standalone=True)
    require_trust(folder, config, trust_code, training=True)
    with folder.locked():
        devices.start(config, folder.record().threads, is_resumed=True)
        return CrossValidation(config, folder.record().folds).resume(folder)


class CrossValidation:
    """The data, and each fold's split of it."""

    def __init__(self, config: Config, folds: int) -> None:
        self.config = config
        self.folds = folds
        self.environment = start(config)
        if self.environment.devices.name == "multi_worker":
            raise config.error(("runtime", "strategy"), "cross-validation runs on one machine.")
        self.table = read_table(config)
        surveyed = survey(match_column_names(config, self.table.names), self.table)
        self.assignments = list(surveyed.draw.splitter.folds(folds))

    def start(self, wanted: Path | None) -> FoldsResult:
        with RunLog() as run_log:
            job = self._job(1)  # mistakes come out before there is a folder
        folder = FoldsDir(claim_folder(f"{self.config.name}-folds", wanted, ".lock"))
        with folder.locked(), _advising(folder):
            self._write_setup(folder, job)
            first = _train(folder.fold(1), job, run_log)
            del job  # its encoded data may fill half of runtime.memory
            self._announce(folder, 1)
            return self._complete(folder, [first])

    def resume(self, folder: FoldsDir) -> FoldsResult:
        with silenced():
            ingredients = self._ingredients(self._data(1))
        changed = [name for name, before in folder.record().ingredients.items() if ingredients.get(name) != before]
        if changed:
            raise InputError(
                f"Since {folder} began, {' and '.join(changed)} has changed, so its folds would not compare. Restore"
                " it, or start a new cross-validation."
            )
        folder.remove_partials()
        with _advising(folder):
            return self._complete(folder, [])

    def _data(self, number: int) -> PreparedData:
        return load_data(self.config, self.table, self.assignments[number - 1], self.environment.earlier)

    def _job(self, number: int) -> Job:
        return set_up(self.environment, self._data(number))

    def _ingredients(self, data: PreparedData) -> dict[str, str | None]:
        """The folder has its own copy of the code."""
        parent = self.environment.parent
        return {"the data": data.fingerprint, "training.init_from": digest(parent.run.weights) if parent else None}

    def _write_setup(self, folder: FoldsDir, job: Job) -> None:
        stated = self.config.root.plain()
        if self.environment.parent:
            stated["training"]["init_from"] = str(self.environment.parent.run.path)
        run_files.copy_code(folder, job.factory)
        run_files.write_config(folder, self.config, stated)
        record = FoldsRecord(
            status="running",
            name=self.config.name,
            created=timestamp(),
            folds=self.folds,
            threads=self.environment.devices.threads,
            ingredients=self._ingredients(job.data),
        )
        folder.write_record(record)

    def _complete(self, folder: FoldsDir, finished: list[Predictor]) -> FoldsResult:
        """`finished` are the predictors of the first folds."""
        predictors = list(finished)
        for number in range(len(predictors) + 1, self.folds + 1):
            with silenced():
                predictors.append(self._fold(folder.fold(number), number))
            self._announce(folder, number)
        files = {chunk.origin.label for chunk in self.table.chunks}
        return _conclude(folder, predictors, has_several_files=len(files) > 1)

    def _fold(self, run: RunDir, number: int) -> Predictor:
        """The fold's finished run, from wherever it had got to."""
        if run.record_file.exists():
            resume_run(run, trust_code=True, ending=Ending.SCORES)
            return Predictor(run, trust_code=True, use_onnx=False)  # as in a fold that was never stopped
        shutil.rmtree(run.path, ignore_errors=True)  # it may have been stopped before it had a record
        with RunLog() as run_log:
            job = self._job(number)
        return _train(run, job, run_log)

    def _announce(self, folder: FoldsDir, number: int) -> None:
        figures = [
            f"{heading(name)} {format_value(value)}"
            for scores in folder.fold(number).metrics()["test"].values()
            for name, value in scores.items()
            if name != "baseline"
        ]
        log.info(f"Fold {number}/{self.folds}  {'  '.join(figures)}")


@contextmanager
def _advising(folder: FoldsDir) -> Iterator[None]:
    """A stop names the command that finishes every fold."""
    try:
        yield
    except (Stopped, KeyboardInterrupt) as stop:
        raise stopped_with_advice(stop, folder) from None


def _train(run: RunDir, job: Job, run_log: RunLog) -> Predictor:
    RunDir.create(job.config.name, run.path)
    with run_log, silenced():
        forward = execute(job, run, run_log, Ending.SCORES).forward
    assert forward
    return Predictor(run, trust_code=True, forward=forward)


def _conclude(folder: FoldsDir, predictors: list[Predictor], has_several_files: bool) -> FoldsResult:
    places = (ROW, FILE) if has_several_files else (ROW,)
    options = Options(with_actual=True, places=places)
    write(_out_of_fold(predictors, options), folder.predictions, exact=False, has_pictures=False)
    result: FoldsResult = {
        "folder": str(folder),
        "folds": len(predictors),
        "metrics": _summary([predictor.run.metrics()["test"] for predictor in predictors]),
        "predictions": str(folder.predictions),
    }
    write_json(folder.result_file, result)
    folder.update(status="finished")
    return result


def _out_of_fold(predictors: list[Predictor], options: Options) -> Iterator[Predictions]:
    for number, predictor in enumerate(predictors, 1):
        for piece in predictions(predictor, Selection(), options):
            name = "fold_number" if "fold" in piece.columns else "fold"
            rows = len(next(iter(piece.columns.values())))
            yield piece.joined(Predictions({name: np.full(rows, number)}))


def _summary(scores: list[SplitScores]) -> dict[str, dict[str, MetricSummary]]:
    """`scores` has the test split of each fold's metrics.json."""
    summary: dict[str, dict[str, MetricSummary]] = {}
    for target, first in scores[0].items():
        for name in first["baseline"]:
            values = np.array([fold[target][name] for fold in scores], float)
            baseline = np.array([fold[target]["baseline"][name] for fold in scores], float)
            summary.setdefault(target, {})[name] = {
                "mean": float(np.nanmean(values)),
                "std": float(np.nanstd(values, ddof=1)),
                "baseline": float(np.nanmean(baseline)),
                "folds": values.tolist(),
            }
    return summary
