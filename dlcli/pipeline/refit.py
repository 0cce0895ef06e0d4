"""`training.refit`: the same steps once more from the start, with the validation rows among the training rows."""

from dataclasses import replace

from safetensors.numpy import load_file

from dlcli.data.table import Array
from dlcli.events import log
from dlcli.model.optimizer import has_schedule
from dlcli.pipeline.setup import Job
from dlcli.rundir import drafts
from dlcli.rundir.directory import RunDir
from dlcli.rundir.tensors import write_tensors
from dlcli.training.loop import Loop, LoopHooks
from dlcli.training.monitor import Monitor
from dlcli.training.state import TrainingState


def wants_refit(job: Job) -> bool:
    return job.config.training.refit and "validation" in job.dataset.splits


def starting_point(job: Job, loop: Loop, run: RunDir | None, is_new: bool) -> list[Array]:
    """The state before the first step. It is saved only if building the model again would not give it."""
    snapshot = loop.state.snapshot()
    resumed = job.environment.resumed
    if resumed and resumed.starting_point.exists():
        with resumed.reading(resumed.starting_point) as file:
            saved = load_file(file)
            return [saved[str(index)] for index in range(len(snapshot))]
    if run and is_new and (job.graph.presets or job.environment.parent):
        write_tensors(run.starting_point, {str(index): array for index, array in enumerate(snapshot)})
    return snapshot


def refit(job: Job, first: Loop, start: list[Array], run: RunDir | None) -> dict[str, Array]:
    """It follows the `first` loop's learning rates up to the epoch that was kept, and runs no callback."""
    history = first.state.progress.history
    changes = {"epochs": first.kept_epoch, "early_stopping": None, "init_from": None, "diagnostics": False}
    training = job.config.training.model_copy(update=changes)
    loader = replace(first.loader, dataset=job.dataset.for_refit(), most_examples=first.loader.epoch_size)
    state = TrainingState(first.engine, [], [])
    workspace = drafts.workspace(run) if run else None

    def follow_learning_rate(*_: object) -> None:
        if not has_schedule(job.config.optimizer) and state.progress.epoch < training.epochs:
            first.optimizer.learning_rate = history[state.progress.epoch]["learning_rate"]

    def checkpoint() -> None:
        if workspace:
            state.save(workspace.refit_checkpoint)

    monitor = Monitor("loss", "last", {}, {"loss": "min"}, {"loss"})
    hooks = LoopHooks(checkpoint, follow_learning_rate)
    loop = Loop(
        training, job.config.seed, state, loader, monitor, hooks, has_batch_callbacks=False, checks_callbacks=False
    )
    state.rewind(start)
    if resumed := job.environment.resumed:
        source = drafts.workspace(resumed)
        if source.refit_checkpoint.exists():
            state.restore(source, source.refit_checkpoint)
    follow_learning_rate()
    log.info(f"Training again for {training.epochs} epoch(s), on the validation rows too")
    with job.devices.translate_errors(training.batch_size):
        loop.run()
    if workspace:
        workspace.refit_checkpoint.unlink()
    return job.graph.weights()
