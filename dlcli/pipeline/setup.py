"""From a config and its data to a job that is ready for its first step."""

import math
from dataclasses import dataclass, replace
from typing import Any

import keras

from dlcli.config.code import outside_references
from dlcli.config.schema import Config
from dlcli.encoding.dataset import Dataset
from dlcli.encoding.padding import Padding
from dlcli.errors import Problems, listing
from dlcli.evaluation.metric_choice import reported_metrics, require_suitable
from dlcli.events import log
from dlcli.model import summary, transfer
from dlcli.model.build import build_for_training
from dlcli.model.callbacks import make_callbacks
from dlcli.model.factory import KerasFactory
from dlcli.model.graph import ModelGraph
from dlcli.model.losses import OWN_LABELS
from dlcli.model.metrics import keras_metrics
from dlcli.model.node import Node
from dlcli.model.objective import Objective, make_objective
from dlcli.model.optimizer import has_schedule, make_optimizer
from dlcli.model.presets import Presets
from dlcli.patches.keras_layers import sublayers
from dlcli.pipeline.data import PreparedData, complete
from dlcli.pipeline.environment import Environment
from dlcli.pipeline.planning import choose_precision, plan_job
from dlcli.rundir.directory import RunDir
from dlcli.rundir.record import Plan
from dlcli.rundir.tensors import read_weights
from dlcli.training import cores, weighting
from dlcli.training.devices import Devices
from dlcli.training.forward import Network
from dlcli.training.monitor import Monitor, make_monitor
from dlcli.training.optimizers import Optimizers
from dlcli.training.tables import large_tables
from dlcli.training.tracking import TrackedMetrics
from dlcli.training.update import Updater


@dataclass(frozen=True)
class Job:
    """The third stage: all that training needs."""

    environment: Environment
    factory: KerasFactory  # of the config with everything that the data decided
    data: PreparedData
    graph: ModelGraph
    frozen_backbones: list[Node]  # they run once, before training
    network: Network
    optimizers: Optimizers
    monitor: Monitor
    metrics: list[TrackedMetrics]
    plan: Plan

    @property
    def config(self) -> Config:
        return self.factory.config

    @property
    def dataset(self) -> Dataset:
        return self.data.dataset

    @property
    def devices(self) -> Devices:
        return self.environment.devices

    @property
    def padding(self) -> Padding:
        return Padding.of(self.dataset.encoding, self.plan.cut_inputs)


def set_up(environment: Environment, data: PreparedData) -> Job:
    config = complete(environment.factory.config, data.dataset.table, data.defaults)
    factory = environment.factory.with_config(config)
    devices = environment.devices
    resumed = environment.resumed
    saved_plan = resumed.record().plan if resumed else None
    dataset = data.dataset
    task = dataset.encoding.task

    precision = saved_plan.precision if saved_plan else choose_precision(factory, dataset.encoding, devices)
    presets = _saved_presets(resumed)
    with devices.scope():
        graph = build_for_training(factory, dataset.encoding, precision, devices.replicas, presets)
        frozen_backbones = graph.frozen_backbones() if task.rows_are_examples else []
        model = graph.training_model(frozen_backbones)
    if not model.trainable_weights:
        raise config.error(("model", "layers"), "no layer has weights to train. End with Head.")

    objectives = _objectives(factory, graph, dataset, is_new=not resumed)
    dataset = dataset.with_targets(objective.target for objective in objectives)
    graph = replace(graph, encoding=dataset.encoding)
    if factory.rules.scales_weights:
        dataset = weighting.scale_sample_weights(config.require_data(), dataset)
        objectives = weighting.scale_objectives(config.training, dataset, objectives)
    network = Network(model, graph.layers, graph.named_layers, objectives)

    monitor = make_monitor(factory, task, dataset.encoding.targets, "validation" in dataset.splits)
    make_callbacks(factory, None, monitor.modes, monitor.name)  # only to check them
    metrics = _tracked_metrics(factory, dataset, objectives, monitor)
    plan = plan_job(factory, dataset, graph, frozen_backbones, network, devices, precision, saved_plan)
    with devices.scope(), cores.move_to_update_device(model.variables, plan):
        optimizers = _optimizers(factory, graph, model, dataset, precision, devices, saved_plan)

    if resumed and presets is not None:
        graph.assign(read_weights(resumed))
    transfer.adapt(config.training, graph, dataset)
    if parent := environment.parent:
        transfer.carry_over(graph, read_weights(parent.run), parent.encoding, str(parent.run))
    if outside_references(config) and not frozen_backbones:
        _try_custom_code(factory, network, dataset)

    parameters = summary.describe(graph)["parameters"]
    log.info(f"Model: {parameters:,} parameters. Training on {devices.describe()}: {plan.describe()}")
    data = replace(data, dataset=dataset)
    return Job(environment, factory, data, graph, frozen_backbones, network, optimizers, monitor, metrics, plan)


