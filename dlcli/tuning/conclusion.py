"""The end of a search: `best/`, `best.yaml`, the table of trials and the plot."""

import shutil
from typing import Any

from optuna.trial import FrozenTrial

from dlcli.config import document
from dlcli.config.load import overridden
from dlcli.config.schema import Range
from dlcli.errors import JobError
from dlcli.evaluation import plots
from dlcli.events import silenced
from dlcli.pipeline import job
from dlcli.rundir.directory import RunDir, write_rows
from dlcli.rundir.files import replace, write_bytes, write_text, writing
from dlcli.tuning import space
from dlcli.tuning.study import Study


def conclude(study: Study) -> dict[str, Any]:
    sign, metric, folder = (
        study.agreed("sign", 1) if study.ranking() else 1,
        study.study.user_attrs.get("metric"),
        study.folder,
    )

    def described(trial: FrozenTrial) -> dict[str, Any]:
        value = None if trial.value is None else sign * trial.value
        return {
            "number": trial.number,
            "state": trial.state.name.lower(),
            "value": value,
            "settings": space.overrides(study.tune, trial.params),
            "error": trial.user_attrs.get("error"),
        }

    trials, ranking = [described(trial) for trial in study.trials()], [described(trial) for trial in study.ranking()]
    write_rows(
        folder / "trials.csv",
        [
            {
                "trial": t["number"],
                "state": t["state"],
                metric or "value": t["value"],
                **t["settings"],
                "error": t["error"],
            }
            for t in trials
        ],
    )
    if not ranking:
        raise JobError(f"Every trial failed. The first one's cause: {trials[0]['error']}")
    best = _promote(study, ranking[0]["number"])
    stated = overridden(study.config, ranking[0]["settings"]).root.plain()
    write_text(folder / "best.yaml", document.dump({key: value for key, value in stated.items() if key != "tune"}))
    logs = [path for path, values in study.tune.space.items() if isinstance(values, Range) and values.log]
    write_bytes(
        folder / "search.png",
        plots.search([trial for trial in trials if trial["state"] == "complete"], str(metric), sign > 0, logs),
    )
    return {
        "folder": str(folder),
        "metric": metric,
        "best": ranking[0],
        "ranking": ranking,
        "trials": trials,
        "metrics": best.metrics(),
    }


def _promote(study: Study, number: int) -> RunDir:
    """The best trial stopped at its last checkpoint. Resuming it scores the test split, for the first time."""
    trained, best = study.trials_folder / str(number), study.folder / "best"
    if trained.exists():
        with silenced():
            job.resume(RunDir(trained), trust_code=True)
        shutil.rmtree(best, ignore_errors=True)
        with writing(best):
            replace(trained, best)
    return RunDir(best)
