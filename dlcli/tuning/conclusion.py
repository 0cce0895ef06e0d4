"""The end of a search: `best/`, `best.yaml`, the table of trials and the plot."""

import shutil

from optuna.trial import FrozenTrial

from dlcli.config import document
from dlcli.config.load import overridden
from dlcli.config.schema import Range
from dlcli.errors import JobError
from dlcli.events import silenced
from dlcli.pipeline import job
from dlcli.plots import training as plots
from dlcli.rundir.directory import RunDir, write_rows
from dlcli.rundir.files import replace, write_bytes, write_text, writing
from dlcli.tuning import space
from dlcli.tuning.result import TrialResult, TuneResult
from dlcli.tuning.study import Study


def conclude(study: Study) -> TuneResult:
    """Write the search's files, and return what `tune --json` prints."""
    sign = study.get_or_set("sign", 1) if study.ranking() else 1
    metric = study.study.user_attrs.get("metric")
    trials = [_result(study, trial, sign) for trial in study.trials()]
    ranking = [_result(study, trial, sign) for trial in study.ranking()]
    _write_table(study, trials, metric or "value")
    if not ranking:
        raise JobError(f"Every trial failed. The first one's cause: {trials[0]['error']}")
    best = ranking[0]
    best_run = _promote(study, best["number"])
    _write_best_config(study, best)
    _write_plot(study, trials, str(metric), lower_is_better=sign > 0)
    return {
        "folder": str(study.folder),
        "metric": str(metric),
        "best": best,
        "ranking": ranking,
        "trials": trials,
        "metrics": best_run.metrics(),
    }


def _result(study: Study, trial: FrozenTrial, sign: int) -> TrialResult:
    return TrialResult(
        number=trial.number,
        state=trial.state.name.lower(),
        value=None if trial.value is None else sign * trial.value,
        settings=space.overrides(study.tune, trial.params),
        error=trial.user_attrs.get("error"),
    )


def _write_table(study: Study, trials: list[TrialResult], metric: str) -> None:
    rows = [
        {
            "trial": trial["number"],
            "state": trial["state"],
            metric: trial["value"],
            **trial["settings"],
            "error": trial["error"],
        }
        for trial in trials
    ]
    write_rows(study.folder / "trials.csv", rows)


def _write_best_config(study: Study, best: TrialResult) -> None:
    stated = overridden(study.config, best["settings"]).root.plain()
    stated.pop("tune", None)
    write_text(study.folder / "best.yaml", document.dump(stated))


def _write_plot(study: Study, trials: list[TrialResult], metric: str, lower_is_better: bool) -> None:
    complete = [trial for trial in trials if trial["state"] == "complete"]
    log_scaled = [path for path, values in study.tune.space.items() if isinstance(values, Range) and values.log]
    write_bytes(study.folder / "search.png", plots.search(complete, metric, lower_is_better, log_scaled))


def _promote(study: Study, number: int) -> RunDir:
    """The best trial stopped at its last checkpoint. Resuming it scores the test split, for the first time."""
    trained = study.trials_folder / str(number)
    best = study.folder / "best"
    if trained.exists():
        with silenced():
            job.resume(RunDir(trained), trust_code=True)
        shutil.rmtree(best, ignore_errors=True)
        with writing(best):
            replace(trained, best)
    return RunDir(best)
