"""What a process leaves behind if it is killed, at each of its writes."""

import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest


@contextmanager
def remains_of_kills(folder):
    """Yields a list that gets a copy of the folder from before each file or folder is moved into place.

    A copy is named after its number and what was about to move.
    """
    copies, original = [], Path.replace
    folder = Path(folder).absolute()

    def replace(source, target):
        if Path(target).is_relative_to(folder):
            copy = folder.with_name(f"{folder.name}-killed") / f"{len(copies)}-{Path(target).name}"
            copies.append(shutil.copytree(folder, copy))
        return original(source, target)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Path, "replace", replace)
        yield copies


def stop_at(monkeypatch, count, error):
    """Raise the error once, after that many epochs in all."""
    from dlcli.training.loop import Loop

    original, epochs = Loop.run_epoch, []

    def run_epoch(loop, *arguments):
        original(loop, *arguments)
        epochs.append(loop.state.progress.epoch)
        if len(epochs) == count:
            loop.checkpoint()
            raise error

    monkeypatch.setattr(Loop, "run_epoch", run_epoch)
