"""Runs a job's loop, and keeps its run directory up to date as it goes."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np

from dlcli.config.code import outside_references
from dlcli.data.table import Array
from dlcli.encoding.padding import Padding
from dlcli.errors import JobError
from dlcli.evaluation.diagnostics import LayerDiagnostics
from dlcli.events import log
from dlcli.metrics.formatting import format_value
from dlcli.model.callbacks import make_callbacks, watches_batches
from dlcli.model.graph import precomputed_key
from dlcli.model.optimizer import has_schedule, learning_rate, make_optimizer
from dlcli.pipeline.backbones import backbone_vectors
from dlcli.pipeline.refit import refit, starting_point, wants_refit
from dlcli.pipeline.resumption import Resumption
from dlcli.pipeline.setup import Job
from dlcli.rundir import drafts
from dlcli.rundir.directory import RunDir, write_rows
from dlcli.rundir.tensors import write_tensors
from dlcli.training.batches import BatchLoader
from dlcli.training.engine import Engine
from dlcli.training.loop import Loop, LoopHooks
from dlcli.training.signals import uninterrupted
from dlcli.training.state import TrainingState

OnEpoch = Callable[[dict[str, float]], None]
HISTORY_SECONDS = 2  # the shortest time between two writes of history.csv


@dataclass(frozen=True)
class FitResult:
    """The fourth stage."""

    history: list[dict[str, float]]
    diagnostics: list[LayerDiagnostics]
    kept_epoch: int
    kept_figures: dict[str, float]
    predict: Callable[[Array], dict[str, Array]]  # examples to predictions, by the step that validated them
    weights: dict[str, Array]  # the ones to keep
    refit: Callable[[], dict[str, Array]] | None  # trains again, on the validation rows too, and gives those weights


def fit(
    job: Job, run: RunDir | None, resumption: Resumption | None = None, on_epoch: OnEpoch | None = None
) -> FitResult:
    """`run` is where it writes; None writes nothing."""
    training = job.config.training
    with job.devices.translate_errors(training.batch_size):
        loop = make_loop(job, run, on_epoch)
        start = starting_point(job, loop, run, is_new=not resumption) if wants_refit(job) else None
        is_extended = _restore(job, loop, resumption) if resumption else False
        progress = loop.state.progress
        job.devices.require_same(
            "data, batch size and checkpoint",
            (
                job.data.fingerprint,
                job.config.seed,
                training.batch_size,
                job.plan.block_steps,
                progress.epoch,
                progress.step,
            ),
        )
        if is_extended:
            loop.checkpoint()  # before the first step, so that no later resume extends it a second time
        try:
            loop.run()
        except JobError:
            with suppress(JobError):  # the curves of a failed run help to find the cause
                if run and progress.history:
                    write_rows(drafts.workspace(run).history_file, progress.history)
            raise

    def predict(examples: Array) -> dict[str, Array]:
        return loop.engine.score(loop.loader.cut_batch(examples)).predictions

    again = partial(refit, job, loop, start, run) if start and loop.kept_epoch else None
    kept = (loop.kept_epoch, loop.kept_figures)
    return FitResult(progress.history, progress.diagnostics, *kept, predict, job.graph.weights(), again)


def make_loop(job: Job, run: RunDir | None, on_epoch: OnEpoch | None = None) -> Loop:
    precomputed = {precomputed_key(node): backbone_vectors(job, node) for node in job.frozen_backbones}
    keys = list(job.network.model.input)
    padding = Padding.of(job.dataset.encoding, [key for key in job.plan.cut_inputs if key in keys])
    loader = BatchLoader(job.dataset, keys, precomputed, padding=padding, lengths=job.plan.lengths)
    engine = _traced_engine(job, loader)
    folder = run.path if run else None
    callbacks = make_callbacks(job.factory, folder, job.monitor.modes, job.monitor.name, bool(job.environment.resumed))
    state = TrainingState(engine, job.metrics, callbacks)
    workspace = drafts.workspace(run) if run else None
    history_due = 0.0

    def after_epoch(row: dict[str, float]) -> None:
        nonlocal history_due
        _log_epoch(row, job.config.training.epochs)
        if workspace and time.monotonic() > history_due:
            write_rows(workspace.history_file, state.progress.history)
            history_due = time.monotonic() + HISTORY_SECONDS
        if on_epoch:
            on_epoch(row)

    def checkpoint() -> None:
        if workspace:
            _checkpoint(job, loop, workspace)

    loop = Loop(
        job.config.training,
        job.config.seed,
        state,
        loader,
        job.monitor,
        LoopHooks(checkpoint, after_epoch),
        has_batch_callbacks=watches_batches(job.factory),
        checks_callbacks=job.factory.rules.checks_callbacks,
    )
    return loop


def _traced_engine(job: Job, loader: BatchLoader) -> Engine:
    sample = loader.batch(job.dataset.splits["train"][:1])
    autograph = bool(outside_references(job.config))

    def on_xla_failure(cause: str) -> None:
        if job.config.runtime.compile == "xla" and not job.environment.resumed:  # whose config cannot be changed
            problem = f"XLA cannot compile this model: {cause.rstrip('.')}. Use compile: auto or graph."
            raise job.config.error(("runtime", "compile"), problem)

    task = job.dataset.encoding.task
    engine = Engine(task, job.network, job.optimizers, job.plan, job.devices, sample, autograph, on_xla_failure)
    advice = "If your own code needs eager tensors, set runtime.compile: eager."
    with uninterrupted(), job.factory.errors_at(("model",), "the training step cannot be compiled", advice):
        engine.trace()
    job.devices.separate_seeds(job.network.model)
    return engine


def _log_epoch(row: dict[str, float], epochs: int) -> None:
    shown = [name for name in row if name not in ("epoch", "seconds", "learning_rate")]
    figures = "  ".join(f"{name} {format_value(row[name])}" for name in shown)
    log.info(f"Epoch {row['epoch']:>{len(str(epochs))}}/{epochs}  {figures}  ({row['seconds']:.2f} s)")


def _restore(job: Job, loop: Loop, resumption: Resumption) -> bool:
    """Returns whether the run is to train for other epochs than it was planned for."""
    if not resumption.source.checkpoint.exists():
        return False
    loop.state.restore(resumption.source, resumption.source.checkpoint)
    progress = loop.state.progress
    log.info(f"Continuing after epoch {progress.epoch}, step {progress.step}")
    if resumption.planned_epochs == resumption.epochs:
        return False
    resumption.source.refit_checkpoint.unlink(missing_ok=True)
    progress.stopped_early = False
    progress.improved_epoch = progress.epoch
    for callback in loop.state.callbacks:
        if hasattr(callback, "stopped_epoch"):
            callback.wait = 0
    if has_schedule(job.config.optimizer):
        _log_new_schedule(job, loop, resumption)
    return True


def _log_new_schedule(job: Job, loop: Loop, resumption: Resumption) -> None:
    progress = loop.state.progress
    as_planned = make_optimizer(job.factory, resumption.planned_epochs * loop.steps)
    as_planned.variables[0].assign(progress.epoch * loop.steps + progress.step)
    old = learning_rate(as_planned)
    new = learning_rate(loop.optimizer)
    if old == new:
        effect = f"keeps its steps, and goes on from {new:.3g}"
    else:
        effect = f"is stretched over {resumption.epochs} epochs, so the rate goes from {old:.3g} to {new:.3g}"
    log.info(f"The learning rate schedule {effect}")


def _checkpoint(job: Job, loop: Loop, run: RunDir) -> None:
    """The state to resume from, then the best weights so far, so that the run can already predict."""
    state = loop.state
    state.save(run.checkpoint)
    best = dict(zip(map(id, job.network.model.weights), state.best_weights, strict=False))
    with loop.averaged():
        weights = {
            name: best[id(weight)] if id(weight) in best else np.asarray(weight.numpy())
            for name, weight in job.graph.variables.items()
        }
    for outdated in (run.metrics_file, run.model, run.report):
        outdated.unlink(missing_ok=True)
    write_tensors(run.weights, weights)
    if state.progress.history:
        write_rows(run.history_file, state.progress.history)
    run.update(epochs=state.progress.epoch, planned_epochs=job.config.training.epochs, plan=loop.engine.plan)
