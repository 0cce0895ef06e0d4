"""Edits the graph that goes into the LiteRT converter, and the one that comes out."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from dlcli import backend

backend.load()
import tensorflow as tf  # noqa: E402
from ai_edge_litert import schema_py_generated as schema  # noqa: E402
from ai_edge_litert.tools import flatbuffer_utils  # noqa: E402
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel  # noqa: E402

_OPS = schema.BuiltinOperator
_OPS_WITH_WEIGHTS = (
    _OPS.FULLY_CONNECTED,
    _OPS.CONV_2D,
    _OPS.DEPTHWISE_CONV_2D,
    _OPS.TRANSPOSE_CONV,
    _OPS.BATCH_MATMUL,
    _OPS.GATHER,
)
_FLOAT16_DEQUANTIZE_VERSION = 3  # the first that reads float16
_NO_BUFFER = 0  # of a tensor that is computed


def unsupported_operations(error: Exception) -> list[str]:
    """The TensorFlow operations that a failed conversion names. The converter's own error class is private."""
    return sorted(set(re.findall(r"'tf\.(\w+)' op", str(error))))


def replace_integer_bias_adds(saved_model: Path) -> None:
    """Keras traces any matrix plus a vector as BiasAdd, ids plus offsets too, and LiteRT has that for floats only."""
    file = saved_model / "saved_model.pb"
    model = SavedModel.FromString(file.read_bytes())
    for function in model.meta_graphs[0].graph_def.library.function:
        for node in list(filter(_is_integer_bias_add, function.node_def)):
            addition = function.node_def.add(name=f"{node.name}/sum", op="AddV2", input=node.input)
            addition.attr["T"].type = node.attr["T"].type
            node.op = "Identity"  # its result has the same name as BiasAdd's, so what reads it needs no change
            node.input[:] = [f"{addition.name}:z:0"]
            del node.attr["data_format"]
    file.write_bytes(model.SerializeToString())


def _is_integer_bias_add(node: Any) -> bool:
    if node.op != "BiasAdd":
        return False
    return tf.as_dtype(node.attr["T"].type).is_integer and node.attr["data_format"].s != b"NCHW"


def with_float16_weights(content: bytes) -> bytes:
    """Store the layers' weights as float16. The converter would halve the scaling constants too, and 2e5 overflows."""
    model = flatbuffer_utils.read_model_from_bytearray(bytearray(content))
    dequantize = schema.OperatorCodeT(
        deprecatedBuiltinCode=_OPS.DEQUANTIZE, builtinCode=_OPS.DEQUANTIZE, version=_FLOAT16_DEQUANTIZE_VERSION
    )
    dequantize_index = _append(model.operatorCodes, dequantize)
    for graph in model.subgraphs:
        for index in _inputs_of_layers(model, graph):
            if _is_float32_weight(model, graph.tensors[index]):
                _store_as_float16(model, graph, index, dequantize_index)
    return bytes(flatbuffer_utils.convert_object_to_bytearray(model))


def _inputs_of_layers(model: Any, graph: Any) -> list[int]:
    indices: set[int] = set()
    for operator in graph.operators:
        if model.operatorCodes[operator.opcodeIndex].builtinCode in _OPS_WITH_WEIGHTS:
            indices.update(index for index in operator.inputs if index >= 0)  # -1 is an optional input left out
    return sorted(indices)


def _is_float32_weight(model: Any, tensor: Any) -> bool:
    """Biases stay as they are."""
    is_constant = model.buffers[tensor.buffer].data is not None
    return is_constant and tensor.type == schema.TensorType.FLOAT32 and len(tensor.shape) >= 2


def _store_as_float16(model: Any, graph: Any, index: int, dequantize_index: int) -> None:
    """The tensor stops being a constant, and is computed from a new float16 one."""
    tensor = graph.tensors[index]
    old_buffer = tensor.buffer
    values = np.frombuffer(model.buffers[old_buffer].data, np.float32).astype(np.float16)
    new_buffer = _append(model.buffers, schema.BufferT(data=values.view(np.uint8)))
    half = schema.TensorT(
        shape=tensor.shape, type=schema.TensorType.FLOAT16, buffer=new_buffer, name=tensor.name + b"/half"
    )
    half_index = _append(graph.tensors, half)
    graph.operators.insert(0, schema.OperatorT(opcodeIndex=dequantize_index, inputs=[half_index], outputs=[index]))
    tensor.buffer = _NO_BUFFER
    is_still_used = any(other.buffer == old_buffer for subgraph in model.subgraphs for other in subgraph.tensors)
    if not is_still_used:
        model.buffers[old_buffer].data = None


def _append(table: list[Any], item: Any) -> int:
    """Returns the item's index, by which the rest of the model refers to it."""
    table.append(item)
    return len(table) - 1
