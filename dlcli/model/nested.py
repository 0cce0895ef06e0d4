"""The guards and defaults for layers inside other layers: in a Pipeline, in a wrapper or in the user's own."""

import inspect
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import keras
import numpy as np

from dlcli.columns.inputs import Input
from dlcli.config.fields import LocatedSection
from dlcli.data.table import Array
from dlcli.global_state import isolated
from dlcli.model import guards
from dlcli.model.factory import VALUE_RANGE
from dlcli.model.node import Node, one_or_list, raw_input_from, walk
from dlcli.patches.keras_layers import sublayers
from dlcli.patches.methods import patch_method
from dlcli.targets.base import Target

KERAS_VALUE_RANGE = (0, 255)
PROBE_ROWS = 2
# Augmentation takes values from 0 to 1 a little further. Past this, something has scaled them.
UNSCALED_LIMIT = 2


@dataclass(frozen=True)
class NestedLayers:
    """Applies the guards and the defaults to every layer inside a network's layers."""

    config: LocatedSection
    targets: list[Target]
    synchronized: bool  # whether BatchNormalization joins its statistics across replicas
    probe: "InputProbe"

    def check_and_configure(self, nodes: list[Node]) -> None:
        for node in walk(nodes):
            if node.layer and node.layer_type != "Pretrained":
                self._check_and_configure(node)

    def _check_and_configure(self, node: Node) -> None:
        raw_input = raw_input_from(node.sources)
        for layer in _layers_in_functions(node):
            self._guard(layer, node, raw_input=None)
        for layer in sublayers(node.layer):
            self._guard(layer, node, raw_input)
            if self.synchronized and layer is not node.layer and isinstance(layer, keras.layers.BatchNormalization):
                layer.synchronized = True
        for layer in _layers_in_user_layers(node):
            has_keras_range = np.array_equal(getattr(layer, "value_range", ()), KERAS_VALUE_RANGE)
            if has_keras_range and self.probe.reaches(raw_input, layer):
                layer.value_range = VALUE_RANGE

    def _guard(self, layer: Any, node: Node, raw_input: Input | None) -> None:
        if reason := self._refusal_reason(layer, node, raw_input):
            place = "" if layer is node.layer else f"in the {type(layer).__name__} inside '{node.name}': "
            raise self.config.error(node.key, place + reason)

    def _refusal_reason(self, layer: Any, node: Node, raw_input: Input | None) -> str | None:
        keras_class = guards.nearest_keras_class(layer)
        if reason := guards.ignored_method_reason(layer):
            return reason
        if reason := guards.refusal_reason(layer, keras_class, None, self.targets):  # whatever it reads
            return reason
        if layer is node.layer and keras_class is type(layer):
            return None  # the graph's builder has judged it against its input
        if type(layer) is keras.layers.Normalization and layer.input_mean is None and _is_from_the_config(layer, node):
            return "Normalization needs its mean and variance here. Or make it a layer of its own, and it learns them."
        reason = guards.refusal_reason(layer, keras_class, raw_input, self.targets)
        return reason if reason and self.probe.reaches(raw_input, layer) else None


def every_layer(nodes: list[Node]) -> Iterator[Any]:
    """At any depth, and in the user's functions too. A layer may come more than once."""
    for node in walk(nodes):
        if node.layer:
            yield from sublayers(node.layer)
            yield from _layers_in_functions(node)


def _is_from_the_config(layer: Any, node: Node) -> bool:
    from_user_code = (*_layers_in_user_layers(node), *_layers_in_functions(node))
    return all(layer is not other for other in from_user_code)


def _layers_in_functions(node: Node) -> Iterator[Any]:
    """The layers that the user's functions take from their module or their closure, where Keras does not see them."""
    for layer in sublayers(node.layer):
        if isinstance(layer, keras.layers.Lambda) and inspect.isfunction(layer.function):
            variables = inspect.getclosurevars(layer.function)
            for value in (*variables.globals.values(), *variables.nonlocals.values()):
                if isinstance(value, keras.Layer):
                    yield from sublayers(value)


def _layers_in_user_layers(node: Node) -> Iterator[Any]:
    """The layers inside the user's own, whose arguments the config cannot give."""
    for layer in sublayers(node.layer):
        if not guards.is_from_keras(type(layer)):
            yield from sublayers(layer)[1:]


@dataclass(frozen=True)
class InputProbe:
    """Calls the network on dummy rows, since only a call shows what a layer hands to those inside it."""

    network: Any
    inputs: list[Node]

    def reaches(self, raw_input: Input | None, layer: Any) -> bool:
        """Whether the layer gets the input's own ids, or its values on their own scale."""
        if raw_input is None:
            return False
        if id(layer) not in self.received:
            return not layer.weights  # augmentation may have skipped its turn
        values = self.received[id(layer)]
        are_whole = np.array_equal(values, np.round(values))
        if raw_input.id_count:
            ids = _dummy_rows(raw_input.shape, raw_input.id_count)
            return are_whole and values.size == ids.size and bool(values.max() == ids.max())
        return not are_whole and bool(np.abs(values).max() <= UNSCALED_LIMIT)

    @cached_property
    def received(self) -> dict[int, Array]:
        """What each layer was first called on, by the layer's id."""
        received: dict[int, Array] = {}

        def record(layer: Any, call: Any, *args: Any, **kwargs: Any) -> Any:
            first = keras.tree.flatten(args)[0] if args else None
            if first is not None and hasattr(first, "numpy"):
                received.setdefault(id(layer), np.asarray(first.numpy(), float))
            return call(*args, **kwargs)

        rows = []
        for node in self.inputs:
            id_count = node.raw_input.id_count if node.raw_input else None
            rows.append(_dummy_rows(node.tensor.shape[1:], id_count))
        with ExitStack() as stack:
            stack.enter_context(isolated())
            stack.enter_context(keras.StatelessScope())
            stack.enter_context(suppress(Exception))  # a model that cannot be called fails later, with its cause
            for layer in sublayers(self.network):
                stack.enter_context(patch_method(layer, "call", partial(record, layer)))
            self.network(one_or_list(rows), training=True)
        return received


def _dummy_rows(row_shape: tuple[int | None, ...], id_count: int | None) -> Array:
    """The highest id everywhere, or values from 0 to 1."""
    shape = (PROBE_ROWS, *(size or 1 for size in row_shape))
    if id_count:
        return np.full(shape, id_count - 1, np.int32)
    return np.random.default_rng(0).random(shape, np.float32)
