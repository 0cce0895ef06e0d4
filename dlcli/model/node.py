"""The nodes of a model's graph."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import keras

from dlcli.columns.inputs import Input
from dlcli.config.document import Key
from dlcli.config.schema import Layer
from dlcli.model.layers import LayerCall

INPUT_TYPE = "input"


@dataclass(frozen=True, eq=False)
class Node:
    """An input, or one call of a layer. Nodes compare by identity."""

    name: str
    layer_type: str  # a Keras class, an operation, a block's name, one of dlcli's layers, or INPUT_TYPE
    outputs: list[Any]
    spec: Layer | None = None
    key: Key = ()
    call: LayerCall | None = None
    sources: list["Node"] = field(default_factory=list)
    input_tensors: Any = None  # what it was called on; for a block's input, the tensor outside the block
    raw_input: Input | None = None  # the model input whose values it gives, with no weights between
    activation: str = "linear"  # the last that shaped its output: see `ranges.activation_after`
    block_nodes: list["Node"] = field(default_factory=list)  # of a block, or of a wrapper around one
    is_shared: bool = False  # whether it reuses an earlier node's layer

    @property
    def is_input(self) -> bool:
        return self.layer_type == INPUT_TYPE

    @property
    def tensor(self) -> Any:
        """Its first output."""
        return self.outputs[0]

    @property
    def layer(self) -> Any:
        """Its Keras layer. An input or an operation has None."""
        return self.call.layer if self.call else None

    @property
    def has_weights(self) -> bool:
        return bool(self.layer and self.layer.weights)


def walk(nodes: list[Node]) -> Iterator[Node]:
    """Every call of a layer, inside blocks too."""
    for node in nodes:
        if node.block_nodes:
            yield from walk(node.block_nodes)
        else:
            yield node


def raw_input_from(sources: list[Node]) -> Input | None:
    """The model input whose values a layer gets from these sources, with no weights between."""
    return sources[0].raw_input if len(sources) == 1 else None


def one_or_list(tensors: list[Any]) -> Any:
    """As a Keras model takes and gives them: a single tensor is not in a list."""
    return tensors if len(tensors) > 1 else tensors[0]


def tensors_of(nodes: list[Node]) -> Any:
    return one_or_list([node.tensor for node in nodes])


def describe_shapes(tensors: Any) -> str:
    """The shape of one row of each, for a message."""
    return " and ".join(str(tuple(tensor.shape[1:])) for tensor in keras.tree.flatten(tensors))
