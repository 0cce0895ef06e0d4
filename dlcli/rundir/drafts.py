"""A run's next state is written into a draft, and published in one step, so that its files describe one model.

The step is the renaming of the draft's folder. Its files then move into place; if the process dies before the last has,
whoever opens the run next moves the rest.
"""

import dataclasses
import shutil
from contextlib import suppress
from pathlib import Path

from dlcli.rundir.directory import REMOVAL_MARK, RunDir
from dlcli.rundir.files import replace, write_bytes, writing
from dlcli.rundir.record import timestamp

EXPLANATION_PLOTS = ("importance.png", "pixels.png")


def draft_of(run: RunDir) -> RunDir:
    return RunDir(run.draft_folder)


def is_extending(run: RunDir) -> bool:
    """Whether a finished run has an extension that is under way, or that was stopped."""
    return draft_of(run).record_file.exists() and run.is_finished()


def workspace(run: RunDir) -> RunDir:
    """Where training writes. A finished run stays as it is until its extension is complete."""
    return draft_of(run) if is_extending(run) else run


def start_draft(run: RunDir) -> RunDir:
    """A fresh draft, with the files that the report reads. The record comes last: it says that the draft exists."""
    draft = draft_of(run)
    discard_draft(run)
    for file in (run.config, run.layers, run.history_file):
        if file.exists():
            write_bytes(draft.path / file.name, file.read_bytes())
    draft.write_record(dataclasses.replace(run.record(), updated=timestamp()))
    return draft


def discard_draft(run: RunDir) -> None:
    draft = draft_of(run)
    with writing(draft.path):
        draft.record_file.unlink(missing_ok=True)
        with suppress(FileNotFoundError):
            shutil.rmtree(draft.path)


def publish(run: RunDir) -> None:
    """The draft takes the run's place. What described the old model, and has no successor, goes."""
    draft = draft_of(run)
    draft.remove_partials()
    with writing(run.path):
        for file in _descriptions(run):
            successor = draft.path / file.relative_to(run.path)
            if file.exists() and not successor.exists():
                successor.parent.mkdir(exist_ok=True)
                successor.with_name(successor.name + REMOVAL_MARK).touch()
        replace(draft.path, run.published_folder)
    run.move_published_files()


def _descriptions(run: RunDir) -> list[Path]:
    """The files about a model that finishing may not write again."""
    return [run.model, run.onnx, run.report, run.diagnostics, *(run.plots / name for name in EXPLANATION_PLOTS)]
