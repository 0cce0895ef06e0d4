"""A LiteRT model of built-in operations only. It has no strings, so its lookups are in `model.json`."""

import re
import tempfile
from pathlib import Path

import numpy as np
import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.tools import flatbuffer_utils
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from dlcli import backend
from dlcli.errors import JobError
from dlcli.inference.export.core import ExportModel
from dlcli.inference.export.savedmodel import save

_OPS = schema.BuiltinOperator
_WITH_WEIGHTS = (
    _OPS.FULLY_CONNECTED,
    _OPS.CONV_2D,
    _OPS.DEPTHWISE_CONV_2D,
    _OPS.TRANSPOSE_CONV,
    _OPS.BATCH_MATMUL,
    _OPS.GATHER,
)


def write(exported: ExportModel, folder: Path, quantize: str | None = None) -> None:
    with tempfile.TemporaryDirectory() as saved, backend.quiet():
        save(exported, exported.function, Path(saved))
        _replace_integer_bias_adds(Path(saved) / "saved_model.pb")
        converter = tf.lite.TFLiteConverter.from_saved_model(saved)
        converter.optimizations = [tf.lite.Optimize.DEFAULT] if quantize == "int8" else []
        try:
            content = converter.convert()
        except Exception as error:  # the converter's own error class is private
            if lacking := sorted(set(re.findall(r"'tf\.(\w+)' op", str(error)))):
                raise JobError(f"LiteRT has no built-in operation for {', '.join(lacking)}") from error
            raise
    (folder / "model.tflite").write_bytes(_halved(content) if quantize == "float16" else content)


def _replace_integer_bias_adds(file: Path) -> None:
    """Keras traces any matrix plus a vector as BiasAdd, ids plus offsets too, and LiteRT has that for floats only."""
    model = SavedModel.FromString(file.read_bytes())
    for function in model.meta_graphs[0].graph_def.library.function:
        for node in [node for node in function.node_def if node.op == "BiasAdd"]:
            if not tf.as_dtype(node.attr["T"].type).is_integer or node.attr["data_format"].s == b"NCHW":
                continue
            addition = function.node_def.add(name=f"{node.name}/sum", op="AddV2", input=node.input)
            addition.attr["T"].type = node.attr["T"].type
            node.op = "Identity"  # its result has the same name as BiasAdd's, so what reads it needs no change
            node.input[:] = [f"{addition.name}:z:0"]
            del node.attr["data_format"]
    file.write_bytes(model.SerializeToString())


def _halved(content: bytes) -> bytes:
    """Store the layers' weights as float16. The converter would halve the scaling constants too, and 2e5 overflows."""
    model = flatbuffer_utils.read_model_from_bytearray(bytearray(content))
    model.operatorCodes.append(
        schema.OperatorCodeT(deprecatedBuiltinCode=_OPS.DEQUANTIZE, builtinCode=_OPS.DEQUANTIZE, version=3)
    )
    for graph in model.subgraphs:
        layers = [op for op in graph.operators if model.operatorCodes[op.opcodeIndex].builtinCode in _WITH_WEIGHTS]
        for index in sorted({index for op in layers for index in op.inputs if index >= 0}):
            tensor = graph.tensors[index]
            data = model.buffers[tensor.buffer].data
            if tensor.type != schema.TensorType.FLOAT32 or data is None or len(tensor.shape) < 2:
                continue
            model.buffers.append(schema.BufferT(data=np.frombuffer(data, np.float32).astype(np.float16).view(np.uint8)))
            graph.tensors.append(
                schema.TensorT(
                    shape=tensor.shape,
                    type=schema.TensorType.FLOAT16,
                    buffer=len(model.buffers) - 1,
                    name=tensor.name + b"/half",
                )
            )
            graph.operators.insert(
                0,
                schema.OperatorT(
                    opcodeIndex=len(model.operatorCodes) - 1, inputs=[len(graph.tensors) - 1], outputs=[index]
                ),
            )
            old, tensor.buffer = tensor.buffer, 0
            if all(other.buffer != old for each in model.subgraphs for other in each.tensors):
                model.buffers[old].data = None
    return bytes(flatbuffer_utils.convert_object_to_bytearray(model))
