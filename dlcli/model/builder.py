"""Connects the config's layers into a graph of nodes."""

import sys
from typing import Any

import keras

from dlcli.columns.inputs import Input
from dlcli.config.document import Key
from dlcli.config.fields import Arguments
from dlcli.config.layers import Placed, block_layers, block_named, wrapped_block
from dlcli.config.merge import fold
from dlcli.config.schema import Layer
from dlcli.model import guards, ranges
from dlcli.model.factory import is_dlcli_layer
from dlcli.model.layer_maker import CallSite, LayerMaker, NewLayer
from dlcli.model.layers import LayerCall
from dlcli.model.memory import ParameterBudget
from dlcli.model.node import INPUT_TYPE, Node, describe_shapes, one_or_list, tensors_of
from dlcli.model.outputs import output_indices
from dlcli.model.scope import Scope

# Keras walks a graph recursively, so a deep model needs more than Python's usual limit.
USUAL_RECURSION_LIMIT = 1000
FRAMES_PER_NODE = 3


class GraphBuilder:
    """Calls each layer of the config on the tensors that it reads, and keeps track of which nodes are read."""

    def __init__(self, maker: LayerMaker, budget: ParameterBudget) -> None:
        self.maker = maker
        self.budget = budget
        self.factory = maker.factory
        self.config = maker.factory.config
        self.layers: dict[str, keras.Layer] = {}  # by the path of config names; blocks are not listed
        self._consumed: set[Node] = set()

    def add_layers(self, placed: Placed, inputs: list[Node], prefix: str = "", ends_model: bool = True) -> list[Node]:
        """The nodes of these layers. `ends_model` says that those which nothing reads are the model's outputs."""
        scope = Scope(self.config, placed, inputs)
        outputs = output_indices(placed) if ends_model else set()
        for index, (spec, key) in enumerate(placed):
            self._add_copies(scope, spec, key, prefix, is_output=index in outputs)
        needed_frames = USUAL_RECURSION_LIMIT + FRAMES_PER_NODE * len(scope.nodes)
        sys.setrecursionlimit(max(sys.getrecursionlimit(), needed_frames))
        return scope.nodes

    def unconsumed(self, nodes: list[Node]) -> list[Node]:
        """Those that no layer so far reads."""
        return [node for node in nodes if node not in self._consumed]

    def _add_copies(self, scope: Scope, spec: Layer, key: Key, prefix: str, is_output: bool) -> None:
        """Add the layer `repeat` times. Each copy after the first reads the one before it."""
        scope.require_free_name(spec, key)
        repeat = int(spec.repeat)
        for copy in range(1, repeat + 1):
            is_last_copy = copy == repeat
            name = scope.new_name(spec, is_last_copy)
            if copy == 1 and spec.source is not None:
                sources, tensors = scope.read(spec.source, key)
            else:
                sources, tensors = scope.read_previous(key)
            self._consumed.update(sources)
            site = CallSite(
                spec=spec,
                key=key,
                name=name,
                path=prefix + name,
                keras_name=scope.keras_name(name),
                sources=sources,
                input_tensors=tensors,
                is_output=is_output and is_last_copy,
            )
            parameters_before = self.budget.parameters
            scope.add(self._make_node(site, reused=scope.by_name.get(spec.reuse) if spec.reuse else None))
            if copy == 2:  # like all the rest it reads a copy, so they will be of its size
                copy_parameters = self.budget.parameters - parameters_before
                with self.factory.errors_at(key, "too big"):
                    self.budget.check(copy_parameters * (repeat - copy))

    def _make_node(self, site: CallSite, reused: Node | None) -> Node:
        with self.factory.errors_at(site.key, _shape_failure(site, reused)):
            new = _shared_layer(reused) if reused else self._make_layer(site)
            if new.weights_owner:
                self.layers[site.path] = new.weights_owner
            self._guard(site, new.call.layer)
            call = _cropping_outside_training(new.call, site.keras_name)
            outputs = keras.tree.flatten(call(site.input_tensors))
            _require_positive_sizes(outputs)
        activation = new.activation or ranges.activation_after(call, [source.activation for source in site.sources])
        return Node(
            name=site.name,
            layer_type=new.layer_type,
            outputs=outputs,
            spec=site.spec,
            key=site.key,
            call=call,
            sources=site.sources,
            input_tensors=site.input_tensors,
            raw_input=_raw_input_after(site.raw_input, new.layer_type, call, outputs[0]),
            activation=activation,
            block_nodes=new.block_nodes,
            is_shared=reused is not None,
        )

    def _make_layer(self, site: CallSite) -> NewLayer:
        if block_name := block_named(self.config, site.spec.type):
            return self._make_block(site, block_name, site.spec.arguments, site.input_tensors, site.keras_name)
        wrapped = wrapped_block(self.config, site.spec)
        if not wrapped or is_dlcli_layer(site.spec.type):
            return self.maker.make(site)
        block_name, arguments = wrapped
        block = self._make_block(site, block_name, arguments, _wrapped_input(site), f"{site.keras_name}_block")
        return self.maker.make_wrapper(site, block)

    def _make_block(
        self, site: CallSite, block_name: str, arguments: Arguments, tensors: Any, keras_name: str
    ) -> NewLayer:
        """The block as a Keras model of its own, for inputs like `tensors`."""
        sources = site.sources
        if isinstance(tensors, dict) and self.factory.rules.matches_block_inputs:
            source_of = dict(zip(sorted(tensors), sources, strict=False))  # Keras goes through a map in sorted order
            sources = [source_of[name] for name in tensors]
        keras_inputs, input_nodes = _block_inputs(tensors, sources)
        placed = [
            (spec.model_copy(update={"target": site.spec.target}), key)
            for spec, key in block_layers(self.config, block_name, arguments, site.key)
        ]
        nodes = self.add_layers(placed, input_nodes, f"{site.path}/", ends_model=site.is_output)
        outputs = self.unconsumed(nodes)
        model = keras.Model(one_or_list(keras_inputs), tensors_of(outputs), name=keras_name)
        if arguments.get("trainable") is False:
            model.trainable = False
        return NewLayer(block_name, LayerCall(model), activation=outputs[0].activation, block_nodes=nodes)

    def _guard(self, site: CallSite, layer: Any) -> None:
        if not layer:
            return
        if reason := guards.refusal_reason(layer, type(layer), site.raw_input, self.maker.targets):
            raise self.config.error(site.key, reason)


