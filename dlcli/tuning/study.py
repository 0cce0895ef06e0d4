"""A search's shared state: Optuna's journal, and a lock for each trial that shows whether it is alive."""

import shutil
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import optuna
from filelock import FileLock, Timeout
from optuna.trial import FrozenTrial, Trial, TrialState

from dlcli.config.schema import Config
from dlcli.patches import optuna_journal
from dlcli.tuning import space

optuna.logging.set_verbosity(optuna.logging.ERROR)
warnings.filterwarnings("ignore", module="optuna")

PRUNE_AFTER_TRIALS = 5  # fewer give no median to trust
PRUNE_AFTER_EPOCHS = 3
_SEED_STRIDE = 100_003  # more than a study has trials, so that studies with different seeds share no draw
# Attributes of a trial whose process was killed, and of the one that takes its place.
_REPLACED = "replaced"
_RETRY = "retry"


class Study:
    """The trials of one search, which several processes may share. Values are signed so that lower is better."""

    def __init__(self, config: Config, folder: Path) -> None:
        self.config = config
        self.tune = space.settings_of(config)
        self.folder = folder
        self.trials_folder = folder / "trials"
        self.trials_folder.mkdir(exist_ok=True)
        self.lock = FileLock(folder / ".lock")
        self.storage = optuna_journal.open_journal(folder / "study.log", folder / ".journal.lock")
        with self.lock:
            self.study = optuna.create_study(storage=self.storage, study_name="search", load_if_exists=True)

    def trials(self, *states: TrialState) -> list[FrozenTrial]:
        """Those in any of these states, or else all. A trial that another has replaced does not count."""
        trials = self.study.get_trials(deepcopy=False, states=states or None)
        return [trial for trial in trials if not trial.user_attrs.get(_REPLACED)]

    def ranking(self) -> list[FrozenTrial]:
        return sorted(self.trials(TrialState.COMPLETE), key=lambda trial: (trial.value, trial.number))

    def _alive_lock(self, number: int) -> FileLock:
        return FileLock(self.trials_folder / f"{number}.lock", timeout=0)

    def _fail_killed_trials(self) -> None:
        for trial in self.trials(TrialState.RUNNING):
            with suppress(Timeout), self._alive_lock(trial.number):  # a living process holds its trial's lock
                self._fail_killed(trial)

    def _fail_killed(self, trial: FrozenTrial) -> None:
        """A trial whose process was killed gets one more try. If it dies again, it was probably the cause."""
        if trial.user_attrs.get(_RETRY):
            optuna_journal.set_user_attr(self.storage, trial, "error", "its process was killed")
        else:
            optuna_journal.set_user_attr(self.storage, trial, _REPLACED, True)
            params = trial.params or optuna_journal.enqueued_params(trial)
            self.study.enqueue_trial(params, user_attrs={_RETRY: True})
        self.study.tell(trial.number, state=TrialState.FAIL)

    @contextmanager
    def next_trial(self) -> Iterator[Trial | None]:
        """None once every trial has been handed out."""
        with ExitStack() as while_running:
            with self.lock:
                self._fail_killed_trials()
                trial = self._ask()
                if trial:
                    while_running.enter_context(self._alive_lock(trial.number))
            yield trial

    def _ask(self) -> Trial | None:
        count = len(self.trials())
        waiting = self.trials(TrialState.WAITING)
        if not waiting:
            if count >= space.trial_count(self.tune):
                return None
            if self.tune.method == "grid":
                self.study.enqueue_trial(space.grid_point(self.tune, count))
        # A trial that was killed before it had its settings draws them now, and not with the next one's seed.
        draw = -waiting[0].number if waiting else count
        self.study.sampler = self._sampler(draw)
        self.study.pruner = self._pruner()
        return self.study.ask(space.distributions(self.tune))

    def _sampler(self, draw: int) -> optuna.samplers.BaseSampler:
        seed = (self.config.seed * _SEED_STRIDE + draw) % 2**32
        if self.tune.method == "bayesian":
            return optuna.samplers.TPESampler(seed=seed)
        return optuna.samplers.RandomSampler(seed)

    def _pruner(self) -> optuna.pruners.BasePruner:
        if self.tune.prune:
            return optuna.pruners.MedianPruner(n_startup_trials=PRUNE_AFTER_TRIALS, n_warmup_steps=PRUNE_AFTER_EPOCHS)
        return optuna.pruners.NopPruner()

    def close_trial(self, trial: Trial, state: TrialState, value: float | None) -> None:
        """Record how it ended. Only the best trial keeps its weights."""
        with self.lock:
            self.study.tell(trial, value, state)
            best_and_running = self.ranking()[:1] + self.trials(TrialState.RUNNING)
            kept = {str(other.number) for other in best_and_running}
            for path in self.trials_folder.iterdir():
                if path.stem not in kept:
                    _try_to_delete(path)

    def scored(self) -> list[FrozenTrial]:
        return self.trials(TrialState.COMPLETE, TrialState.PRUNED)

    def is_unchanged(self, name: str, digest: str | None) -> bool:
        """Whether something that trials depend on is as it was. Until one has a score, it is free to change."""
        with self.lock:
            earlier = self.study.user_attrs
            if name in earlier and (earlier[name] == digest or self.scored()):
                return earlier[name] == digest
            self.study.set_user_attr(name, digest)
            return True

    def get_or_set(self, name: str, value: Any) -> Any:
        """The first value that any worker gave for this name."""
        with self.lock:
            if name not in self.study.user_attrs:
                self.study.set_user_attr(name, value)
            return self.study.user_attrs[name]


def _try_to_delete(path: Path) -> None:
    with suppress(OSError):  # Windows deletes nothing that is open; a later trial will
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()
