"""A model's layers, wiring, shapes and sizes, as plain values."""

import math
from typing import Any

from dlcli.model.build import ModelGraph
from dlcli.model.footprint import largest_inner_tensor
from dlcli.model.graph import Node, walk
from dlcli.model.objective import is_ensemble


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


def cost(nodes: list[Node]) -> dict[str, int]:
    """Rough sizes of one row's forward pass, for the plan."""
    totals = dict.fromkeys(["layers", "multiplies", "activations", "recurrent_steps", "convolutions"], 0)
    totals["largest_inner"] = max(map(largest_inner_tensor, walk(nodes)), default=0)
    for node in walk(nodes):
        shape = [size or 1 for size in node.tensor.shape[1:]]
        weights = node.layer.weights if node.layer and node.kind != "Embedding" else []
        recurrent = any("recurrent" in weight.name for weight in weights)
        fed = node.sources[0].tensor.shape[1:-1] if node.sources else ()
        positions = math.prod(size or 1 for size in (fed if recurrent or node.kind == "Pretrained" else shape[:-1]))
        convolutional = any(weight.ndim > 2 and ("conv" in weight.path or "Conv" in node.kind) for weight in weights)
        if node.kind == "Pretrained":
            positions = positions // 300 + 1 if convolutional or len(fed) > 1 else node.sources[0].tensor.shape[-1]
        elif is_ensemble(node) or (node.kind == "EinsumDense" and len(node.layer.partial_output_shape) == len(shape)):
            positions = 1
        totals["layers"] += max(1, len(weights) // 2)
        totals["multiplies"] += positions * _count(weights)
        totals["activations"] += math.prod(shape)
        totals["recurrent_steps"] += positions if recurrent else 0
        totals["convolutions"] += (
            convolutional or node.kind.endswith(("Pooling2D", "Pooling3D")) or node.kind.startswith("Random")
        )
    return totals
