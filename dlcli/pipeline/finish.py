"""After the last epoch: the kept model's files, its scores, its fast path and its report."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from dlcli.data.table import Array
from dlcli.errors import JobError
from dlcli.evaluation import findings, text
from dlcli.evaluation.scorer import Scorer
from dlcli.events import log, silenced
from dlcli.inference.conversion import checked_onnx, make_portable
from dlcli.inference.predictor import Forward, digest, in_batches
from dlcli.inference.traced import TracedModel
from dlcli.metrics.state import best_f1_cutoff
from dlcli.model import summary
from dlcli.model.build import ModelGraph, build
from dlcli.model.factory import reason
from dlcli.model.metrics import keras_metrics
from dlcli.pipeline.setup import Job
from dlcli.rundir import drafts
from dlcli.rundir.directory import RunDir, write_rows
from dlcli.rundir.files import atomic, write_bytes, write_json, write_text
from dlcli.rundir.tensors import write_tensors
from dlcli.training.plan import scoring_rows

CHECKED_ROWS = 256
GPU_MULTIPLIES = 5e7  # in one row; past this, a GPU predicts faster than ONNX Runtime on the CPU
Predict = Callable[[Array], dict[str, Array]]


def finish(job: Job, run: RunDir, extras: bool = True) -> Forward:
    """Returns the kept model as a function. `extras` are the ONNX model and the report.

    Until every file is written the run stays as it was: with its last checkpoint, or its earlier finished model.
    """
    draft = drafts.draft_of(run) if drafts.is_extending(run) else drafts.start_draft(run)
    forward = _write_results(job, draft, extras)
    drafts.publish(run)
    return forward


def _write_results(job: Job, run: RunDir, extras: bool) -> Forward:
    trained, position, encoding = time.perf_counter(), job.outcome.state.position, job.data.dataset.encoding
    weights = job.graph.weights()
    write_tensors(run.weights, weights)
    graph = _in_float32(job, weights)
    traced = TracedModel(graph.model, [target.key for target in encoding.targets], job.config)
    cost = summary.cost(graph.nodes)
    rows = scoring_rows(job.start.devices.kind, cost)
    predict = _predictor(job, traced, rows)
    _choose_thresholds(job, predict)
    encoding.save(run)
    scorers = _score(job, predict, extras)
    metrics, last = {split: scorer.result() for split, scorer in scorers.items()}, list(scorers.values())[-1]
    write_json(run.metrics_file, metrics)
    _save_keras(graph, run)
    if position.diagnostics:
        write_rows(run.diagnostics, position.diagnostics)
    kept = job.outcome.kept_epoch
    found = [
        *findings.about_scores(last),
        *findings.about_history(position.history, kept, scorers.get("validation"), job.monitor.name),
        *findings.about_diagnostics(position.diagnostics),
    ]
    described = summary.describe(graph)
    write_text(
        run.summary,
        "\n\n".join(
            [
                text.aligned(text.layers(described)),
                text.totals(described),
                *map(text.aligned, text.results(metrics, last.labels()).values()),
                *found,
            ]
        )
        + "\n",
    )
    run.update(kept_epoch=kept, findings=found, prediction_rows=rows, metric_labels=last.labels())
    onnx = (
        _convert(job, run, graph, traced, rows, cost) if extras else {"used": False, "reason": "it was not converted"}
    )
    converted = time.perf_counter()
    if extras:
        _report(job, run, last, metrics, found)
    timings = {
        "training": sum(row["seconds"] for row in position.history),
        "finishing": converted - trained,
        "report": time.perf_counter() - converted,
        "total": time.perf_counter() - job.start.time,
    }
    run.update(status="finished", onnx=onnx, timings={name: round(seconds, 3) for name, seconds in timings.items()})
    return in_batches(traced, rows)


def _in_float32(job: Job, weights: dict[str, Array]) -> ModelGraph:
    """The model as everyone who loads the run will have it: float32, on one device."""
    if job.plan.precision == "float32" and job.start.devices.name == "single":
        return job.graph
    with silenced():
        graph = build(job.factory, job.data.dataset.encoding, presets=job.graph.presets)
    graph.assign(weights)
    return graph


def _predictor(job: Job, traced: TracedModel, rows: int) -> Predict:
    loop, forward = job.outcome, in_batches(traced, rows)
    if job.ready and traced.model is vars(job.graph).get("model"):  # the backbone's results are already there
        score = in_batches(
            lambda part: loop.engine.score(loop.feed.batch(part["rows"])).predicted, job.plan.scoring_rows
        )
        return lambda piece: score({"rows": piece})
    return lambda piece: forward(job.data.dataset.inputs(piece))


def _choose_thresholds(job: Job, predict: Predict) -> None:
    dataset = job.data.dataset
    for target in dataset.encoding.targets:
        if getattr(job.config.require_data().columns.get(target.name), "threshold", None) == "best_f1":
            rows = dataset.splits["validation"]
            predicted = np.concatenate([predict(piece)[target.key] for piece in dataset.pieces(rows)])
            target.threshold = best_f1_cutoff(dataset.truth(target, rows), predicted)
            log.info(f"{target.name}: the threshold with the best F1 on the validation rows is {target.threshold:.4f}")


def _score(job: Job, predict: Predict, with_examples: bool) -> dict[str, Scorer]:
    dataset, scorers = job.data.dataset, {}
    names: list[str] = [name for name in ("validation", "test") if name in dataset.splits] or ["train"]
    for name in names:
        scorers[name] = Scorer(
            job.config,
            dataset.encoding.targets,
            partial(keras_metrics, job.factory),
            with_examples and name == names[-1],
        )
        for piece in dataset.pieces(dataset.splits[name]):
            scorers[name].add(dataset, piece, predict(piece))
    return scorers


def _save_keras(graph: ModelGraph, run: RunDir) -> None:
    try:
        with atomic(run.model) as draft:
            graph.public_model.save(draft)
    except (TypeError, ValueError, NotImplementedError) as error:
        log.warning(
            "Keras cannot serialise this model, so there is no model.keras; dlcli itself does not need it:"
            f" {reason(error)}"
        )


def _convert(
    job: Job, run: RunDir, graph: ModelGraph, traced: TracedModel, rows: int, cost: dict[str, int]
) -> dict[str, object]:
    dataset = job.data.dataset
    if job.start.devices.kind == "gpu" and cost["multiplies"] > GPU_MULTIPLIES:
        return {"used": False, "reason": "this model predicts faster on a GPU"}
    if job.start.devices.kind == "gpu":
        make_portable(graph)
        traced = TracedModel(graph.model, traced.keys, job.config)
    held = list(dataset.splits.values())[-1]
    sample = dataset.inputs(held[np.linspace(0, len(held) - 1, min(CHECKED_ROWS, rows, len(held))).astype(int)])
    try:
        write_bytes(run.onnx, checked_onnx(traced, dataset.encoding.targets, sample))
    except JobError as error:
        log.info(f"Predictions will use Keras, and start more slowly: {error}")
        return {"used": False, "reason": str(error)}
    return {"used": True, "digests": [digest(run.onnx), digest(run.weights)]}


def _report(job: Job, run: RunDir, scorer: Scorer, metrics: dict[str, Any], found: list[str]) -> None:
    try:
        from dlcli.evaluation.report import write_report

        write_report(
            run,
            job.data.dataset.encoding,
            scorer,
            metrics,
            [*found, *job.data.findings],
            job.outcome.state.position.diagnostics,
        )
    except Exception as error:
        log.warning(f"The model is saved, but its report failed: {error!r}")
