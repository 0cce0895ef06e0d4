"""Trains trials in one process, which shares TensorFlow's start and the encoded data between them."""

import copy
import re
from dataclasses import replace
from pathlib import Path

from optuna import TrialPruned
from optuna.trial import Trial, TrialState

from dlcli.config.column_names import match_column_names
from dlcli.config.layers import leaves
from dlcli.config.load import overridden
from dlcli.config.schema import Config
from dlcli.data.table import Table
from dlcli.encoding.encoding import Encoding
from dlcli.errors import DlcliError, InputError, suggest
from dlcli.evaluation.text import figure
from dlcli.events import log, silenced
from dlcli.inference.predictor import digest
from dlcli.pipeline import records
from dlcli.pipeline.data import Data, load_data
from dlcli.pipeline.fit import fit
from dlcli.pipeline.setup import Job, Start, begin, set_up
from dlcli.preparation import hints
from dlcli.preparation.load import read_table
from dlcli.rundir.directory import RunDir
from dlcli.tuning import space
from dlcli.tuning.study import Study

CODE_PREFIX = "code file "  # of the names under which a study keeps their digests


class SearchError(InputError):
    """A mistake that every trial would meet."""


class Trials:
    def __init__(self, study: Study) -> None:
        self.study, self.config = study, study.config
        self.tables: dict[str, Table] = {repr(self.config.data and self.config.data.read): read_table(self.config)}
        self.encoded: dict[str, Data] = {}

    def run(self, trial: Trial) -> None:
        settings = space.overrides(self.study.tune, trial.params)
        state, value = TrialState.COMPLETE, None
        try:
            with silenced():
                value, outcome = self._train(trial, settings)
        except TrialPruned as pruned:
            state, outcome = TrialState.PRUNED, f"pruned after epoch {pruned}"
        except SearchError:
            raise
        except Exception as error:  # whatever one trial's settings cause, the search goes on
            if isinstance(error, InputError) and not self.study.ranking() and self._is_the_configs_own(error):
                raise
            cause = str(error) if isinstance(error, DlcliError) else repr(error)
            trial.set_user_attr("error", cause)
            state, outcome = TrialState.FAIL, f"failed: {cause}"
        self.study.close_trial(trial, state, value)
        shown = " ".join(
            f"{path}={f'{setting:.3g}' if isinstance(setting, float) else setting}"
            for path, setting in settings.items()
        )
        done = len(self.study.trials(TrialState.COMPLETE, TrialState.PRUNED, TrialState.FAIL))
        log.info(f"Trial {trial.number} ({done}/{space.trial_count(self.study.tune)})  {shown}  {outcome}")

    def _is_the_configs_own(self, error: InputError) -> bool:
        try:
            with silenced():
                self._job(self.config)
        except InputError as own:
            return str(own) == str(error)
        return False

    def _data(self, config: Config, earlier: Encoding | None) -> Data:
        assert config.data
        key = repr((config.data, hints.signature(config), config.training.init_from))
        if key not in self.encoded:
            self.tables = {repr(config.data.read): self.tables.get(repr(config.data.read)) or read_table(config)}
            self.encoded = dict(list(self.encoded.items())[-1:])  # each holds up to half of runtime.memory
            self.encoded[key] = load_data(config, self.tables[repr(config.data.read)], earlier=earlier)
        data = self.encoded[key]
        encoding = data.dataset.encoding.model_copy(update={"targets": copy.deepcopy(data.dataset.encoding.targets)})
        return replace(data, dataset=replace(data.dataset, encoding=encoding))

    def _job(self, config: Config) -> Job:
        leaves(config)
        start = begin(config)
        data = self._data(config, start.earlier)
        if "validation" not in data.dataset.splits or start.devices.name == "multi_worker":
            raise SearchError(
                str(
                    config.error(
                        ("data", "split", "validation"),
                        "a search needs a validation split to rank its trials, and runs on one machine.",
                    )
                )
            )
        self._require_same_ingredients(start, data)
        start.factory = start.factory.with_config(
            overridden(config, {"tune.metric": self.study.agreed("metric", self._metric(data))})
        )
        return set_up(start, data)

    def require_unchanged(self) -> None:
        """Before a study goes on, or only reports again: what its scored trials used must be as it was."""
        scored = self.study.scored()
        if not scored:
            return
        for name in self.study.study.user_attrs:
            if name.startswith(CODE_PREFIX):
                file = name.removeprefix(CODE_PREFIX)
                self._require_same(name, f"The code in {file}", digest(Path(file)))
        with silenced():
            start = begin(overridden(self.config, space.overrides(self.study.tune, scored[0].params)))
            self._require_same_ingredients(start, self._data(start.factory.config, start.earlier))

    def _require_same_ingredients(self, start: Start, data: Data) -> None:
        self._require_same("fingerprint", "The data", data.fingerprint)
        for file in start.factory.code.files:
            self._require_same(f"{CODE_PREFIX}{file}", f"The code in {file}", digest(file))
        if start.parent:
            parent = start.factory.config.training.init_from
            self._require_same(f"parent {parent}", f"The model of {parent}", digest(start.parent.run.weights))

    def _require_same(self, name: str, what: str, now: str | None) -> None:
        if not self.study.is_unchanged(name, now):
            raise SearchError(
                f"{what} has changed since the search in {self.study.folder} began, so its trials no longer compare."
                " Restore it, or start a new search with another --run-dir."
            )

    def _metric(self, data: Data) -> str:
        """val_loss, unless the search changes what the loss means."""
        config = match_column_names(self.config, data.dataset.table.names)
        targets = data.dataset.encoding.targets
        monitor = config.training.monitor or ""
        if config.tune and config.tune.metric:
            return config.tune.metric
        if monitor.startswith("val_") and monitor != "val_loss":
            return monitor
        if not any(re.search(r"loss|class_weight|regulariz|\.scale$", path) for path in self.study.tune.space):
            return "val_loss"
        return "val_" + f"{targets[0].name}_" * (len(targets) > 1) + ("auc" if targets[0].has_classes else "rmse")

    def _train(self, trial: Trial, settings: dict[str, object]) -> tuple[float, str]:
        with records.RunLog() as run_log:
            job = self._job(overridden(self.config, settings))
            metric, seen = self.study.agreed("metric", None), list[float]()
            if metric not in job.monitor.modes:
                raise SearchError(
                    str(
                        self.config.error(
                            ("tune", "metric"), f"training reports no '{metric}'. {suggest(metric, job.monitor.modes)}"
                        )
                    )
                )
            if metric not in job.monitor.known_modes:
                fix = "Make it training.monitor, and set training.mode to min or max."
                problem = f"dlcli cannot tell which way '{metric}' is better. {fix}"
                raise SearchError(str(self.config.error(("tune", "metric"), problem)))
            sign = self.study.agreed("sign", 1 if job.monitor.modes[metric] == "min" else -1)
            if (sign == 1) != (job.monitor.modes[metric] == "min"):
                raise SearchError(f"{self.study.folder} has ranked '{metric}' the other way. Choose another --run-dir.")

            def on_epoch(row: dict[str, float]) -> None:
                seen.append(sign * row[metric])
                trial.report(min(seen), len(seen))
                if len(seen) < job.config.training.epochs and trial.should_prune():
                    raise TrialPruned(len(seen))

            run = RunDir.create(job.config.name, self.study.trials_folder / str(trial.number))
            with run.locked(), run_log.keeping(run):
                records.write_setup(run, job)
                fit(job, run, on_epoch=on_epoch)
        value = sign * job.outcome.kept_figures[metric]
        return value, f"{metric} {figure(sign * value)}"
