"""The whole model: input encoding, the user's network, and outputs in the targets' own terms."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import keras
import numpy as np
from keras import ops

from dlcli.columns.inputs import EMBEDDING_WIDTH, Input
from dlcli.config.code import is_code, outside_references
from dlcli.config.layers import leaves, top_layers
from dlcli.data.table import Array
from dlcli.encoding.encoding import Encoding, UniqueNames
from dlcli.errors import listing
from dlcli.events import log
from dlcli.global_state import isolated
from dlcli.model import nested
from dlcli.model.factory import KerasFactory
from dlcli.model.graph import GraphBuilder, Node
from dlcli.model.objective import decode, is_ensemble
from dlcli.model.pixels import to_byte_scale
from dlcli.model.pretrained import Presets


@dataclass(frozen=True)
class ModelGraph:
    """The config's layers, wired, and the Keras models that put the encoding around them."""

    encoding: Encoding | None
    inputs: list[Node]
    nodes: list[Node]
    outputs: dict[str, Node]  # by the target's key
    network: Any  # the layers that the config names
    layers: dict[str, Any]
    presets: Presets

    def around(self, network: Any, sources: list[Node], float_pixels: bool = False) -> tuple[dict[str, Any], list[Any]]:
        """Call `network` on packed arrays. A source that is no input arrives ready, under its layer's name."""
        fed, seen = dict[str, Any](), []
        for node in sources:
            if node.kind == "input" and node.origin:
                arrays, packed = _packed_inputs(node.origin, float_pixels)
                seen.append(self._encode(node.origin, packed))
            else:
                arrays = {ready_key(node): keras.Input(node.tensor.shape[1:], name=ready_key(node))}
                seen += arrays.values()
            fed |= arrays
        return fed, keras.tree.flatten(network(seen if len(seen) > 1 else seen[0]))

    def _encode(self, item: Input, arrays: dict[str, Any]) -> Any:
        plain = item.preprocess(ops, arrays)
        if not (embedded := item.embedded()):
            return plain
        starts = np.cumsum([0, *embedded.values()], dtype=np.int32)
        ids = ops.take(arrays[item.ids_key], np.array(list(embedded), np.int32), axis=-1) + starts[:-1]
        vectors = ops.reshape(
            self.layers[embedding_path(item)](ids), (-1, *item.shape[:-1], len(embedded) * EMBEDDING_WIDTH)
        )
        return vectors if plain is None else ops.concatenate([plain, vectors], axis=-1)

    @cached_property
    def model(self) -> Any:
        """Packed arrays to predictions: what dlcli itself predicts with, and exports."""
        return self._predicting(self.network, float_pixels=False)

    @cached_property
    def public_model(self) -> Any:
        """`model` as users get it. It checks the scale of its pixels, and augments only when it is told to train."""
        return self._predicting(partial(self.network, training=False), float_pixels=True)

    @isolated()
    def _predicting(self, network: Any, float_pixels: bool) -> Any:
        assert self.encoding
        fed, raw = self.around(network, self.inputs, float_pixels)
        decoded = {
            target.key: keras.layers.Identity(name=target.key, dtype=target.dtype)(
                decode(target, output, is_ensemble(self.outputs[target.key]))
            )
            for target, output in zip(self.encoding.targets, raw, strict=True)
        }
        return keras.Model(fed, decoded if len(decoded) > 1 else next(iter(decoded.values())), name="model")

    @isolated()
    def up_to(self, node: Node) -> Any:
        """Packed arrays to one layer's output."""
        fed, outputs = self.around(keras.Model(_tensors(self.inputs), node.tensor), self.inputs)
        return keras.Model(fed, outputs[0])

    def trainable(self, ready: list[Node]) -> Any:
        """Packed arrays to raw outputs, starting from the `ready` layers' results in place of those layers."""
        needed = list(_sources(list(self.outputs.values()), ready)) if ready else self.inputs
        sources = [node for node in (*self.inputs, *ready) if any(node is other for other in needed)]
        network = keras.Model(_tensors(sources), _tensors(list(self.outputs.values()))) if ready else self.network
        fed, raw = self.around(network, sources)
        return keras.Model(fed, dict(zip(self.outputs, raw, strict=True)), name="training")

    @property
    def named_layers(self) -> dict[str, Any]:
        """The layers and blocks of model.layers."""
        return {node.name: node.layer for node in self.nodes if node.layer}

    def without(self, others: list[Node]) -> list[Node]:
        return [node for node in self.nodes if not any(node is other for other in others)]

    def frozen_backbones(self) -> list[Node]:
        """Those whose result for a row never changes."""

        def is_fixed(node: Node) -> bool:
            if node.kind == "input":
                return True
            varies = node.layer and (node.layer.variables or not type(node.layer).__module__.startswith("keras."))
            return not varies and all(map(is_fixed, node.sources))

        return [
            node
            for node in self.nodes
            if node.kind == "Pretrained" and not node.layer.trainable_weights and all(map(is_fixed, node.sources))
        ]

    @cached_property
    def variables(self) -> dict[str, Any]:
        """Every weight, under its layer's name in the config."""
        named, seen = {}, set()
        for path, layer in self.layers.items():
            counts: dict[str, int] = {}
            for weight in (weight for weight in layer.weights if id(weight) not in seen):
                seen.add(id(weight))
                stem = re.sub(r"^variable_\d+$", "variable", weight.name)
                counts[stem] = counts.get(stem, 0) + 1
                named[f"{path}/{stem}" + (f".{counts[stem]}" if counts[stem] > 1 else "")] = weight
        return named

    def weights(self) -> dict[str, Array]:
        return {name: np.asarray(weight.numpy()) for name, weight in self.variables.items()}

    def assign(self, weights: Mapping[str, Array]) -> None:
        for name, value in weights.items():
            self.variables[name].assign(value)
        for layer in self.layers.values():
            if isinstance(layer, keras.layers.Normalization):
                layer.finalize_state()


