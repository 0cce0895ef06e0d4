"""An ONNX model, with lookups from and to words around the numeric core."""

from pathlib import Path

import onnx
from onnx import TensorProto, helper

from dlcli.inference.conversion import to_onnx
from dlcli.inference.export.core import ExportModel

ML = "ai.onnx.ml"


def write(exported: ExportModel, folder: Path) -> None:
    model = onnx.compose.add_prefix(to_onnx(exported.function, exported.signature), "core/")  # frees the user's names
    graph, before, after = model.graph, [], []
    for value, name in zip(graph.input, exported.ports, strict=True):
        if name in exported.lookups:
            ids = exported.lookups[name]
            before.append(
                helper.make_node(
                    "LabelEncoder",
                    [name],
                    [f"ids/{name}"],
                    domain=ML,
                    keys_strings=list(ids),
                    values_int64s=list(ids.values()),
                    default_int64=0,
                )
            )
            before.append(helper.make_node("Cast", [f"ids/{name}"], [value.name], to=TensorProto.INT32))
            value.type.tensor_type.elem_type = TensorProto.STRING
        else:
            before.append(helper.make_node("Identity", [name], [value.name]))
        value.name = name
    for value, name in zip(
        graph.output, sorted(exported.function.get_concrete_function().structured_outputs), strict=True
    ):
        if classes := exported.labels.get(name):
            after.append(helper.make_node("Cast", [value.name], [f"numbers/{name}"], to=TensorProto.INT64))
            after.append(
                helper.make_node(
                    "LabelEncoder",
                    [f"numbers/{name}"],
                    [name],
                    domain=ML,
                    keys_int64s=range(len(classes)),
                    values_strings=classes,
                )
            )
            value.type.tensor_type.elem_type = TensorProto.STRING
        else:
            after.append(helper.make_node("Identity", [value.name], [name]))
        value.name = name
    nodes = [*before, *graph.node, *after]
    del graph.node[:]
    graph.node.extend(nodes)
    if all(opset.domain != ML for opset in model.opset_import):
        model.opset_import.append(helper.make_opsetid(ML, 2))
    onnx.save(model, folder / "model.onnx")
