"""Looks into the scratch TensorFlow graph in which Keras infers an operation's output shape."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from dlcli import backend

backend.load()
import keras  # noqa: E402

Shape = tuple[int | None, ...]


def inner_shapes(function: Callable[[Any], Any], inputs: Any) -> list[Shape]:
    """The shape of each tensor that `function` computes from these symbolic inputs, as far as it can be traced."""
    tracer = _Tracer(function)
    with suppress(Exception):  # a user's layer may only run eagerly; if it is broken, its first call says so
        tracer.compute_output_spec(inputs)
    return tracer.shapes


class _Tracer(keras.Operation):
    """An operation that calls a function, and then reads the graph that it was called in."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        super().__init__(name="tracer")
        self.function = function
        self.shapes: list[Shape] = []

    def call(self, inputs: Any) -> Any:
        try:
            return self.function(inputs)
        finally:
            self.shapes += _shapes_downstream_of(keras.tree.flatten(inputs))


def _shapes_downstream_of(inputs: list[Any]) -> list[Shape]:
    """Scalars, and tensors of unknown rank, are left out."""
    shapes = []
    downstream = {tensor.name for tensor in inputs}
    for operation in inputs[0].graph.get_operations():
        if not any(tensor.name in downstream for tensor in operation.inputs):
            continue
        for tensor in operation.outputs:
            downstream.add(tensor.name)
            if tensor.shape.rank:
                shapes.append(tuple(tensor.shape))
    return shapes
