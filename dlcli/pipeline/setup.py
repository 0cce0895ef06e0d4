"""From a config and its data to a job that is ready for its first step."""

import math
import time
from dataclasses import dataclass, replace
from typing import Any

from dlcli.config.code import outside_references
from dlcli.config.schema import Config
from dlcli.encoding.dataset import Dataset
from dlcli.encoding.encoding import Encoding
from dlcli.errors import Problems, listing
from dlcli.events import log, silenced
from dlcli.global_state import use_keras_defaults
from dlcli.inference.predictor import Predictor
from dlcli.metrics.names import reported, require_suitable
from dlcli.metrics.state import MetricState
from dlcli.model import memory, summary, transfer
from dlcli.model.build import ModelGraph, build, build_for_training
from dlcli.model.callbacks import make_callbacks, watches_batches
from dlcli.model.check import check_objects
from dlcli.model.factory import KerasFactory
from dlcli.model.graph import Node, walk
from dlcli.model.losses import OWN_LABELS
from dlcli.model.metrics import keras_metrics
from dlcli.model.objective import Objective, make_objective
from dlcli.model.optimizer import make_optimizer
from dlcli.pipeline.data import Data
from dlcli.rundir.directory import RunDir
from dlcli.rundir.lookup import find_run
from dlcli.rundir.tensors import read_weights
from dlcli.training import devices as hardware
from dlcli.training import weighting
from dlcli.training.monitor import Monitor, make_monitor
from dlcli.training.plan import Plan, Workload, automatic_precision, make_plan
from dlcli.training.tables import large_tables
from dlcli.training.update import Updater


@dataclass
class Start:
    factory: KerasFactory
    devices: hardware.Devices
    resumed: RunDir | None
    parent: Predictor | None  # the run of training.init_from
    time: float

    @property
    def earlier(self) -> Encoding | None:
        return self.parent.encoding if self.parent else None


@dataclass
class Job:
    start: Start
    config: Config  # with everything that the data decided
    factory: KerasFactory
    data: Data
    graph: ModelGraph
    ready: list[Node]  # frozen backbones, which run once
    model: Any  # what trains
    objectives: list[Objective]
    updater: Updater
    monitor: Monitor
    tallies: list[MetricState]
    plan: Plan
    outcome: Any = None  # the loop, once it has run


def begin(config: Config, resumed: RunDir | None = None) -> Start:
    started, parent = time.perf_counter(), None
    devices = hardware.start(config, resumed.record()["plan"]["threads"] if resumed else None)
    use_keras_defaults()
    factory = KerasFactory.of_run(config, resumed.record()) if resumed else KerasFactory(config)
    check_objects(factory)
    if config.training.init_from and not (resumed and resumed.checkpoint.exists()):
        parent = Predictor(
            find_run(config.training.init_from), trust_code=True
        )  # only its encoders and weights are read
    return Start(factory, devices, resumed, parent, started)


def set_up(start: Start, data: Data) -> Job:
    config, dataset, devices, run = (
        data.complete(start.factory.config),
        data.dataset,
        start.devices,
        start.resumed,
    )
    factory, encoding, rows = start.factory.with_config(config), dataset.encoding, len(dataset.splits["train"])
    saved = Plan(**run.record()["plan"]) if run else None
    precision = saved.precision if saved else _precision(factory, encoding, devices)
    presets = run.read_json(run.presets) if run and run.presets.exists() and run.weights.exists() else None
    with devices.scope():
        graph = build_for_training(factory, encoding, precision, devices.replicas, presets)
        ready = [] if encoding.window else graph.frozen_backbones()
        model = graph.trainable(ready)
        optimizer = make_optimizer(
            factory, config.training.epochs * math.ceil(rows / config.training.batch_size), precision
        )
        if not model.trainable_weights:
            raise config.error(("model", "layers"), "no layer has weights to train. End with Head.")
        tables = large_tables(optimizer, list(graph.layers.values()))
        if tables and saved and (saved.replicas > 1) != (devices.replicas > 1):
            raise config.error(
                ("runtime",),
                f"this model's optimizer state only fits the {saved.replicas} device(s) that it was trained on.",
            )
        updater = Updater(
            optimizer, model.trainable_weights, tables if devices.replicas == 1 else [], _may_bundle(factory, model)
        )
    problems, objectives = Problems(), []
    for target in encoding.targets:
        with problems.collect():
            objectives.append(make_objective(factory, target, graph.outputs[target.key]))
            if not run:  # a run keeps the metrics that it began with
                require_suitable(config, target)
            keras_metrics(factory, target, reported(config, target))
            if (
                getattr(config.require_data().columns.get(target.name), "threshold", None) == "best_f1"
                and "validation" not in dataset.splits
            ):
                raise config.error(("data", "columns", target.name, "threshold"), "best_f1 needs a validation split.")
    problems.raise_any()
    if factory.revision > 1:
        dataset = weighting.scale_sample_weights(config, dataset)
        data = replace(data, dataset=dataset)
        objectives = weighting.scale_objectives(config, dataset, objectives)
    monitor = make_monitor(factory, encoding.targets, "validation" in dataset.splits)
    make_callbacks(factory, None, monitor.modes, monitor.name)
    tallies = _tallies(factory, dataset, objectives, monitor)
    plan = make_plan(
        config,
        _workload(factory, data, graph, ready, model, objectives, devices),
        precision,
        devices.name,
        devices.threads,
    )
    if saved and saved.replicas == devices.replicas:
        plan = replace(saved, scoring_rows=min(saved.scoring_rows, plan.scoring_rows))
    elif saved:
        log.warning(
            f"The run was trained on {saved.replicas} device(s) and continues on {devices.replicas}, so its rounding"
            " will differ"
        )
        plan = replace(plan, block_steps=saved.block_steps)
    if presets is not None and run:
        graph.assign(read_weights(run))
    transfer.adapt(factory, graph, dataset)
    if start.parent:
        transfer.carry_over(graph, read_weights(start.parent.run), start.parent.encoding, str(start.parent.run))
    job = Job(start, config, factory, data, graph, ready, model, objectives, updater, monitor, tallies, plan)
    if outside_references(config) and not ready:
        _try_custom_code(job)
    log.info(
        f"Model: {summary.describe(graph)['parameters']:,} parameters. Training on {devices.describe()}:"
        f" {plan.describe()}"
    )
    return job


