"""Runs a job's loop, and keeps its run directory up to date as it goes."""

import hashlib
import time
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from dlcli import cache
from dlcli.config.code import outside_references
from dlcli.data.table import Array
from dlcli.encoding.dataset import Allocator
from dlcli.errors import JobError
from dlcli.evaluation.text import figure
from dlcli.events import log, progress
from dlcli.inference.predictor import in_batches
from dlcli.inference.traced import TracedModel
from dlcli.model import summary
from dlcli.model.build import ready_key
from dlcli.model.callbacks import make_callbacks, watches_batches
from dlcli.model.graph import Node
from dlcli.model.optimizer import has_schedule, learning_rate, make_optimizer
from dlcli.pipeline.setup import Job
from dlcli.rundir import drafts
from dlcli.rundir.directory import RunDir, write_rows
from dlcli.rundir.tensors import write_tensors
from dlcli.training.batches import BatchLoader
from dlcli.training.engine import Engine
from dlcli.training.loop import Loop
from dlcli.training.plan import scoring_rows
from dlcli.training.signals import uninterrupted
from dlcli.training.state import TrainingState

OnEpoch = Callable[[dict[str, float]], None]


def make_loop(job: Job, run: RunDir | None, on_epoch: OnEpoch | None = None) -> Loop:
    """`run` is where it writes; None writes nothing."""
    dataset, devices, config = job.data.dataset, job.start.devices, job.config
    feed = BatchLoader(
        dataset, list(job.model.input), {ready_key(node): _backbone_results(job, node) for node in job.ready}
    )
    engine = Engine(
        job.model,
        job.objectives,
        job.updater,
        list(job.graph.layers.values()),
        job.plan,
        devices,
        feed.batch(dataset.splits["train"][:1]),
        bool(outside_references(config)),
    )
    advice = "If your own code needs eager tensors, set runtime.compile: eager."
    with uninterrupted(), job.factory.errors_at(("model",), "the training step cannot be compiled", advice):
        engine.trace()
    devices.separate_seeds(job.model)
    state = TrainingState(
        engine,
        job.tallies,
        make_callbacks(
            job.factory, run.path if run else None, job.monitor.modes, job.monitor.name, bool(job.start.resumed)
        ),
    )
    written = [0.0]
    workspace = drafts.workspace(run) if run else None

    def after_epoch(row: dict[str, float]) -> None:
        figures = "  ".join(
            f"{name} {figure(value)}"
            for name, value in row.items()
            if name not in ("epoch", "seconds", "learning_rate")
        )
        log.info(
            f"Epoch {row['epoch']:>{len(str(config.training.epochs))}}/{config.training.epochs}  {figures} "
            f" ({row['seconds']:.2f} s)"
        )
        if workspace and time.monotonic() - written[0] > 2:
            write_rows(workspace.history_file, state.position.history)
            written[0] = time.monotonic()
        if on_epoch:
            on_epoch(row)

    def checkpoint() -> None:
        if workspace:
            _checkpoint(job, loop, workspace)

    loop = Loop(
        config,
        state,
        feed,
        job.monitor,
        job.graph.layers,
        watches_batches(job.factory),
        checkpoint,
        after_epoch,
        job.factory.revision,
    )
    return loop


def fit(
    job: Job,
    run: RunDir | None,
    resumed: RunDir | None = None,
    planned_epochs: int | None = None,
    on_epoch: OnEpoch | None = None,
) -> None:
    devices = job.start.devices
    with devices.explaining(job.config.training.batch_size):
        job.outcome = loop = make_loop(job, run, on_epoch)
        is_extended = False
        if resumed and resumed.checkpoint.exists():
            loop.state.restore(resumed)
            log.info(f"Continuing after epoch {loop.state.position.epoch}, step {loop.state.position.step}")
            if planned_epochs and planned_epochs != job.config.training.epochs:
                _extend(job, loop, planned_epochs)
                is_extended = True
        position = loop.state.position
        devices.require_same(
            "data, batch size and checkpoint",
            (
                job.data.fingerprint,
                job.config.seed,
                job.config.training.batch_size,
                job.plan.block_steps,
                position.epoch,
                position.step,
            ),
        )
        if is_extended:
            loop.checkpoint()  # before the first step, so that no later resume extends it a second time
        try:
            loop.run()
        except JobError:
            with suppress(JobError):  # the curves of a failed run help to find the cause
                if run and position.history:
                    write_rows(drafts.workspace(run).history_file, position.history)
            raise


def _extend(job: Job, loop: Loop, planned_epochs: int) -> None:
    position = loop.state.position
    position.stopped_early, position.improved_epoch = False, position.epoch
    for callback in (callback for callback in loop.state.callbacks if hasattr(callback, "stopped_epoch")):
        callback.wait = 0
    if has_schedule(job.factory):
        before = make_optimizer(job.factory, planned_epochs * loop.steps)
        before.variables[0].assign(position.epoch * loop.steps + position.step)
        old, new = learning_rate(before), learning_rate(job.updater.optimizer)
        effect = (
            f"is stretched over {job.config.training.epochs} epochs, so the rate goes from {old:.3g} to {new:.3g}"
            if old != new
            else f"keeps its steps, and goes on from {new:.3g}"
        )
        log.info(f"The learning rate schedule {effect}")


def _checkpoint(job: Job, loop: Loop, run: RunDir) -> None:
    """The state to resume from, then the best weights so far, so that the run can already predict."""
    state = loop.state
    state.save(run)
    best = dict(zip(map(id, job.model.weights), state.best_weights, strict=False))
    with loop.averaged():
        weights = {
            name: best[id(weight)] if id(weight) in best else np.asarray(weight.numpy())
            for name, weight in job.graph.variables.items()
        }
    for outdated in (run.metrics_file, run.model, run.report):
        outdated.unlink(missing_ok=True)
    write_tensors(run.weights, weights)
    if state.position.history:
        write_rows(run.history_file, state.position.history)
    run.update(epochs=state.position.epoch, planned_epochs=job.config.training.epochs, plan=vars(job.plan))


def _backbone_results(job: Job, node: Node) -> Array:
    """A frozen backbone's vector for every row: computed once, and cached for later runs on the same data."""
    dataset = job.data.dataset
    rows = np.sort(np.concatenate(list(dataset.splits.values())))
    results = Allocator(job.config.runtime.memory_bytes / 4)((len(dataset.table), node.tensor.shape[-1]), np.float32)

    def compute() -> Array:
        forward = in_batches(
            TracedModel(job.graph.up_to(node), ["vector"], job.config),
            scoring_rows(job.start.devices.kind, summary.cost([node])),
        )
        with progress(f"Running {node.name} once", len(rows)) as advance:
            for piece in np.array_split(rows, len(rows) // 64 + 1):
                results[piece] = forward(dataset.inputs(piece))["vector"]
                advance(len(piece))
        return results

    if node.sources[0].kind != "input" or not node.sources[0].origin:
        return compute()
    digest = hashlib.sha256(repr((job.plan.precision, job.graph.presets)).encode())
    for array in (rows, dataset.arrays[node.sources[0].origin.key], *(weight.numpy() for weight in node.layer.weights)):
        digest.update(np.ascontiguousarray(array).data)
    return np.load(cache.entry(digest.hexdigest(), ".npy", lambda path: np.save(path, compute())), mmap_mode="r").view(
        np.ndarray
    )