def _shape_failure(site: CallSite, reused: Node | None) -> str:
    """How the message begins, should the layer fail."""
    layer_type = reused.layer_type if reused else site.spec.type
    message = f"{layer_type} '{site.name}' cannot take the shape {describe_shapes(site.input_tensors)}"
    if reused:
        message += f", having been built for {describe_shapes(reused.input_tensors)}"
    return message


def _shared_layer(reused: Node) -> NewLayer:
    assert reused.call
    return NewLayer(reused.layer_type, reused.call, activation=reused.activation)


def _wrapped_input(site: CallSite) -> Any:
    """A tensor like the one that a wrapper hands to the layer inside it."""
    tensor = site.input_tensors
    takes_one_step = fold(site.spec.type) == "timedistributed"
    row_shape = tensor.shape[2:] if takes_one_step else tensor.shape[1:]
    return keras.KerasTensor((None, *row_shape), tensor.dtype)


def _block_inputs(tensors: Any, sources: list[Node]) -> tuple[list[Any], list[Node]]:
    """A Keras input for each tensor, and the nodes that the block's layers read: one for each name, or else `input`."""
    outer_tensors = list(tensors.values()) if isinstance(tensors, dict) else keras.tree.flatten(tensors)
    keras_inputs = [
        keras.Input(tensor.shape[1:], dtype=tensor.dtype, name=f"input_{index}")
        for index, tensor in enumerate(outer_tensors)
    ]
    if isinstance(tensors, dict):
        by_name = {name: [keras_input] for name, keras_input in zip(tensors, keras_inputs, strict=True)}
    else:
        by_name = {"input": keras_inputs}
    nodes = [
        Node(
            name,
            INPUT_TYPE,
            by_name[name],
            input_tensors=outer,
            raw_input=source.raw_input,
            activation=source.activation,
        )
        for name, outer, source in zip(by_name, outer_tensors, sources, strict=False)
    ]
    return keras_inputs, nodes


def _cropping_outside_training(call: LayerCall, name: str) -> LayerCall:
    """Outside training Keras's RandomCrop leaves the image whole, so a CenterCrop follows it."""
    if not isinstance(call.layer, keras.layers.RandomCrop):
        return call
    centre_crop = keras.layers.CenterCrop(call.layer.height, call.layer.width)
    return LayerCall(keras.Sequential([call.layer, centre_crop], name=name))


def _require_positive_sizes(outputs: list[Any]) -> None:
    if any(size is not None and size <= 0 for tensor in outputs for size in tensor.shape):
        shape = tuple(outputs[0].shape[1:])
        raise ValueError(f"its output would be {shape}. Use padding: same, or fewer layers that shrink")


def _raw_input_after(raw_input: Input | None, layer_type: str, call: LayerCall, output: Any) -> Input | None:
    """The same input, if the layer has no weights, and leaves ids as ids and floats as floats."""
    if raw_input is None or layer_type.startswith("ops.cast"):
        return None
    if call.layer and call.layer.weights:
        return None
    gives_ids = "int" in output.dtype
    return raw_input if gives_ids == bool(raw_input.id_count) else None