def _may_bundle(factory: KerasFactory, model: Any) -> bool:
    """One update cannot serve weights that their gradient replaces, or that get a gradient in only some steps."""
    if factory.revision == 1:  # its checkpoint holds the bundle's state
        return True
    gradients_vary = factory.config.runtime.compile == "eager" and outside_references(factory.config)
    return not gradients_vary and not any(weight.overwrite_with_gradient for weight in model.trainable_weights)


def _tallies(
    factory: KerasFactory, dataset: Dataset, objectives: list[Objective], monitor: Monitor
) -> list[MetricState]:
    """A tally for each target, then those whose weighted figures take the place of plain ones."""
    plain, weighted = [], []
    for objective in objectives:
        metrics = monitor.metrics[objective.target.name]
        plain.append(MetricState(objective.target, metrics, keras_metrics(factory, objective.target, metrics)))
        if factory.revision > 1:
            weighted += weighting.weighted_tallies(factory, dataset, objective, monitor)
    if columns := [monitor.column(tally.target.name, tally.metrics[0].name) for tally in weighted]:
        log.info(f"In training, {listing(columns)} counts each row by its weight. The final scores do not")
    return plain + weighted


def _precision(factory: KerasFactory, encoding: Encoding, devices: hardware.Devices) -> str:
    config = factory.config
    if config.runtime.precision != "auto":
        return config.runtime.precision
    with silenced():
        draft = build(factory, encoding)
    frozen = set(map(id, draft.frozen_backbones()))
    cost = summary.cost([node for node in draft.nodes if id(node) not in frozen])
    return automatic_precision(
        devices.kind, hardware.gpu_capability() if devices.kind == "gpu" else (0, 0), config.training.batch_size, cost
    )


def _workload(
    factory: KerasFactory,
    data: Data,
    graph: ModelGraph,
    ready: list[Node],
    model: Any,
    objectives: list[Objective],
    devices: hardware.Devices,
) -> Workload:
    config, rows = factory.config, len(data.dataset.splits["train"])
    cost = summary.cost([node for node in graph.nodes if id(node) not in set(map(id, ready))])
    cells = sum(math.prod(tensor.shape[1:]) * (1 if tensor.dtype == "uint8" else 4) for tensor in model.input.values())
    batch = min(config.training.batch_size, rows)
    if (needed := 8 * batch * (cost["activations"] + cost["largest_inner"])) > memory.machine_bytes():
        raise config.error(
            ("training", "batch_size"), memory.too_big(f"a batch of {batch:,} rows", needed) + " Use a smaller batch."
        )
    return Workload(
        device=devices.kind,
        replicas=devices.replicas,
        rows=rows,
        row_bytes=cells + sum(8 * math.prod(objective.target.shape) for objective in objectives),
        parameters=sum(math.prod(weight.shape) for weight in model.trainable_weights),
        supports_jit=all(getattr(node.layer, "supports_jit", True) for node in walk(graph.nodes)),
        batch_hooks=watches_batches(factory),
        batch_bound_loss=any(objective.choice.is_batch_bound for objective in objectives),
        **cost,
    )


def _try_custom_code(job: Job) -> None:
    """The user's layers and losses fail here, with their place in the config, and not inside a trace."""
    dataset = job.data.dataset
    rows = dataset.splits["train"][:2]
    with job.factory.errors_at(("model",), "the model fails on the first rows"):
        raw = job.model(dataset.inputs(rows, list(job.model.input)), training=False)
    for objective in job.objectives:
        with job.factory.errors_at(objective.choice.key, "the loss fails on the first rows", OWN_LABELS):
            objective.loss(dataset.truth(objective.target, rows), raw[objective.target.key], None, False)
