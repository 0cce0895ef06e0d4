"""A model's layers, wiring, shapes and sizes, as plain values."""

import math
from typing import Any

from dlcli.model.build import ModelGraph
from dlcli.model.graph import Node


def _count(weights: Any) -> int:
    return sum(math.prod(weight.shape) for weight in weights)


def describe(graph: ModelGraph) -> dict[str, Any]:
    ends = {id(node): key for key, node in graph.outputs.items()}
    targets = {target.key: target.name for target in graph.encoding.targets} if graph.encoding else {}
    rows = [
        {
            "name": node.name,
            "type": node.kind,
            "from": [source.name for source in node.sources],
            "shape": list(node.tensor.shape[1:]),
            "parameters": 0 if node.shared or node.kind == "input" else _count(_weights(graph, node.name, node)),
            "shared": node.shared,
            "output": targets.get(ends[id(node)], True) if id(node) in ends else False,
        }
        for node in (*graph.inputs, *graph.nodes)
    ]
    parameters = _count(graph.network.weights)
    return {
        "kind": type(graph.network).__name__,
        "layers": rows,
        "parameters": parameters,
        "trainable_parameters": _count(graph.network.trainable_weights),
        "encoding_parameters": _count(graph.variables.values()) - parameters,
    }


def _weights(graph: ModelGraph, path: str, node: Node) -> list[Any]:
    layer = node.layer or graph.layers.get(path)
    return list(layer.weights) if layer else []
