"""Runs one traced function on several devices at once, where each may need sums over all of them along the way."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from dlcli.training.rewrites import rewritten

_TOTAL = "total_of_all_copies"


@tf.custom_gradient
def total(value: Any) -> Any:
    """Inside a function that `call_on_each` runs, the sum of every copy's value. Anywhere else, the value itself."""
    return _marked_sum(value), _marked_sum


def _marked_sum(value: Any) -> Any:
    return tf.raw_ops.AddN(inputs=[value], name=_TOTAL)


def call_on_each(function: Any, arguments: Sequence[Any], devices: Sequence[str]) -> list[Any]:
    """The results of a concrete function without variables, for each device and its arguments.

    Its operations are copied into the graph that is being traced, once for each device, and their totals are joined.
    """
    function.add_to_graph()  # which keeps the functions that it calls alive
    source = rewritten(function)
    if any(_is_total(node) for inner in source.library.function for node in inner.node_def):
        raise ValueError("a total inside a loop or a branch cannot be joined")
    copies = tf.compat.v1.GraphDef(versions=source.versions)
    inputs: dict[str, Any] = {}
    for copy, (own_arguments, device) in enumerate(zip(arguments, devices, strict=True)):
        for node in source.node:
            _add_copy(copies, node, copy, len(devices), device)
        values = [*tf.nest.flatten(own_arguments), *map(tf.identity, function.captured_inputs)]
        inputs |= {_renamed(tensor.name, copy): value for tensor, value in zip(function.inputs, values, strict=True)}
    names = [_renamed(tensor.name, copy) for copy in range(len(devices)) for tensor in function.outputs]
    outputs = iter(tf.graph_util.import_graph_def(copies, inputs, names))

    def next_output(traced: Any) -> Any:
        return None if traced is None else next(outputs)

    return [tf.nest.map_structure(next_output, function.structured_outputs, expand_composites=True) for _ in devices]


def _add_copy(graph: Any, node: Any, copy: int, copies: int, device: str) -> None:
    new = graph.node.add()
    new.CopyFrom(node)
    new.name = _renamed(node.name, copy)
    new.device = device
    new.attr.pop("_class", None)  # which would tie it to a node of the original graph
    if _is_total(node):
        new.input[:] = [_renamed(node.input[0], other) for other in range(copies)]
        new.attr["N"].i = copies
    else:
        new.input[:] = [_renamed(name, copy) for name in node.input]


def _is_total(node: Any) -> bool:
    return bool(node.op == "AddN" and _TOTAL in node.name.rpartition("/")[2])


def _renamed(name: str, copy: int) -> str:
    control_mark = "^" if name.startswith("^") else ""
    return f"{control_mark}copy_{copy}/{name.removeprefix('^')}"
