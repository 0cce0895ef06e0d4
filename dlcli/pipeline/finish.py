"""After the last epoch: the kept model's files, its scores, its fast path and its report."""

import time
from contextlib import suppress
from functools import partial

import numpy as np

from dlcli.data.table import Array
from dlcli.encoding.dataset import Dataset
from dlcli.errors import JobError
from dlcli.evaluation import findings, text
from dlcli.evaluation.diagnostics import about_diagnostics
from dlcli.evaluation.scorer import Evaluation, Scorer
from dlcli.events import log, silenced
from dlcli.inference.batching import Arrays, Forward, in_batches
from dlcli.inference.conversion import checked_onnx
from dlcli.inference.predictor import digest
from dlcli.inference.traced import TracedModel
from dlcli.model import summary
from dlcli.model.build import build_model
from dlcli.model.cost import cost
from dlcli.model.factory import error_summary
from dlcli.model.graph import ModelGraph
from dlcli.model.metrics import keras_metrics
from dlcli.patches.keras_layers import make_portable
from dlcli.pipeline.calibration import Predict, with_calibrated_options, with_corrected_outputs
from dlcli.pipeline.fit import FitResult
from dlcli.pipeline.setup import Job
from dlcli.rundir import drafts
from dlcli.rundir.directory import RunDir, write_rows
from dlcli.rundir.files import atomic, write_bytes, write_json, write_text
from dlcli.rundir.record import OnnxRecord
from dlcli.rundir.tensors import write_tensors
from dlcli.training.plan import scoring_rows

CHECKED_ROWS = 256
GPU_MULTIPLIES = 5e7  # in one row; past this, a GPU predicts faster than ONNX Runtime on the CPU
Weights = dict[str, Array]


def finish(job: Job, fitted: FitResult, refitted: Weights | None, run: RunDir, extras: bool = True) -> Forward:
    """Returns the shipped model as a function. `extras` are the ONNX model and the report.

    Until every file is written the run stays as it was: with its last checkpoint, or its earlier finished model.
    """
    draft = drafts.draft_of(run) if drafts.is_extending(run) else drafts.start_draft(run)
    forward = _write_results(job, fitted, refitted, draft, extras)
    drafts.publish(run)
    return forward


def _write_results(job: Job, fitted: FitResult, refitted: Weights | None, run: RunDir, extras: bool) -> Forward:
    trained = time.perf_counter()
    write_tensors(run.weights, refitted or fitted.weights)
    graph = _in_float32(job)
    graph.assign(fitted.weights)
    batch_rows = scoring_rows(job.devices.kind, cost(graph.nodes))
    graph = with_corrected_outputs(job, graph, batch_rows)
    traced = TracedModel(graph.model, job.dataset.encoding.target_keys, job.config, job.plan.cut_inputs)
    forward = in_batches(traced, batch_rows, job.padding)
    predict = _predictor(job, fitted, forward, is_trained_graph=graph is job.graph)

    assert graph.encoding
    dataset = with_calibrated_options(job, job.dataset.with_targets(graph.encoding.targets), predict)
    dataset.encoding.save(run)
    # Only the last split has examples.
    splits: list[str] = [name for name in ("validation", "test") if name in dataset.splits] or ["train"]
    evaluations = {}
    for split in splits:
        evaluations[split] = _evaluate(job, dataset, split, predict, with_examples=extras and split == splits[-1])
        if refitted and split == "validation":
            write_tensors(run.validated_weights, fitted.weights)
            graph.assign(refitted)
    last = list(evaluations.values())[-1]
    metrics = {split: evaluation.result() for split, evaluation in evaluations.items()}
    write_json(run.metrics_file, metrics)
    _save_keras(graph, run)
    if fitted.diagnostics:
        write_rows(run.diagnostics, fitted.diagnostics)

    messages = [
        *findings.about_scores(last),
        *findings.about_history(fitted.history, fitted.kept_epoch, evaluations.get("validation"), job.monitor.name),
        *about_diagnostics(fitted.diagnostics),
    ]
    described = summary.describe(graph)
    tables = map(text.aligned, text.results(metrics, last.labels()).values())
    notes = [text.refit_note(metrics)] if refitted else []
    paragraphs = [text.aligned(text.layers(described)), text.totals(described), *tables, *notes, *messages]
    write_text(run.summary, "\n\n".join(paragraphs) + "\n")
    run.update(kept_epoch=fitted.kept_epoch, findings=messages, prediction_rows=batch_rows, metric_labels=last.labels())
    if refitted:
        run.update(is_refitted=True)
        log.info(notes[0])

    onnx = _convert(job, run, graph, traced, batch_rows) if extras else OnnxRecord(False, reason="it was not converted")
    converted = time.perf_counter()
    if extras:
        try:
            from dlcli.evaluation.report import write_report

            write_report(run, dataset.encoding, last, metrics, [*messages, *job.data.findings], fitted.diagnostics)
        except Exception as error:
            log.warning(f"The model is saved, but its report failed: {error!r}")
    timings = {
        "training": sum(row["seconds"] for row in fitted.history),
        "finishing": converted - trained,
        "report": time.perf_counter() - converted,
        "total": time.perf_counter() - job.environment.started,
    }
    run.update(status="finished", onnx=onnx, timings={name: round(seconds, 3) for name, seconds in timings.items()})
    return forward


