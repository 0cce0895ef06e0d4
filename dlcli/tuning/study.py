"""A search's shared state: Optuna's journal, and a lock for each trial that shows whether it is alive."""

import shutil
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import optuna
from filelock import FileLock, Timeout
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.trial import FrozenTrial, Trial, TrialState

from dlcli.config.schema import Config
from dlcli.tuning import space

optuna.logging.set_verbosity(optuna.logging.ERROR)
warnings.filterwarnings("ignore", module="optuna")
_UNUSED_MARK = "replaced"


class Study:
    """Values are signed so that lower is always better."""

    def __init__(self, config: Config, folder: Path) -> None:
        self.config, self.tune, self.folder = config, space.settings_of(config), folder
        self.trials_folder = folder / "trials"
        self.trials_folder.mkdir(exist_ok=True)
        self.lock = FileLock(folder / ".lock")
        # Optuna's own lock file would outlive a killed process.
        self.storage = JournalStorage(JournalFileBackend(str(folder / "study.log"), FileLock(folder / ".journal.lock")))  # type: ignore[arg-type]
        with self.lock:
            self.study = optuna.create_study(storage=self.storage, study_name="search", load_if_exists=True)

    def trials(self, *states: TrialState) -> list[FrozenTrial]:
        return [
            trial for trial in self.study.get_trials(False, states or None) if not trial.user_attrs.get(_UNUSED_MARK)
        ]

    def ranking(self) -> list[FrozenTrial]:
        return sorted(self.trials(TrialState.COMPLETE), key=lambda trial: (trial.value, trial.number))

    def _alive_lock(self, number: int) -> FileLock:
        return FileLock(self.trials_folder / f"{number}.lock", timeout=0)

    def _bury_the_dead(self) -> None:
        """A trial whose process was killed gets one more try. If it dies again, it was probably the cause."""
        for trial in self.trials(TrialState.RUNNING):
            try:
                with self._alive_lock(trial.number):
                    again = not trial.user_attrs.get("retry")
                    self.storage.set_trial_user_attr(
                        trial._trial_id, _UNUSED_MARK if again else "error", again or "its process was killed"
                    )
                    if again:
                        self.study.enqueue_trial(
                            trial.params or trial.system_attrs.get("fixed_params", {}), {"retry": True}
                        )
                    self.study.tell(trial.number, state=TrialState.FAIL)
            except Timeout:
                continue

    @contextmanager
    def next_trial(self) -> Iterator[Trial | None]:
        """None once every trial has been handed out."""
        with self.lock:
            self._bury_the_dead()
            count, waiting = len(self.trials()), self.trials(TrialState.WAITING)
            if count >= space.trial_count(self.tune) and not waiting:
                trial = None
            else:
                if self.tune.method == "grid" and not waiting:
                    self.study.enqueue_trial(space.grid_point(self.tune, count))
                # A trial that was killed before it had its settings draws them now, and not with the next one's seed.
                draw = -waiting[0].number if waiting else count
                seed = (self.config.seed * 100_003 + draw) % 2**32
                self.study.sampler = (
                    optuna.samplers.TPESampler(seed=seed)
                    if self.tune.method == "bayesian"
                    else optuna.samplers.RandomSampler(seed)
                )
                self.study.pruner = optuna.pruners.MedianPruner(5, 3) if self.tune.prune else optuna.pruners.NopPruner()
                trial = self.study.ask(space.distributions(self.tune))
                alive = self._alive_lock(trial.number)
                alive.acquire()
        try:
            yield trial
        finally:
            if trial:
                alive.release()

    def close_trial(self, trial: Trial, state: TrialState, value: float | None) -> None:
        """Record how it ended. Only the best trial keeps its weights."""
        with self.lock:
            self.study.tell(trial, value, state)
            kept = {str(other.number) for other in (*self.ranking()[:1], *self.trials(TrialState.RUNNING))}
            for path in self.trials_folder.iterdir():
                if path.stem not in kept:
                    with suppress(OSError):  # Windows deletes nothing that is open; a later trial will
                        shutil.rmtree(path) if path.is_dir() else path.unlink()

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

    def agreed(self, name: str, value: Any) -> Any:
        """The first value that any worker gave for this name."""
        with self.lock:
            if name not in self.study.user_attrs:
                self.study.set_user_attr(name, value)
            return self.study.user_attrs[name]
