"""The names in one list of layers: what each layer is called, and what its `from` refers to."""

import re
from collections import Counter
from typing import Any, NamedTuple

import keras

from dlcli.config.document import Key
from dlcli.config.fields import LocatedSection
from dlcli.config.layers import Placed
from dlcli.config.schema import Layer
from dlcli.encoding.encoding import UniqueNames
from dlcli.errors import listing, suggest
from dlcli.metrics.names import snake_case
from dlcli.model.node import Node

_INDEXED_OUTPUT = re.compile(r"(.*)\[(\d{1,4})\]")  # such as gru[1]


class LayerInputs(NamedTuple):
    """What a layer reads."""

    sources: list[Node]
    tensors: Any  # one tensor, a list, or a dict by argument


class Scope:
    """The inputs and the nodes so far of `model.layers`, or of one use of a block."""

    def __init__(self, config: LocatedSection, placed: Placed, inputs: list[Node]) -> None:
        self.config = config
        self.inputs = inputs
        self.nodes: list[Node] = []
        self.by_name = {node.name: node for node in inputs}
        self.keras_name = UniqueNames()
        for node in inputs:
            self.keras_name(node.tensor.name)  # so that no layer takes it
        self._stated_names = {spec.name for spec, _ in placed}
        self._last_suffix: Counter[str] = Counter()

    def add(self, node: Node) -> None:
        self.by_name[node.name] = node
        self.nodes.append(node)

    def require_free_name(self, spec: Layer, key: Key) -> None:
        if spec.name in self.by_name:
            raise self.config.error(
                (*key, "name"), f"'{spec.name}' is the name of an input. Call the layer something else."
            )

    def new_name(self, spec: Layer, is_last_copy: bool) -> str:
        """A stated name goes to the last copy of a repeated layer. Other names are numbered, as Keras does."""
        if spec.name and is_last_copy:
            return spec.name
        class_name = re.split("[:.]", spec.type)[-1]
        stem = spec.name or spec.reuse or snake_case(class_name)
        name = stem
        while name in self.by_name or name in self._stated_names:
            self._last_suffix[stem] += 1
            name = f"{stem}_{self._last_suffix[stem]}"
        return name

    def read_previous(self, key: Key) -> LayerInputs:
        """What a layer with no `from` reads: the layer above it, or else the only input."""
        if not self.nodes and len(self.inputs) > 1:
            raise self.config.error(
                key, f"there are several inputs, so say which this layer reads with 'from': {listing(self.by_name)}."
            )
        previous = self.nodes[-1] if self.nodes else self.inputs[0]
        if previous.is_input and len(previous.outputs) > 1:  # a block that was given several tensors
            return LayerInputs([previous], list(previous.outputs))
        return LayerInputs([previous], previous.tensor)

    def read(self, references: str | list[str] | dict[str, str | list[str]], key: Key) -> LayerInputs:
        """What a layer reads, given its `from`."""
        sources = []

        def tensor_of(reference: str) -> Any:
            source, index = self._resolve(reference, (*key, "from"))
            sources.append(source)
            return source.outputs[index]

        tensors = keras.tree.map_structure(tensor_of, references)
        if isinstance(references, dict):
            tensors = {name: tensors[name] for name in references}  # in the config's order
        elif isinstance(tensors, list) and len(tensors) == 1:
            tensors = tensors[0]
        return LayerInputs(sources, tensors)

    def _resolve(self, reference: str, key: Key) -> tuple[Node, int]:
        """The node that `name` or `name[index]` refers to, and which of its outputs."""
        name = reference
        index = 0
        indexed = _INDEXED_OUTPUT.fullmatch(reference)
        if indexed and reference not in self.by_name:
            name = indexed[1]
            index = int(indexed[2])
        if name not in self.by_name:
            raise self.config.error(key, f"no input or earlier layer is called '{name}'. {suggest(name, self.by_name)}")
        node = self.by_name[name]
        if index >= len(node.outputs):
            raise self.config.error(key, f"'{name}' has {len(node.outputs)} output(s), counted from 0.")
        return node, index
