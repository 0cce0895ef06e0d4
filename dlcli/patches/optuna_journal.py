"""What Optuna keeps private about its journal and its trials."""

from pathlib import Path
from typing import Any

from filelock import FileLock
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.trial import FrozenTrial


def open_journal(file: Path, lock_file: Path) -> JournalStorage:
    """Under a lock that ends with its process. Optuna's own lock file would outlive one that is killed."""
    lock: Any = FileLock(lock_file)  # Optuna only calls its acquire and release
    return JournalStorage(JournalFileBackend(str(file), lock))


def set_user_attr(storage: JournalStorage, trial: FrozenTrial, name: str, value: object) -> None:
    """On a running trial that another process was handed."""
    storage.set_trial_user_attr(trial._trial_id, name, value)


def enqueued_params(trial: FrozenTrial) -> dict[str, str | float]:
    """What `enqueue_trial` was given for this trial, which is not in its `params` until it has drawn them."""
    return trial.system_attrs.get("fixed_params", {})
