"""An ONNX model, with lookups from and to words around the numeric core."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import onnx
from onnx import GraphProto, NodeProto, TensorProto, ValueInfoProto, helper

from dlcli.inference.conversion import to_onnx
from dlcli.inference.export.export_model import ExportModel

ML_DOMAIN = "ai.onnx.ml"  # of LabelEncoder
ML_OPSET = 2
CORE_PREFIX = "core/"  # on every name that the converter made, so that none is also a name of the user's


def write(exported: ExportModel, folder: Path) -> None:
    model = to_onnx(exported.function, exported.signature)
    graph = model.graph
    add_prefix(graph, CORE_PREFIX)
    output_names = sorted(exported.function.get_concrete_function().structured_outputs)
    nodes = []
    for value, name in zip(graph.input, exported.ports, strict=True):
        nodes += _connect_input(value, name, exported.lookups.get(name))
    nodes += graph.node
    for value, name in zip(graph.output, output_names, strict=True):
        nodes += _connect_output(value, name, exported.labels.get(name))
    del graph.node[:]
    graph.node.extend(nodes)
    if all(opset.domain != ML_DOMAIN for opset in model.opset_import):
        model.opset_import.append(helper.make_opsetid(ML_DOMAIN, ML_OPSET))
    onnx.save(model, folder / "model.onnx")


def add_prefix(graph: GraphProto, prefix: str) -> None:
    """Rename every node and value, in the bodies of loops and branches too.

    `onnx.compose.add_prefix` misses the weights that such a body reads from the graph around it.
    """

    def prefixed(name: str) -> str:
        return prefix + name if name else name  # an empty name stands for an optional input or output left out

    for value in [*graph.input, *graph.output, *graph.value_info]:
        value.name = prefixed(value.name)
    for initializer in graph.initializer:
        initializer.name = prefixed(initializer.name)
    for node in graph.node:
        node.name = prefixed(node.name)
        node.input[:] = [prefixed(name) for name in node.input]
        node.output[:] = [prefixed(name) for name in node.output]
        for attribute in node.attribute:
            if attribute.HasField("g"):
                add_prefix(attribute.g, prefix)


def _connect_input(value: ValueInfoProto, name: str, ids: Mapping[str, int] | None) -> list[NodeProto]:
    """Give a graph's input its public name, and return the nodes that lead from there to the core."""
    core_name = value.name
    value.name = name
    if ids is None:
        return [helper.make_node("Identity", [name], [core_name])]
    value.type.tensor_type.elem_type = TensorProto.STRING
    lookup = helper.make_node(
        "LabelEncoder",
        [name],
        [f"ids/{name}"],
        domain=ML_DOMAIN,
        keys_strings=list(ids),
        values_int64s=list(ids.values()),
        default_int64=0,
    )
    return [lookup, helper.make_node("Cast", [f"ids/{name}"], [core_name], to=TensorProto.INT32)]


def _connect_output(value: ValueInfoProto, name: str, classes: Sequence[str] | None) -> list[NodeProto]:
    """Give a graph's output its public name, and return the nodes that lead there from the core."""
    core_name = value.name
    value.name = name
    if not classes:
        return [helper.make_node("Identity", [core_name], [name])]
    value.type.tensor_type.elem_type = TensorProto.STRING
    lookup = helper.make_node(
        "LabelEncoder",
        [f"numbers/{name}"],
        [name],
        domain=ML_DOMAIN,
        keys_int64s=range(len(classes)),
        values_strings=classes,
    )
    return [helper.make_node("Cast", [core_name], [f"numbers/{name}"], to=TensorProto.INT64), lookup]
