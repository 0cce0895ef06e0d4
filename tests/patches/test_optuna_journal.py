"""What dlcli assumes about the insides of Optuna."""

import pytest
from filelock import FileLock

optuna = pytest.importorskip("optuna")

from dlcli.patches import optuna_journal  # noqa: E402


@pytest.fixture
def storage(tmp_path):
    return optuna_journal.open_journal(tmp_path / "study.log", tmp_path / "journal.lock")


def test_the_journal_is_written_under_the_lock_that_it_was_given(storage, monkeypatch):
    locked = []
    acquire = FileLock.acquire

    def recording(lock, *args, **kwargs):
        locked.append(lock.lock_file)
        return acquire(lock, *args, **kwargs)

    monkeypatch.setattr(FileLock, "acquire", recording)
    optuna.create_study(storage=storage)
    assert locked and locked[0].endswith("journal.lock"), "JournalFileBackend no longer acquires its lock_obj"


def test_another_process_can_mark_a_running_trial(storage, tmp_path):
    study = optuna.create_study(storage=storage)
    study.ask()
    study.ask()
    other = optuna_journal.open_journal(tmp_path / "study.log", tmp_path / "journal.lock")
    optuna_journal.set_user_attr(other, study.trials[1], "replaced", True)
    assert [trial.user_attrs for trial in study.trials] == [{}, {"replaced": True}], "FrozenTrial._trial_id has changed"


def test_an_enqueued_trial_keeps_its_params_before_it_draws_them(storage):
    study = optuna.create_study(storage=storage)
    study.enqueue_trial({"units": 8})
    study.ask()
    assert optuna_journal.enqueued_params(study.trials[0]) == {"units": 8}, "they are no longer under 'fixed_params'"
