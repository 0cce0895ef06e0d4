"""Wires the config's layers into a network."""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import keras

from dlcli.columns.inputs import Input
from dlcli.config.document import Key
from dlcli.config.layers import Placed, block_layers, block_named, wrapped_block
from dlcli.config.merge import fold
from dlcli.config.schema import Layer
from dlcli.encoding.encoding import UniqueNames
from dlcli.errors import listing, suggest
from dlcli.metrics.names import snake_case
from dlcli.model import guards, ranges
from dlcli.model.factory import VALUE_RANGE, KerasFactory
from dlcli.model.head import make_head
from dlcli.model.layers import LayerCall, make_layer_call, position_embedding
from dlcli.model.losses import head_of
from dlcli.model.memory import Budget
from dlcli.model.pretrained import Presets, make_pretrained, preset_arguments
from dlcli.patches.keras_layers import mask_of
from dlcli.targets.base import Target

_BEFORE_WEIGHTS = ("rescaling", "normalization", "reshape", "flatten", "permute", "concatenate", "masking")


@dataclass
class Node:
    """An input, or one call of a layer."""

    name: str
    kind: str
    outputs: list[Any]
    spec: Layer | None = None
    key: Key = ()
    piece: LayerCall | None = None
    sources: list["Node"] = field(default_factory=list)
    fed: Any = None  # the tensors that it was called on
    origin: Input | None = None  # the input that reaches it with no weights between
    activation: str = "linear"
    inner: list["Node"] = field(default_factory=list)  # of a block
    shared: bool = False
    consumed: bool = False

    @property
    def tensor(self) -> Any:
        return self.outputs[0]

    @property
    def layer(self) -> Any:
        return self.piece and self.piece.layer


def walk(nodes: list[Node]) -> Iterator[Node]:
    """Every call of a layer, inside blocks too."""
    for node in nodes:
        yield from walk(node.inner) if node.inner else [node]


