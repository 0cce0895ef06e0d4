"""A model's layers, wiring, shapes and sizes, as plain values."""

from dlcli.model.graph import ModelGraph
from dlcli.model.layers import count_parameters
from dlcli.model.node import Node
from dlcli.rundir.model_summary import LayerSummary, ModelSummary


def describe(graph: ModelGraph) -> ModelSummary:
    target_names = {target.key: target.name for target in graph.encoding.targets} if graph.encoding else {}
    outputs = {node: target_names.get(key, True) for key, node in graph.outputs.items()}
    parameters = count_parameters(graph.network.weights)
    return {
        "kind": type(graph.network).__name__,
        "layers": [_describe_node(graph, node, outputs.get(node, False)) for node in (*graph.inputs, *graph.nodes)],
        "parameters": parameters,
        "trainable_parameters": count_parameters(graph.network.trainable_weights),
        "encoding_parameters": count_parameters(graph.variables.values()) - parameters,
    }


def _describe_node(graph: ModelGraph, node: Node, output: str | bool) -> LayerSummary:
    return {
        "name": node.name,
        "type": node.layer_type,
        "from": [source.name for source in node.sources],
        "shape": list(node.tensor.shape[1:]),
        "parameters": _node_parameters(graph, node),
        "shared": node.is_shared,
        "output": output,
    }


def _node_parameters(graph: ModelGraph, node: Node) -> int:
    if node.is_shared or node.is_input:
        return 0
    layer = node.layer or graph.layers.get(node.name)  # a PositionEmbedding is a function over a table
    return count_parameters(layer.weights) if layer else 0
