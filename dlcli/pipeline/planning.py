"""Measures a job, so that the rules of `training/plan.py` can choose how it runs."""

import math
from dataclasses import replace

import keras

from dlcli.config.schema import Config
from dlcli.encoding.dataset import Dataset
from dlcli.encoding.encoding import Encoding
from dlcli.events import log, silenced
from dlcli.model import memory
from dlcli.model.build import build_model
from dlcli.model.callbacks import watches_batches
from dlcli.model.cost import cost
from dlcli.model.factory import KerasFactory
from dlcli.model.graph import ModelGraph
from dlcli.model.nested import every_layer
from dlcli.model.node import Node, walk
from dlcli.patches.cudnn import uses_cudnn
from dlcli.pipeline.shortcuts import Shortcuts
from dlcli.rundir.record import Plan
from dlcli.training import cores
from dlcli.training.devices import Devices, gpu_capability
from dlcli.training.forward import Network
from dlcli.training.plan import Workload, automatic_precision, make_plan

BYTES_TO_TRAIN = 8  # for each activation: itself, and its gradient


def choose_precision(factory: KerasFactory, encoding: Encoding, devices: Devices) -> str:
    config = factory.config
    if config.runtime.precision != "auto":
        return config.runtime.precision
    with silenced():
        draft = build_model(factory, encoding)
    capability = gpu_capability() if devices.kind == "gpu" else (0, 0)
    trained = cost(draft.without(draft.frozen_backbones()))
    return automatic_precision(devices.kind, capability, config.training.batch_size, trained)


def plan_job(
    factory: KerasFactory,
    dataset: Dataset,
    graph: ModelGraph,
    frozen_backbones: list[Node],
    network: Network,
    devices: Devices,
    precision: str,
    saved: Plan | None,
) -> Plan:
    """A resumed run keeps what it can of its `saved` plan."""
    config = factory.config
    workload = _workload(factory, dataset, graph, frozen_backbones, network, devices)
    if saved:
        return _resumed_plan(config, workload, devices, saved)
    is_float32_on_one_device = precision == "float32" and devices.name == "single"
    shortcuts = Shortcuts(
        factory, dataset, graph, frozen_backbones, list(network.model.input), is_float32_on_one_device
    )
    if devices.kind == "cpu" and devices.replicas == 1 and not workload.batch_bound_loss:
        workload = replace(workload, cores=len(cores.device_names()), can_split=shortcuts.can_split)
    workload = replace(workload, texts=shortcuts.cut_texts())
    return make_plan(config.runtime, config.training, workload, precision, devices.name, devices.threads)


def _resumed_plan(config: Config, workload: Workload, devices: Devices, saved: Plan) -> Plan:
    runtime = config.runtime
    if runtime.compile == "xla" and workload.xla_obstacle:  # its config cannot be changed
        runtime = runtime.model_copy(update={"compile": "graph"})
    plan = make_plan(runtime, config.training, workload, saved.precision, devices.name, devices.threads)
    has_same_count = saved.replicas == devices.replicas
    has_lost_its_cores = bool(saved.shards) and devices.kind != "cpu"
    if has_same_count and not has_lost_its_cores:
        return replace(saved, scoring_rows=min(saved.scoring_rows, plan.scoring_rows))
    log.warning(
        f"The run was trained on {saved.replicas} device(s) and continues on {devices.describe()}, so its rounding will"
        " differ"
    )
    return replace(plan, block_steps=saved.block_steps, cut_inputs=saved.cut_inputs)


def _workload(
    factory: KerasFactory,
    dataset: Dataset,
    graph: ModelGraph,
    frozen_backbones: list[Node],
    network: Network,
    devices: Devices,
) -> Workload:
    training = factory.config.training
    rows = dataset.epoch_size
    row_cost = cost(graph.without(frozen_backbones))
    batch = min(training.batch_size, rows)
    needed = BYTES_TO_TRAIN * batch * (row_cost.activations + row_cost.largest_inner)
    if needed > memory.machine_bytes():
        problem = memory.too_big_message(f"a batch of {batch:,} rows", needed)
        raise training.error(("training", "batch_size"), f"{problem} Use a smaller batch.")
    return Workload(
        device=devices.kind,
        replicas=devices.replicas,
        rows=rows,
        row_bytes=_row_bytes(dataset.encoding, network),
        parameters=sum(math.prod(weight.shape) for weight in network.model.trainable_weights),
        xla_obstacle=_xla_obstacle(factory.config, graph.without(frozen_backbones), devices),
        batch_hooks=watches_batches(factory),
        batch_bound_loss=any(objective.choice.is_batch_bound for objective in network.objectives),
        cost=row_cost,
    )


def _xla_obstacle(config: Config, nodes: list[Node], devices: Devices) -> str | None:
    if devices.replicas > 1:
        return "XLA runs on one device, and this job has several"
    if devices.kind == "gpu" and config.runtime.deterministic:
        return "on a GPU, XLA cannot be deterministic"
    for node in walk(nodes):
        for layer in every_layer([node]):
            if uses_cudnn(layer):
                return f"XLA cannot run cuDNN, which '{node.name}' uses. Give it use_cudnn: false to do without"
            # Keras marks every layer that could use cuDNN.
            if not layer.supports_jit and not isinstance(layer, keras.layers.RNN):
                return f"XLA cannot compile the {type(layer).__name__} of '{node.name}'"
    return None


def _row_bytes(encoding: Encoding, network: Network) -> int:
    """Of one example's inputs, and of its labels and predictions where they travel to or from the device."""
    inputs = network.model.input.values()
    total = sum(math.prod(tensor.shape[1:]) * (1 if tensor.dtype == "uint8" else 4) for tensor in inputs)
    if encoding.task.returns_predictions:
        total += sum(8 * math.prod(target.shape) for target in encoding.targets)
    return total
