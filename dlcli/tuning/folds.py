"""Cross-validation: an ordinary run for each fold, with its own encoders."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from dlcli.config.schema import Config
from dlcli.data.load import read_table
from dlcli.data.survey import survey
from dlcli.evaluation.text import figure
from dlcli.events import hushed, log
from dlcli.inference.parts import Selection
from dlcli.inference.predictions import Options, Predictions, predictions
from dlcli.inference.predictor import Predictor
from dlcli.inference.writers import write
from dlcli.pipeline import records
from dlcli.pipeline.data import load_data
from dlcli.pipeline.finish import finish
from dlcli.pipeline.fit import fit
from dlcli.pipeline.setup import begin, set_up
from dlcli.rundir.directory import RunDir, claim_folder
from dlcli.rundir.files import write_json


def cross_validate(config: Config, folds: int, wanted: Path | None) -> dict[str, Any]:
    start = begin(config)
    if start.devices.name == "multi_worker":
        raise config.error(("runtime", "strategy"), "cross-validation runs on one machine.")
    table, folder, predictors = read_table(config), None, list[Predictor]()
    for number, assignment in enumerate(survey(config, table).splitter.folds(folds), 1):
        with records.Journal() as journal:
            with hushed(number > 1):
                job = set_up(start, load_data(config, table, assignment, start.earlier))
            folder = folder or claim_folder(f"{config.name}-folds", wanted, ".lock")
            run = RunDir.create(config.name, folder / f"fold-{number}")
            with run.locked(), journal.keeping(run), hushed():
                records.write_setup(run, job)
                fit(job, run)
                forward = finish(job, run, extras=False)
        predictors.append(Predictor(run, trust_code=True))
        predictors[-1].forward = forward
        scores = run.metrics()["test"]
        log.info(
            f"Fold {number}/{folds}  "
            + "  ".join(
                f"{name} {figure(value)}"
                for each in scores.values()
                for name, value in each.items()
                if name != "baseline"
            )
        )
    assert folder
    write(_out_of_fold(predictors), folder / "out_of_fold.csv", exact=False, has_pictures=False)
    scores = [predictor.run.metrics()["test"] for predictor in predictors]
    result = {
        "folder": str(folder),
        "folds": folds,
        "metrics": _summary(scores),
        "predictions": str(folder / "out_of_fold.csv"),
    }
    write_json(folder / "folds.json", result)
    return result


def _out_of_fold(predictors: list[Predictor]) -> Iterator[Predictions]:
    for number, predictor in enumerate(predictors, 1):
        for piece in predictions(predictor, Selection(), Options(with_actual=True)):
            name = "fold" + "_number" * ("fold" in piece.columns)
            piece.columns[name] = np.full(len(next(iter(piece.columns.values()))), number)
            yield piece


def _summary(scores: list[dict[str, Any]]) -> dict[str, Any]:
    summary: dict[str, Any] = {}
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