def _in_float32(job: Job) -> ModelGraph:
    """The model as everyone who loads the run will have it: float32, on one device."""
    if job.plan.precision == "float32" and job.devices.name == "single":
        return job.graph
    with silenced():
        return build_model(job.factory, job.dataset.encoding, presets=job.graph.presets)


def _predictor(job: Job, fitted: FitResult, forward: Forward, is_trained_graph: bool) -> Predict:
    if job.frozen_backbones and is_trained_graph and job.dataset.encoding.task.returns_predictions:
        # Training still has the backbones' results.
        score = in_batches(lambda part: fitted.predict(part["examples"]), job.plan.scoring_rows)
        return lambda examples: score({"examples": examples})
    return lambda examples: forward(job.dataset.inputs(examples))


def _evaluate(job: Job, dataset: Dataset, split: str, predict: Predict, with_examples: bool) -> Evaluation:
    scorer = Scorer(job.config, dataset.encoding.targets, partial(keras_metrics, job.factory), with_examples)
    for piece in dataset.pieces(dataset.scored(split)):
        scorer.add(dataset, piece, predict(piece))
    return scorer.evaluation()


def _save_keras(graph: ModelGraph, run: RunDir) -> None:
    try:
        with atomic(run.model) as draft:
            graph.public_model.save(draft)
    except (TypeError, ValueError, NotImplementedError) as error:
        log.warning(
            "Keras cannot serialise this model, so there is no model.keras; dlcli itself does not need it:"
            f" {error_summary(error)}"
        )


def _convert(job: Job, run: RunDir, graph: ModelGraph, traced: TracedModel, batch_rows: int) -> OnnxRecord:
    if job.devices.kind == "gpu":
        if cost(graph.nodes).multiplies > GPU_MULTIPLIES:
            return OnnxRecord(used=False, reason="this model predicts faster on a GPU")
        make_portable(graph.layers.values())
        traced = TracedModel(graph.model, traced.keys, job.config, job.plan.cut_inputs)
    held_out = list(job.dataset.splits.values())[-1]
    spaced = np.linspace(0, len(held_out) - 1, min(CHECKED_ROWS, batch_rows, len(held_out))).astype(int)
    sample = job.dataset.inputs(held_out[spaced])
    try:
        content, cut_inputs = _checked_onnx(job, traced, sample)
    except JobError as error:
        log.info(f"Predictions will use Keras, and start more slowly: {error}")
        return OnnxRecord(used=False, reason=str(error))
    write_bytes(run.onnx, content)
    return OnnxRecord(used=True, digests=[digest(run.onnx), digest(run.weights)], cut_inputs=cut_inputs)


def _checked_onnx(job: Job, traced: TracedModel, sample: Arrays) -> tuple[bytes, list[str]]:
    """The model, and the inputs that it takes at any length. Some operations only convert for a fixed one."""
    targets = job.dataset.encoding.targets
    if job.plan.cut_inputs:
        with suppress(JobError):
            return checked_onnx(traced, targets, sample, job.padding), job.plan.cut_inputs
        traced = TracedModel(traced.model, traced.keys, job.config)
    return checked_onnx(traced, targets, sample), []
