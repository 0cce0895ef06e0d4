"""A LiteRT model of built-in operations only. It has no strings, so its lookups are in `model.json`."""

import tempfile
from pathlib import Path

import tensorflow as tf

from dlcli import backend
from dlcli.errors import JobError
from dlcli.inference.export.export_model import ExportModel
from dlcli.inference.export.savedmodel import save
from dlcli.patches import litert_graph


def write(exported: ExportModel, folder: Path, quantize: str | None = None) -> None:
    with tempfile.TemporaryDirectory() as temporary, backend.quiet():
        saved_model = Path(temporary)
        save(exported, exported.function, saved_model)
        litert_graph.replace_integer_bias_adds(saved_model)
        content = _convert(saved_model, int8=quantize == "int8")
    if quantize == "float16":
        content = litert_graph.with_float16_weights(content)
    (folder / "model.tflite").write_bytes(content)


def _convert(saved_model: Path, int8: bool) -> bytes:
    converter = tf.lite.TFLiteConverter.from_saved_model(str(saved_model))
    converter.optimizations = [tf.lite.Optimize.DEFAULT] if int8 else []
    try:
        return converter.convert()
    except Exception as error:
        unsupported = litert_graph.unsupported_operations(error)
        if unsupported:
            raise JobError(f"LiteRT has no built-in operation for {', '.join(unsupported)}") from error
        raise