@dataclass
class GraphBuilder:
    """Makes each layer of the config, and calls it on the tensors that it reads."""

    factory: KerasFactory
    targets: list[Target]
    presets: Presets
    download: bool
    synchronized: bool
    budget: Budget = field(default_factory=Budget)
    layers: dict[str, Any] = field(default_factory=dict)  # by the path of config names; blocks are not listed

    def wire(self, placed: Placed, inputs: list[Node], prefix: str = "", is_last: bool = True) -> list[Node]:
        """The nodes of these layers. `is_last` says that the unconsumed ones are the model's outputs."""
        known, nodes, keras_name = {node.name: node for node in inputs}, list[Node](), UniqueNames()
        for node in inputs:
            keras_name(node.tensor.name)
        stated, endings = {spec.name for spec, _ in placed}, _endings(placed) if is_last else set()
        counts: dict[str, int] = {}
        for index, (spec, key) in enumerate(placed):
            if spec.name in known:
                raise self.factory.config.error(
                    (*key, "name"), f"'{spec.name}' is the name of an input. Call the layer something else."
                )
            stem = spec.name or spec.reuse or snake_case(re.split("[:.]", spec.type)[-1])
            before = self.budget.parameters
            for copy in range(int(spec.repeat)):
                is_final = copy == int(spec.repeat) - 1
                name = spec.name if spec.name and is_final else stem
                while not (spec.name and is_final) and (name in known or name in stated):
                    counts[stem] = counts.get(stem, 0) + 1
                    name = f"{stem}_{counts[stem]}"
                sources, fed = self._feed(spec if not copy else Layer(type="copy"), key, known, nodes[-1:] or inputs)
                node = Node(name, spec.type, [], spec, key, sources=sources, fed=fed)
                self._call(
                    node, known.get(spec.reuse or ""), prefix + name, keras_name(name), index in endings and is_final
                )
                known[name] = node
                nodes.append(node)
                with self.factory.errors_at(key, "too big"):
                    self.budget.check((self.budget.parameters - before) * (int(spec.repeat) - 2) if copy == 1 else 0)
                before = self.budget.parameters
        sys.setrecursionlimit(max(sys.getrecursionlimit(), 1000 + 3 * len(nodes)))  # Keras walks a graph recursively
        return nodes

    def _feed(self, spec: Layer, key: Key, known: dict[str, Node], previous: list[Node]) -> tuple[list[Node], Any]:
        sources: list[Node] = []

        def pick(reference: str) -> Any:
            match = None if reference in known else re.fullmatch(r"(.*)\[(\d{1,4})\]", reference)
            name, index = (match[1], int(match[2])) if match else (reference, 0)
            if name not in known:
                raise self.factory.config.error(
                    (*key, "from"), f"no input or earlier layer is called '{name}'. {suggest(name, known)}"
                )
            if index >= len(known[name].outputs):
                raise self.factory.config.error(
                    (*key, "from"), f"'{name}' has {len(known[name].outputs)} output(s), counted from 0."
                )
            known[name].consumed = True
            sources.append(known[name])
            return known[name].outputs[index]

        if spec.source is None and len(previous) > 1:
            raise self.factory.config.error(
                key, f"there are several inputs, so say which this layer reads with 'from': {listing(known)}."
            )
        if spec.source is None and previous[0].kind == "input" and len(previous[0].outputs) > 1:
            return [previous[0]], list(previous[0].outputs)
        fed = keras.tree.map_structure(pick, previous[0].name if spec.source is None else spec.source)
        if isinstance(spec.source, dict):
            fed = {name: fed[name] for name in spec.source}
        return sources, fed[0] if isinstance(fed, list) and len(fed) == 1 else fed

    def _call(self, node: Node, reused: Node | None, path: str, name: str, is_output: bool) -> None:
        assert node.spec
        origin = node.sources[0].origin if len(node.sources) == 1 else None
        shapes = " and ".join(str(tuple(tensor.shape[1:])) for tensor in keras.tree.flatten(node.fed))
        if reused:
            node.kind, node.piece, node.shared, node.activation = reused.kind, reused.piece, True, reused.activation
            shapes += (
                ", having been built for"
                f" {' and '.join(str(tuple(t.shape[1:])) for t in keras.tree.flatten(reused.fed))}"
            )
        with self.factory.errors_at(node.key, f"{node.kind} '{node.name}' cannot take the shape {shapes}"):
            if not reused:
                self._make(node, origin, path, name, is_output)
            assert node.piece
            if problem := node.layer and guards.find_problem(node.layer, type(node.layer), origin, self.targets):
                raise self.factory.config.error(node.key, problem)
            if isinstance(node.layer, keras.layers.RandomCrop):  # outside training, Keras leaves the image whole
                node.piece = LayerCall(
                    keras.Sequential(
                        [node.layer, keras.layers.CenterCrop(node.layer.height, node.layer.width)], name=name
                    )
                )
            node.outputs = keras.tree.flatten(node.piece(node.fed))
            if any(size is not None and size <= 0 for tensor in node.outputs for size in tensor.shape):
                raise ValueError(
                    f"its output would be {tuple(node.tensor.shape[1:])}. Use padding: same, or fewer layers that"
                    " shrink"
                )
        if not node.activation:
            node.activation = ranges.activation_after(node.piece, [source.activation for source in node.sources])
        keeps_values = not (node.layer and node.layer.weights) and ("int" in node.tensor.dtype) == bool(
            origin and origin.id_count
        )
        node.origin = origin if keeps_values and not node.kind.startswith("ops.cast") else None

    def _make(self, node: Node, origin: Input | None, path: str, name: str, is_output: bool) -> None:
        """Give the node its piece, and its activation where the piece does not show it."""
        spec, key, config = node.spec, node.key, self.factory.config
        assert spec
        tokens = origin.columns[0].token_sequence if origin else None
        node.activation = ""
        if block := block_named(config, spec.type):
            node.piece = LayerCall(self._block(node, block, spec.arguments, node.fed, path, name, is_output))
            return
        if fold(spec.type) == "head":
            layer, node.activation = make_head(self.factory, self.target_of(node), node.fed, name, spec.arguments, key)
            node.kind, node.piece = "Head", LayerCall(layer)
        elif fold(spec.type) == "pretrained":
            preset, trainable = preset_arguments(config, spec.arguments, key)
            with self.factory.errors_at(key, f"cannot use {preset}"):
                layer = make_pretrained(
                    preset,
                    trainable,
                    self.presets,
                    self.download,
                    node.fed,
                    tokens,
                    name,
                )
            node.kind, node.piece, node.activation = "Pretrained", LayerCall(layer), "linear"
        elif fold(spec.type) == "positionembedding":
            node.kind, node.piece, node.activation = "PositionEmbedding", self._positions(node, path, name), "linear"
            return
        else:
            if wrapped := wrapped_block(config, spec):
                step = keras.KerasTensor(
                    (None, *node.fed.shape[1 + (fold(spec.type) == "timedistributed") :]), node.fed.dtype
                )
                spec = spec.model_copy(
                    update={"layer": self._block(node, *wrapped, step, path, f"{name}_block", is_output)}
                )
            auto = {
                "input_dim": lambda: self._id_count(node, origin),
                **dict.fromkeys(["units", "filters"], lambda: self._units(node)),
            }
            defaults = {
                "value_range": VALUE_RANGE,
                "synchronized": self.synchronized,
                "input_dim": "auto",
                "mask_zero": tokens is not None,
            }
            if is_output or (
                fold(spec.type) in _BEFORE_WEIGHTS and all(t.dtype == "float32" for t in keras.tree.flatten(node.fed))
            ):
                defaults["dtype"] = "float32"
            node.piece = make_layer_call(self.factory, spec, key, name, auto, defaults)
            node.kind = type(node.layer).__name__ if node.layer else spec.type
        if node.layer:
            self.layers[path] = node.layer

    def _block(
        self, node: Node, block: str, arguments: dict[str, Any], fed: Any, path: str, name: str, is_output: bool
    ) -> Any:
        outer = list(fed.values()) if isinstance(fed, dict) else keras.tree.flatten(fed)
        tensors = [
            keras.Input(tensor.shape[1:], dtype=tensor.dtype, name=f"input_{index}")
            for index, tensor in enumerate(outer)
        ]
        groups = (
            {part: [tensor] for part, tensor in zip(fed, tensors, strict=True)}
            if isinstance(fed, dict)
            else {"input": tensors}
        )
        inputs = [
            replace(
                source, name=part, kind="input", outputs=outputs, piece=None, sources=[], inner=[], fed=outer[index]
            )
            for index, ((part, outputs), source) in enumerate(zip(groups.items(), node.sources, strict=False))
        ]
        placed = block_layers(self.factory.config, block, arguments, node.key)
        target = node.spec and node.spec.target
        node.inner = self.wire(
            [(spec.model_copy(update={"target": target}), key) for spec, key in placed], inputs, f"{path}/", is_output
        )
        ends = [inner for inner in node.inner if not inner.consumed]
        node.kind, node.activation = block, ends[0].activation
        outputs = [end.tensor for end in ends]
        model = keras.Model(
            tensors if len(tensors) > 1 else tensors[0], outputs if len(outputs) > 1 else outputs[0], name=name
        )
        if arguments.get("trainable") is False:
            model.trainable = False
        return model

    def _positions(self, node: Node, path: str, name: str) -> LayerCall:
        assert node.spec
        if node.fed.ndim != 3 or node.fed.shape[1] is None:
            raise ValueError("expected (steps, width)")
        source = node.sources[0]
        if source.kind == "input" and mask_of(source.fed) is not None:
            raise ValueError("inside this block it would drop the padding mask. Put it right after the Embedding")
        values = self.factory.arguments(
            keras.layers.Embedding, node.spec.arguments | {"input_dim": 1, "output_dim": 1}, node.key
        )
        options = {part: values[part] for part in node.spec.arguments}

        def table(steps: int, width: int, mask_zero: bool) -> Any:
            if path not in self.layers:
                self.layers[path] = keras.layers.Embedding(steps, width, mask_zero=mask_zero, name=name, **options)
            return self.layers[path]

        return LayerCall(lambda x: position_embedding(x, mask_of(x), table))

    def target_of(self, node: Node) -> Target:
        by_name = {target.name: target for target in self.targets}
        wanted = node.spec.target if node.spec else None
        if not by_name:
            raise self.factory.config.error(
                node.key, "this layer takes its size from the target, so the config needs a 'data' section."
            )
        if wanted and wanted not in by_name:
            raise self.factory.config.error(
                (*node.key, "target"), f"'{wanted}' is no target. {suggest(wanted, by_name)}"
            )
        if not wanted and len(by_name) > 1 and node.name not in by_name:
            raise self.factory.config.error(
                node.key,
                f"there are several targets, so say which '{node.name}' predicts with 'target': {listing(by_name)}.",
            )
        return by_name.get(wanted or node.name, self.targets[0])

    def _units(self, node: Node) -> int:
        target = self.target_of(node)
        is_softmax = node.spec and fold(node.spec.arguments.get("activation")) == "softmax"
        return max(head_of(self.factory, target).units, target.fewest_softmax_units if is_softmax else 1)

    def _id_count(self, node: Node, origin: Input | None) -> int:
        if origin:
            return origin.id_count or 1  # if these are no ids, the guard says so
        raise self.factory.config.error(
            node.key, "input_dim: auto needs this layer to read an input of ids or text. Give a number."
        )


def _endings(placed: Placed) -> set[int]:
    """The layers that nothing consumes, and those that only an activation follows."""
    read = {name.split("[")[0] for spec, _ in placed for name in spec.sources}
    endings: set[int] = set()
    for index in reversed(range(len(placed))):
        spec, following = placed[index][0], placed[index + 1][0] if index + 1 < len(placed) else None
        chained = following is not None and following.source is None
        finishes = (
            following
            and index + 1 in endings
            and fold(following.type) in ("activation", "softmax", "reshape", "flatten")
        )
        if (not chained and spec.name not in read) or (chained and finishes):
            endings.add(index)
    return endings