def _saved_presets(run: RunDir | None) -> Presets | None:
    """What rebuilds a resumed run's backbones, once it has saved their weights."""
    return run.read_json(run.presets) if run and run.presets.exists() and run.weights.exists() else None


def _optimizers(
    factory: KerasFactory,
    graph: ModelGraph,
    model: Any,
    dataset: Dataset,
    precision: str,
    devices: Devices,
    saved_plan: Plan | None,
) -> Optimizers:
    config = factory.config
    steps = config.training.epochs * math.ceil(dataset.epoch_size / config.training.batch_size)
    # In eager mode, the update is Keras's own.
    uses_own_kernels = config.runtime.compile != "eager" or factory.rules.always_bundles
    is_overwritten = any(weight.overwrite_with_gradient for weight in model.trainable_weights)
    may_bundle = factory.rules.always_bundles or (uses_own_kernels and not is_overwritten)
    updaters = {}
    for group, weights in dataset.encoding.task.weight_groups(graph.named_layers, model.trainable_weights).items():
        optimizer = make_optimizer(factory, steps, precision)
        tables = large_tables(optimizer, _embeddings(factory, graph)) if uses_own_kernels else []
        if tables and saved_plan and (saved_plan.replicas > 1) != (devices.replicas > 1):
            raise config.error(
                ("runtime",),
                f"this model's optimizer state only fits the {saved_plan.replicas} device(s) that it was trained on.",
            )
        updaters[group] = Updater(optimizer, weights, tables if devices.replicas == 1 else [], may_bundle)
    return Optimizers(updaters, has_schedule(config.optimizer))


def _embeddings(factory: KerasFactory, graph: ModelGraph) -> list[Any]:
    if not factory.rules.finds_nested_tables:
        return [layer for layer in graph.layers.values() if type(layer) is keras.layers.Embedding]
    layers = (part for layer in graph.layers.values() for part in sublayers(layer))
    return [layer for layer in layers if isinstance(layer, keras.layers.Embedding)]


def _objectives(factory: KerasFactory, graph: ModelGraph, dataset: Dataset, is_new: bool) -> list[Objective]:
    """One for each target, once all that the config says about the target is checked."""
    config = factory.config
    problems = Problems()
    objectives = []
    for target in dataset.encoding.targets:
        with problems.collect():
            objective = make_objective(factory, target, graph.output_of(target))
            objectives.append(objective)
            if is_new:  # a run keeps the metrics that it began with
                require_suitable(config, objective.target)
            keras_metrics(factory, objective.target, reported_metrics(config, objective.target))
            stated = config.require_data().column(target.name)
            option = target.calibrated_option(stated)
            if option and "validation" not in dataset.splits:
                key = ("data", "columns", target.name, option)
                raise config.error(key, f"{stated.options[option]} needs a validation split.")
    problems.raise_any()
    return objectives


def _tracked_metrics(
    factory: KerasFactory, dataset: Dataset, objectives: list[Objective], monitor: Monitor
) -> list[TrackedMetrics]:
    """Each target's, then those whose weighted figures take the place of plain ones."""
    plain = []
    weighted = []
    for objective in objectives:
        target = objective.target
        if metrics := monitor.metrics[target.name]:
            plain.append(TrackedMetrics(target.State(target, metrics, keras_metrics(factory, target, metrics))))
        if factory.rules.scales_weights:
            weighted += weighting.weighted_metrics(factory, dataset, objective, monitor)
    if columns := [monitor.column(each.state.target.name, each.state.metrics[0].name) for each in weighted]:
        log.info(f"In training, {listing(columns)} counts each row by its weight. The final scores do not")
    return plain + weighted


def _try_custom_code(factory: KerasFactory, network: Network, dataset: Dataset) -> None:
    """The user's layers and losses fail here, with their place in the config, and not inside a trace."""
    examples = dataset.splits["train"][:2]
    with factory.errors_at(("model",), "the model fails on the first rows"):
        outputs = network.model(dataset.inputs(examples, list(network.model.input)), training=False)
    for objective in network.objectives:
        with factory.errors_at(objective.choice.key, "the loss fails on the first rows", OWN_LABELS):
            objective.loss(dataset.truth(objective.target, examples), outputs[objective.target.key], None, False)
