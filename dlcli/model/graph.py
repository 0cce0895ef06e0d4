"""A built model: input encoding, the user's network, and outputs in the targets' own terms."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import keras
import numpy as np

from dlcli.columns.inputs import Tensors
from dlcli.data.table import Array
from dlcli.encoding.encoding import Encoding, UniqueNames
from dlcli.global_state import isolated
from dlcli.model.guards import is_from_keras
from dlcli.model.inputs import encode_input, packed_inputs
from dlcli.model.node import Node, one_or_list, tensors_of
from dlcli.model.objective import decode, is_ensemble
from dlcli.model.presets import Presets
from dlcli.targets.base import Target
from dlcli.tasks.adapter import Adapter


class _Call(NamedTuple):
    """The network, called on Keras inputs for the packed arrays."""

    inputs: Tensors
    outputs: list[Any]
    context: Any  # of the task's adapter


@dataclass(frozen=True)
class ModelGraph:
    """The config's layers, connected, and the Keras models that put the encoding around them."""

    encoding: Encoding | None
    inputs: list[Node]
    nodes: list[Node]
    outputs: dict[str, Node]  # by the key of each of the adapter's targets
    network: Any  # the layers that the config names
    layers: dict[str, keras.Layer]  # by the path of config names; blocks are not listed
    presets: Presets

    @cached_property
    def model(self) -> Any:
        """Packed arrays to predictions: what dlcli itself predicts with, and exports."""
        return self._prediction_model(self.network, float_pixels=False)

    @cached_property
    def public_model(self) -> Any:
        """`model` as users get it. It checks the scale of its pixels, and augments only when it is told to train."""
        return self._prediction_model(partial(self.network, training=False), float_pixels=True)

    @isolated()
    def intermediate_model(self, node: Node) -> Any:
        """Packed arrays to one layer's output."""
        network = keras.Model(tensors_of(self.inputs), node.tensor)
        call = self._call_with_encoding(network, self.inputs)
        return keras.Model(call.inputs, call.outputs[0])

    def training_model(self, precomputed: list[Node]) -> Any:
        """Packed arrays to raw outputs. It takes the results of the `precomputed` layers in place of those layers."""
        sources = self.inputs
        network = self.network
        if precomputed:
            output_nodes = list(self.outputs.values())
            needed = _ancestors(output_nodes, stop_at=precomputed)
            sources = [node for node in (*self.inputs, *precomputed) if node in needed]
            network = keras.Model(tensors_of(sources), tensors_of(output_nodes))
        call = self._call_with_encoding(network, sources)
        return keras.Model(call.inputs, self._by_target(call), name="training")

    @isolated()
    def _prediction_model(self, network: Any, float_pixels: bool) -> Any:
        assert self.encoding
        call = self._call_with_encoding(network, self.inputs, float_pixels)
        outputs = self._by_target(call)
        predictions = {}
        for target in self.encoding.targets:
            name_output = keras.layers.Identity(name=target.key, dtype=target.dtype)
            predictions[target.key] = name_output(
                decode(target, outputs[target.key], is_ensemble(self.output_of(target)))
            )
        if len(predictions) > 1:
            return keras.Model(call.inputs, predictions, name="model")
        (prediction,) = predictions.values()
        return keras.Model(call.inputs, prediction, name="model")

    def _call_with_encoding(self, network: Any, sources: list[Node], float_pixels: bool = False) -> _Call:
        """A source that is no input is precomputed."""
        assert self.encoding
        unread = {node.name for node in self.inputs if node not in sources}
        keras_inputs: Tensors = {}
        packed: Tensors = {}
        for item in self.encoding.inputs:
            if item.name not in unread:
                own_inputs, own_packed = packed_inputs(item, float_pixels)
                keras_inputs |= own_inputs
                packed |= own_packed
        packed, context = self.adapter.before(keras.ops, packed)
        network_inputs = []
        for node in sources:
            if node.is_input and node.raw_input:
                tensor = encode_input(node.raw_input, packed, self.layers)
            else:
                key = precomputed_key(node)
                tensor = keras.Input(node.tensor.shape[1:], name=key)
                keras_inputs[key] = tensor
            network_inputs.append(tensor)
        return _Call(keras_inputs, keras.tree.flatten(network(one_or_list(network_inputs))), context)

    def _by_target(self, call: _Call) -> Tensors:
        return self.adapter.after(keras.ops, dict(zip(self.outputs, call.outputs, strict=True)), call.context)

    @cached_property
    def adapter(self) -> Adapter:
        assert self.encoding
        return self.encoding.task.adapter(self.encoding)

    def output_of(self, target: Target) -> Node:
        return self.outputs[self.adapter.output_key(target)]

    @property
    def named_layers(self) -> dict[str, keras.Layer]:
        """The layers and blocks of model.layers."""
        return {node.name: node.layer for node in self.nodes if node.layer}

    def without(self, others: list[Node]) -> list[Node]:
        return [node for node in self.nodes if node not in others]

    def frozen_backbones(self) -> list[Node]:
        """Those whose result for a row never changes."""
        backbones = [node for node in self.nodes if node.layer_type == "Pretrained"]
        return [node for node in backbones if not node.layer.trainable_weights and all(map(_is_constant, node.sources))]

    @cached_property
    def variables(self) -> dict[str, keras.Variable]:
        """Every weight, under its layer's name in the config. A layer's second `kernel` is `kernel.2`."""
        variables = {}
        seen_ids = set()
        for path, layer in self.layers.items():
            counts: Counter[str] = Counter()
            for weight in layer.weights:
                if id(weight) in seen_ids:
                    continue
                seen_ids.add(id(weight))
                stem = re.sub(r"^variable_\d+$", "variable", weight.name)  # Keras numbers these across the process
                counts[stem] += 1
                suffix = f".{counts[stem]}" if counts[stem] > 1 else ""
                variables[f"{path}/{stem}{suffix}"] = weight
        return variables

    def weights(self) -> dict[str, Array]:
        return {name: np.asarray(weight.numpy()) for name, weight in self.variables.items()}

    def assign(self, weights: Mapping[str, Array]) -> None:
        for name, value in weights.items():
            self.variables[name].assign(value)
        for layer in self.layers.values():
            if isinstance(layer, keras.layers.Normalization):
                layer.finalize_state()


def precomputed_key(node: Node) -> str:
    """The name of the training model's input that takes this layer's results."""
    keras_name = UniqueNames()(node.name)
    index = node.key[-1]
    return f"ready-{keras_name}-{index}"


def _is_constant(node: Node) -> bool:
    """Whether it gives the same for a row in every epoch. The user's own layer might not."""
    if node.is_input:
        return True
    if node.layer and (node.layer.variables or not is_from_keras(type(node.layer))):
        return False
    return all(map(_is_constant, node.sources))


def _ancestors(nodes: list[Node], stop_at: list[Node]) -> set[Node]:
    """The nodes and all that they are computed from, going no further back than `stop_at`."""
    ancestors = set()
    pending = list(nodes)
    while pending:
        node = pending.pop()
        if node in ancestors:
            continue
        ancestors.add(node)
        if node not in stop_at:
            pending += node.sources
    return ancestors