def _packed_inputs(item: Input, float_pixels: bool) -> tuple[dict[str, Any], dict[str, Any]]:
    """The Keras inputs for an item's arrays, and those arrays as the item's arithmetic expects them."""
    inputs, packed = {}, {}
    for key, (shape, dtype) in item.specs().items():
        if float_pixels and dtype == "uint8":
            inputs[key] = keras.Input(shape, dtype="float32", name=key)
            packed[key] = to_byte_scale(inputs[key])
        else:
            inputs[key] = packed[key] = keras.Input(shape, dtype=dtype, name=key)
    return inputs, packed


def ready_key(node: Node) -> str:
    return f"ready-{UniqueNames()(node.name)}-{node.key[-1]}"


def embedding_path(item: Input) -> str:
    return f"{item.name}:categories"


def _tensors(nodes: list[Node]) -> Any:
    return [node.tensor for node in nodes] if len(nodes) > 1 else nodes[0].tensor


def _sources(nodes: list[Node], ready: list[Node]) -> Iterator[Node]:
    stops, seen = set(map(id, ready)), set()
    while nodes:
        if id(node := nodes.pop()) not in seen:
            seen.add(id(node))
            if id(node) in stops or not node.sources:
                yield node
            else:
                nodes += node.sources


@contextmanager
def _policy(precision: str) -> Iterator[None]:
    before = keras.config.dtype_policy()
    keras.config.set_dtype_policy(precision)
    try:
        yield
    finally:
        keras.config.set_dtype_policy(before)


@isolated()
def build(factory: KerasFactory, encoding: Encoding | None, presets: Presets | None = None) -> ModelGraph:
    """A float32 model to look at, or to put weights in. The caller's random generators stay as they were.

    With `presets`, backbones are rebuilt from them and nothing is downloaded.
    """
    if outside_references(factory.config):  # the user's layers may draw constants that are not saved as weights
        for spec, key in leaves(factory.config):
            if is_code(spec.type):  # imported before seeding, as in training, since a module may seed too
                factory.find("layer", spec.type, (*key, "type"))
        keras.utils.set_random_seed(factory.config.seed)
    return _build(factory, encoding, "float32", 1, presets)


def build_for_training(
    factory: KerasFactory, encoding: Encoding, precision: str, replicas: int, presets: Presets | None
) -> ModelGraph:
    """Seeds the global random generators, for the first weights and for the training that follows."""
    keras.utils.set_random_seed(factory.config.seed)
    return _build(factory, encoding, precision, replicas, presets)


