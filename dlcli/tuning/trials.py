"""Trains trials in one process, which shares TensorFlow's start and the encoded data between them."""

import re
from dataclasses import replace
from pathlib import Path

from optuna import TrialPruned
from optuna.trial import Trial, TrialState

from dlcli.config.column_names import match_column_names
from dlcli.config.layers import leaves
from dlcli.config.load import overridden
from dlcli.config.schema import Config
from dlcli.encoding.encoding import Encoding
from dlcli.errors import DlcliError, InputError, suggest
from dlcli.events import log, silenced
from dlcli.inference.predictor import digest
from dlcli.metrics.formatting import format_value
from dlcli.metrics.names import column_name
from dlcli.pipeline.data import PreparedData, load_data
from dlcli.pipeline.environment import Environment, start
from dlcli.pipeline.job import Ending, execute
from dlcli.pipeline.run_log import RunLog
from dlcli.pipeline.setup import Job, set_up
from dlcli.preparation.hints import model_hints
from dlcli.preparation.load import read_table
from dlcli.rundir.directory import RunDir
from dlcli.training.monitor import Monitor
from dlcli.tuning import space
from dlcli.tuning.study import Study

CODE_PREFIX = "code file "  # of the names under which a study keeps their digests


class SearchError(InputError):
    """A mistake that every trial would meet."""


