"""Builds a config's model, from its inputs to its outputs."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import keras

from dlcli import placement
from dlcli.config.code import is_code, outside_references
from dlcli.config.layers import leaves, top_layers
from dlcli.encoding.encoding import Encoding
from dlcli.errors import listing
from dlcli.events import log
from dlcli.global_state import isolated
from dlcli.model.builder import GraphBuilder
from dlcli.model.device_fit import fit_to_device
from dlcli.model.factory import KerasFactory
from dlcli.model.graph import ModelGraph
from dlcli.model.inputs import data_input_nodes, declared_input_nodes, make_category_tables
from dlcli.model.layer_maker import LayerMaker
from dlcli.model.memory import ParameterBudget
from dlcli.model.nested import InputProbe, NestedLayers, every_layer
from dlcli.model.node import Node, tensors_of
from dlcli.model.outputs import outputs_by_target
from dlcli.model.presets import Presets
from dlcli.model.pretrained import BackboneLoader
from dlcli.out_of_memory import allocating_weights

NETWORK_NAME = "the-network"


@isolated()
def build_model(
    factory: KerasFactory, encoding: Encoding | None, presets: Presets | None = None, device: str | None = None
) -> ModelGraph:
    """A float32 model to look at, or to put weights in. The caller's random generators stay as they were.

    With `presets`, backbones are rebuilt from them and nothing is downloaded. `device` overrides `runtime.device`.
    """
    placement.prepare(factory.config.runtime.device)
    if outside_references(factory.config):  # the user's layers may draw constants that are not saved as weights
        for spec, key in leaves(factory.config):
            if is_code(spec.type):  # imported before seeding, as in training, since a module may seed too
                factory.find("layer", spec.type, (*key, "type"))
        keras.utils.set_random_seed(factory.config.seed)
    device = device or factory.config.runtime.device
    with placement.placed(device), allocating_weights():
        return _build(factory, encoding, precision="float32", replicas=1, presets=presets, device=device)


def build_for_training(
    factory: KerasFactory, encoding: Encoding, precision: str, replicas: int, presets: Presets | None
) -> ModelGraph:
    """Seeds the global random generators, for the first weights and for the training that follows."""
    keras.utils.set_random_seed(factory.config.seed)
    return _build(factory, encoding, precision, replicas, presets, factory.config.runtime.device)


def _build(
    factory: KerasFactory,
    encoding: Encoding | None,
    precision: str,
    replicas: int,
    presets: Presets | None,
    device: str,
) -> ModelGraph:
    config = factory.config
    adapter = encoding.task.adapter(encoding) if encoding else None
    targets = list(adapter.targets) if adapter else []
    synchronized = replicas > 1
    backbones = BackboneLoader(presets)
    budget = ParameterBudget()
    builder = GraphBuilder(LayerMaker(factory, targets, backbones, synchronized), budget)
    inputs = data_input_nodes(config.model, list(adapter.inputs)) if adapter else declared_input_nodes(config)
    with _dtype_policy(precision), budget.watching():
        category_tables = make_category_tables(list(adapter.inputs)) if adapter else {}
        nodes = builder.add_layers(top_layers(config), inputs)
        if encoding:
            outputs = outputs_by_target(config, targets, nodes, builder.unconsumed(nodes))
        else:
            outputs = {node.name: node for node in builder.unconsumed(nodes)}
        if unread := builder.unconsumed(inputs):
            log.warning(f"No layer reads these inputs: {listing(node.name for node in unread)}")
        network = _make_network(inputs, nodes, list(outputs.values()))
    fit_to_device(every_layer(nodes), placement.device_kind(device))
    if factory.rules.inspects_nested_layers:
        NestedLayers(config, targets, synchronized, InputProbe(network, inputs)).check_and_configure(nodes)
    return ModelGraph(encoding, inputs, nodes, outputs, network, category_tables | builder.layers, backbones.presets)


@contextmanager
def _dtype_policy(precision: str) -> Iterator[None]:
    before = keras.config.dtype_policy()
    keras.config.set_dtype_policy(precision)
    try:
        yield
    finally:
        keras.config.set_dtype_policy(before)


def _make_network(inputs: list[Node], nodes: list[Node], outputs: list[Node]) -> Any:
    """A Sequential model where the layers are a plain list, and otherwise a Functional one."""
    is_sequential = len(inputs) == 1 and len(outputs) == 1 and all(map(_fits_sequential, nodes))
    if not is_sequential:
        return keras.Model(tensors_of(inputs), tensors_of(outputs), name=NETWORK_NAME)
    tensor = inputs[0].tensor
    keras_input = keras.Input(tensor.shape[1:], dtype=tensor.dtype)
    layers = [node.layer for node in nodes]
    return keras.Sequential([keras_input, *layers], name=NETWORK_NAME)


def _fits_sequential(node: Node) -> bool:
    """Whether a Sequential model could call it: a layer of its own, on the one tensor before it."""
    assert node.spec and node.call
    if not node.layer or node.is_shared or len(node.outputs) != 1:
        return False
    has_call_arguments = bool(node.call.options) or node.layer_type.endswith("Attention")
    return node.spec.source is None and not has_call_arguments
