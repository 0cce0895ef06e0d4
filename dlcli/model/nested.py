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
from dlcli.data.table import Array
from dlcli.errors import InputError
from dlcli.global_state import isolated
from dlcli.model import guards
from dlcli.model.factory import VALUE_RANGE
from dlcli.model.graph import GraphBuilder, Node, walk
from dlcli.patches.keras_layers import sublayers
from dlcli.patches.methods import patch_method

KERAS_VALUE_RANGE = (0, 255)
PROBE_ROWS = 2
# Augmentation takes values from 0 to 1 a little further. Past this, something has scaled them.
UNSCALED_LIMIT = 2


def check_and_configure(builder: GraphBuilder, inputs: list[Node], nodes: list[Node], network: Any) -> None:
    probe = _Probe(network, inputs)
    for node in walk(nodes):
        if not node.layer or node.kind == "Pretrained":
            continue
        origin = node.sources[0].origin if len(node.sources) == 1 else None
        for layer in _named_by_functions(node):
            if problem := _find_problem(layer, node, None, builder, probe):
                raise _refusal(builder, node, layer, problem)
        for layer in sublayers(node.layer):
            if problem := _find_problem(layer, node, origin, builder, probe):
                raise _refusal(builder, node, layer, problem)
            if builder.synchronized and layer is not node.layer and isinstance(layer, keras.layers.BatchNormalization):
                layer.synchronized = True
        for layer in _made_by_own_code(node):
            if np.array_equal(getattr(layer, "value_range", ()), KERAS_VALUE_RANGE) and probe.reaches(origin, layer):
                layer.value_range = VALUE_RANGE


def _refusal(builder: GraphBuilder, node: Node, layer: Any, problem: str) -> InputError:
    place = "" if layer is node.layer else f"in the {type(layer).__name__} inside '{node.name}': "
    return builder.factory.config.error(node.key, place + problem)


def _find_problem(layer: Any, node: Node, origin: Input | None, builder: GraphBuilder, probe: "_Probe") -> str | None:
    keras_class = guards.nearest_keras_class(layer)
    if problem := guards.ignored_method(layer) or guards.find_problem(layer, keras_class, None, builder.targets):
        return problem
    if layer is node.layer and keras_class is type(layer):
        return None  # wiring has judged it against its input
    if type(layer) is keras.layers.Normalization and layer.input_mean is None and _is_from_the_config(layer, node):
        return "Normalization needs its mean and variance here. Or make it a layer of its own, and it learns them."
    problem = guards.find_problem(layer, keras_class, origin, builder.targets)
    return problem if problem and probe.reaches(origin, layer) else None


def _is_from_the_config(layer: Any, node: Node) -> bool:
    own = (*_made_by_own_code(node), *_named_by_functions(node))
    return all(layer is not other for other in own)


def _named_by_functions(node: Node) -> Iterator[Any]:
    """The layers that the user's functions take from their module or their closure, where Keras does not see them."""
    for layer in sublayers(node.layer):
        if isinstance(layer, keras.layers.Lambda) and inspect.isfunction(layer.function):
            names = inspect.getclosurevars(layer.function)
            for value in (*names.globals.values(), *names.nonlocals.values()):
                if isinstance(value, keras.Layer):
                    yield from sublayers(value)


def _made_by_own_code(node: Node) -> Iterator[Any]:
    """The layers inside the user's own, whose arguments the config cannot give."""
    for layer in sublayers(node.layer):
        if not guards.is_from_keras(type(layer)):
            yield from sublayers(layer)[1:]


@dataclass
class _Probe:
    """Calls the network on made-up rows, since only a call shows what a layer hands to those inside it."""

    network: Any
    inputs: list[Node]

    def reaches(self, origin: Input | None, layer: Any) -> bool:
        """Whether the layer gets the input's own ids, or its values on their own scale."""
        if origin is None:
            return False
        if id(layer) not in self.received:
            return not layer.weights  # augmentation may have skipped its turn
        values = self.received[id(layer)]
        are_whole = np.array_equal(values, np.round(values))
        if origin.id_count:
            ids = _made_up(origin.shape, origin.id_count)
            return are_whole and values.size == ids.size and bool(values.max() == ids.max())
        return not are_whole and bool(np.abs(values).max() <= UNSCALED_LIMIT)

    @cached_property
    def received(self) -> dict[int, Array]:
        """What each layer was first called on, by the layer's id."""
        received: dict[int, Array] = {}

        def record(layer: Any, call: Any, *args: Any, **kwargs: Any) -> Any:
            if args and hasattr(first := keras.tree.flatten(args)[0], "numpy"):
                received.setdefault(id(layer), np.asarray(first.numpy(), float))
            return call(*args, **kwargs)

        rows = [_made_up(node.tensor.shape[1:], node.origin.id_count if node.origin else None) for node in self.inputs]
        with ExitStack() as stack:
            stack.enter_context(isolated())
            stack.enter_context(keras.StatelessScope())
            stack.enter_context(suppress(Exception))  # a model that cannot be called fails later, with its cause
            for layer in sublayers(self.network):
                stack.enter_context(patch_method(layer, "call", partial(record, layer)))
            self.network(rows if len(rows) > 1 else rows[0], training=True)
        return received


def _made_up(row_shape: tuple[int | None, ...], id_count: int | None) -> Array:
    """The highest id everywhere, or values from 0 to 1."""
    shape = (PROBE_ROWS, *(size or 1 for size in row_shape))
    if id_count:
        return np.full(shape, id_count - 1, np.int32)
    return np.random.default_rng(0).random(shape, np.float32)