def _build(
    factory: KerasFactory, encoding: Encoding | None, precision: str, replicas: int, presets: Presets | None
) -> ModelGraph:
    config = factory.config
    builder = GraphBuilder(factory, encoding.targets if encoding else [], presets or {}, presets is None, replicas > 1)
    inputs = _input_nodes(factory, encoding)
    with _policy(precision), builder.budget.watching():
        for item in (item for item in (encoding.inputs if encoding else []) if item.embedded()):
            table = keras.layers.Embedding(
                sum(item.embedded().values()), EMBEDDING_WIDTH, dtype="float32", name=f"{item.key}_categories"
            )
            table.build()
            builder.layers[embedding_path(item)] = table
        nodes = builder.wire(top_layers(config), inputs)
        outputs = _outputs(builder, nodes) if encoding else {node.name: node for node in nodes if not node.consumed}
        if unused := [node.name for node in inputs if not node.consumed]:
            log.warning(f"No layer reads these inputs: {listing(unused)}")
        if len(inputs) == len(outputs) == 1 and all(map(_just_follows, nodes)):
            source = keras.Input(inputs[0].tensor.shape[1:], dtype=inputs[0].tensor.dtype)
            network = keras.Sequential([source, *(node.layer for node in nodes)], name="the-network")
        else:
            network = keras.Model(_tensors(inputs), _tensors(list(outputs.values())), name="the-network")
    if factory.rules.inspects_nested_layers:
        nested.check_and_configure(builder, inputs, nodes, network)
    return ModelGraph(encoding, inputs, nodes, outputs, network, builder.layers, builder.presets)


def _just_follows(node: Node) -> bool:
    """Whether a Sequential model could call it: a layer of its own, on the one tensor before it."""
    assert node.spec and node.piece
    wired = node.spec.source is not None or node.shared or node.piece.options or node.kind.endswith("Attention")
    return bool(node.layer) and not wired and len(node.outputs) == 1


def _input_nodes(factory: KerasFactory, encoding: Encoding | None) -> list[Node]:
    config = factory.config
    declared = (config.model and config.model.inputs) or {}
    if not encoding:
        if not declared:
            raise config.error(("model",), "with no 'data', give the shapes in model.inputs, such as {x: [64]}.")
        names = UniqueNames()
        return [Node(name, "input", [keras.Input(tuple(shape), name=names(name))]) for name, shape in declared.items()]
    shapes = {item.name: item.shape for item in encoding.inputs}
    for name, shape in declared.items():
        if (
            name not in shapes
            or len(shape) != len(shapes[name])
            or any(a not in (None, b) for a, b in zip(shape, shapes[name], strict=True))
        ):
            raise config.error(
                ("model", "inputs", name),
                f"declared as {tuple(shape)}, but the data gives {shapes}. With data, model.inputs can be left out.",
            )
    return [
        Node(
            item.name,
            "input",
            [keras.Input(item.shape, dtype="int32" if item.id_count else "float32", name=item.key)],
            origin=item,
        )
        for item in encoding.inputs
    ]


def _outputs(builder: GraphBuilder, nodes: list[Node]) -> dict[str, Node]:
    config, found = builder.factory.config, dict[str, Node]()
    ends = [node for node in nodes if not node.consumed]
    claimed = {builder.target_of(node).name for node in ends}
    # A layer that others read is an output too, if it is the last to name a target that nothing else predicts.
    marked = {
        node.spec.target: node for node in nodes if node.spec and node.spec.target and node.spec.target not in claimed
    }
    for node in (*ends, *marked.values()):
        target = builder.target_of(node)
        if target.key in found:
            first = found[target.key]
            raise config.error(
                first.key,
                f"nothing reads '{first.name}', so both it and '{node.name}' would predict '{target.name}'. Check the"
                " 'from' keys.",
            )
        found[target.key] = node
    if absent := [target.name for target in builder.targets if target.key not in found]:
        raise config.error(
            ("model", "layers"),
            f"no layer predicts '{absent[0]}'. Add {{type: Head, from: LAYER, target: {absent[0]}}}.",
        )
    return {target.key: found[target.key] for target in builder.targets}