class Trials:
    """Runs a study's trials, one after another."""

    def __init__(self, study: Study) -> None:
        self.study = study
        self.config = study.config
        self.table = read_table(self.config)
        self.table_read_with = self.config.require_data().read
        self.prepared: list[tuple[object, PreparedData]] = []  # each with all that it depends on

    def run(self, trial: Trial) -> None:
        settings = space.overrides(self.study.tune, trial.params)
        state = TrialState.COMPLETE
        value = None
        try:
            with silenced():
                value, outcome = self._train(trial, settings)
        except TrialPruned as pruned:
            state = TrialState.PRUNED
            outcome = f"pruned after epoch {pruned}"
        except SearchError:
            raise
        except Exception as error:  # whatever one trial's settings cause, the search goes on
            if isinstance(error, InputError) and not self.study.ranking() and self._is_the_configs_own(error):
                raise
            cause = str(error) if isinstance(error, DlcliError) else repr(error)
            trial.set_user_attr("error", cause)
            state = TrialState.FAIL
            outcome = f"failed: {cause}"
        self.study.close_trial(trial, state, value)
        shown = " ".join(_as_override(path, setting) for path, setting in settings.items())
        done = len(self.study.trials(TrialState.COMPLETE, TrialState.PRUNED, TrialState.FAIL))
        log.info(f"Trial {trial.number} ({done}/{space.trial_count(self.study.tune)})  {shown}  {outcome}")

    def _is_the_configs_own(self, error: InputError) -> bool:
        try:
            with silenced():
                self._job(self.config)
        except InputError as own:
            return str(own) == str(error)
        return False

    def _data(self, config: Config, earlier: Encoding | None) -> PreparedData:
        data = config.require_data()
        depends_on = (repr(data), model_hints(config, data.target or [""]), config.task, config.training.init_from)
        for key, prepared in self.prepared:
            if key == depends_on:
                return prepared
        if data.read != self.table_read_with:
            self.table = read_table(config)
            self.table_read_with = data.read
        self.prepared = self.prepared[-1:]  # each holds up to half of runtime.memory
        prepared = load_data(config, self.table, earlier=earlier)
        self.prepared.append((depends_on, prepared))
        return prepared

    def _job(self, config: Config) -> Job:
        leaves(config)
        environment = start(config)
        data = self._data(config, environment.earlier)
        if "validation" not in data.dataset.splits or environment.devices.name == "multi_worker":
            problem = "a search needs a validation split to rank its trials, and runs on one machine."
            raise SearchError(str(config.error(("data", "split", "validation"), problem)))
        self._require_same_ingredients(environment, data)
        config = overridden(config, {"tune.metric": self.study.get_or_set("metric", self._metric(data))})
        return set_up(replace(environment, factory=environment.factory.with_config(config)), data)

    def require_unchanged(self) -> None:
        """Before a study goes on, or only reports again: what its scored trials used must be as it was."""
        scored = self.study.scored()
        if not scored:
            return
        for name in self.study.study.user_attrs:
            if name.startswith(CODE_PREFIX):
                file = name.removeprefix(CODE_PREFIX)
                self._require_same(name, f"The code in {file}", digest(Path(file)))
        config = overridden(self.config, space.overrides(self.study.tune, scored[0].params))
        with silenced():
            environment = start(config)
            self._require_same_ingredients(environment, self._data(config, environment.earlier))

    def _require_same_ingredients(self, environment: Environment, data: PreparedData) -> None:
        self._require_same("fingerprint", "The data", data.fingerprint)
        for file in environment.factory.code.files:
            self._require_same(f"{CODE_PREFIX}{file}", f"The code in {file}", digest(file))
        if environment.parent:
            name = environment.factory.config.training.init_from
            self._require_same(f"parent {name}", f"The model of {name}", digest(environment.parent.run.weights))

    def _require_same(self, name: str, what: str, now: str | None) -> None:
        if not self.study.is_unchanged(name, now):
            raise SearchError(
                f"{what} has changed since the search in {self.study.folder} began, so its trials no longer compare."
                " Restore it, or start a new search with another --run-dir."
            )

    def _metric(self, data: PreparedData) -> str:
        """val_loss, unless the search changes what the loss means."""
        config = match_column_names(self.config, data.dataset.table.names)
        monitor = config.training.monitor or ""
        if config.tune and config.tune.metric:
            return config.tune.metric
        if monitor.startswith("val_") and monitor != "val_loss":
            return monitor
        if not any(re.search(r"loss|class_weight|regulariz|\.scale$", path) for path in self.study.tune.space):
            return "val_loss"
        targets = data.dataset.encoding.targets
        return f"val_{column_name(len(targets), targets[0].name, targets[0].search_metric)}"

    def _sign(self, metric: str, monitor: Monitor) -> int:
        """What makes a lower value of the metric better."""
        key = ("tune", "metric")
        if metric not in monitor.modes:
            problem = f"training reports no '{metric}'. {suggest(metric, monitor.modes)}"
            raise SearchError(str(self.config.error(key, problem)))
        if metric not in monitor.known_modes:
            fix = "Make it training.monitor, and set training.mode to min or max."
            raise SearchError(str(self.config.error(key, f"dlcli cannot tell which way '{metric}' is better. {fix}")))
        sign = 1 if monitor.modes[metric] == "min" else -1
        if self.study.get_or_set("sign", sign) != sign:
            raise SearchError(f"{self.study.folder} has ranked '{metric}' the other way. Choose another --run-dir.")
        return sign

    def _train(self, trial: Trial, settings: dict[str, object]) -> tuple[float, str]:
        """The trial's signed value, and its result in words."""
        with RunLog() as run_log:
            job = self._job(overridden(self.config, settings))
            metric = self.study.get_or_set("metric", None)
            sign = self._sign(metric, job.monitor)
            values: list[float] = []

            def on_epoch(row: dict[str, float]) -> None:
                values.append(sign * row[metric])
                trial.report(min(values), len(values))
                if len(values) < job.config.training.epochs and trial.should_prune():
                    raise TrialPruned(len(values))

            run = RunDir.create(job.config.name, self.study.trials_folder / str(trial.number))
            outcome = execute(job, run, run_log, Ending.CHECKPOINT, on_epoch=on_epoch)
        value = outcome.fitted.kept_figures[metric]
        return sign * value, f"{metric} {format_value(value)}"


def _as_override(path: str, setting: object) -> str:
    return f"{path}={setting:.3g}" if isinstance(setting, float) else f"{path}={setting}"
