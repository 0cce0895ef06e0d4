"""Replaces operations of a traced step that are slow on a CPU, in whichever layer they occur."""

from typing import Any

import tensorflow as tf

_IMAGE_RANK = 4


def rewritten(function: Any) -> Any:
    """The GraphDef of a concrete function."""
    graph = function.graph.as_graph_def()
    nodes = {node.name: node for node in graph.node}
    for operation in function.graph.get_operations():
        node = nodes[operation.name]
        if _is_bias_gradient_of_images(operation):
            _sum_bias_gradient(graph, node)
        elif _is_gradient_of_pooled_relu(operation):
            _swap_gradients(node, nodes[operation.inputs[0].op.name])
        elif _selects_whole_rows(operation):
            _select_rows(graph, node)
    return graph


def _is_bias_gradient_of_images(operation: Any) -> bool:
    if operation.type != "BiasAddGrad":
        return False
    return bool(operation.get_attr("data_format") == b"NHWC" and operation.inputs[0].shape.rank == _IMAGE_RANK)


def _sum_bias_gradient(graph: Any, node: Any) -> None:
    """TensorFlow would hand it to oneDNN with a convolution's gradient, where it can take as long as that does."""
    node.op = "Sum"
    node.input.insert(1, _add_integers(graph, node, list(range(_IMAGE_RANK - 1))))
    node.attr.pop("data_format", None)


def _is_gradient_of_pooled_relu(operation: Any) -> bool:
    if operation.type != "ReluGrad":
        return False
    gradient, activations = operation.inputs
    return gradient.op.type == "MaxPoolGrad" and gradient.op.inputs[0] is activations and len(gradient.consumers()) == 1


def _swap_gradients(relu: Any, pool: Any) -> None:
    """A window's gradient passes if its maximum is positive, and there are far fewer maxima than activations."""
    activations, maxima, gradient = pool.input[:3]
    relu.name, pool.name = pool.name, relu.name
    relu.input[:2] = [gradient, maxima]
    pool.input[:3] = [activations, maxima, relu.name]


def _selects_whole_rows(operation: Any) -> bool:
    """As RandomFlip does."""
    if operation.type != "SelectV2":
        return False
    condition, first, second = (tensor.shape for tensor in operation.inputs)
    if {condition.rank, first.rank, second.rank} != {_IMAGE_RANK}:
        return False
    has_rows = condition[0] is first[0] is second[0] is None  # the batch's, which alone is unknown in images
    return has_rows and condition[1:] == (1, 1, 1) and first[1:].is_fully_defined() and first[1:] == second[1:]


def _select_rows(graph: Any, node: Any) -> None:
    """The older operation copies rows, where the newer spreads the condition over every value."""
    flat = graph.node.add(name=f"{node.name}/flat", op="Reshape")
    flat.input.extend([node.input[0], _add_integers(graph, node, [-1])])
    flat.attr["T"].type = tf.bool.as_datatype_enum
    node.op = "Select"
    node.input[0] = flat.name


def _add_integers(graph: Any, user: Any, values: list[int]) -> str:
    """A constant for this node. Returns its name."""
    constant = graph.node.add(name=f"{user.name}/integers", op="Const")
    constant.attr["dtype"].type = tf.int32.as_datatype_enum
    constant.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(values, tf.int32))
    return str(constant.name)
