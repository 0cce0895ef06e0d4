"""Decides where `resume` starts from, and where it stops."""

from dataclasses import dataclass

from dlcli.config.load import load_config
from dlcli.errors import InputError
from dlcli.events import log
from dlcli.rundir import drafts
from dlcli.rundir.directory import RunDir


@dataclass(frozen=True)
class Resumption:
    """One continuation of a run."""

    source: RunDir  # has the checkpoint: the run, or the draft of its extension
    planned_epochs: int  # what the checkpoint was trained towards
    epochs: int


def plan_resumption(run: RunDir, configured: int, asked: int | None) -> Resumption | None:
    """None if nothing is left to train. `configured` are the epochs in the run's config, and `asked` are --epochs."""
    record = run.record()
    trained = record.epochs
    unfinished = _extension_epochs(run)
    epochs = asked or unfinished or configured
    if record.status == "finished" and epochs in (configured, trained):
        log.info(f"{run} has already finished. To train it further, give --epochs more than {trained}")
        return None
    if epochs <= trained and epochs != configured:
        raise InputError(f"--epochs is the number in all, and {run} has already trained {trained}.")
    if trained and not run.checkpoint.exists():
        raise run.damaged(run.checkpoint, "")
    source = run
    draft = drafts.draft_of(run)
    if unfinished and draft.checkpoint.exists():
        if epochs == unfinished or epochs > draft.record().epochs:
            source = draft
        else:
            log.info(f"The unfinished extension has reached epoch {epochs}, so it starts again after epoch {trained}")
    return Resumption(source, source.record().planned_epochs or configured, epochs)


def _extension_epochs(run: RunDir) -> int | None:
    if not drafts.is_extending(run):
        return None
    with run.reading(drafts.draft_of(run).config) as file:
        return load_config(file, standalone=True).training.epochs
