"""A SavedModel for TensorFlow Serving."""

from pathlib import Path
from typing import Any

import tensorflow as tf

from dlcli import backend
from dlcli.inference.export.core import ExportModel


def save(exported: ExportModel, function: Any, folder: Path, **resources: Any) -> None:
    module = tf.Module()
    module.weights, module.resources = [variable.value for variable in exported.traced.model.variables], resources
    with backend.quiet():
        tf.saved_model.save(module, str(folder), {"serving_default": function.get_concrete_function()})


def write(exported: ExportModel, folder: Path) -> None:
    tables = {
        exported.safe_names[name]: tf.lookup.StaticHashTable(
            tf.lookup.KeyValueTensorInitializer(list(ids), list(ids.values()), tf.string, tf.int32), 0
        )
        for name, ids in exported.lookups.items()
    }

    def serve(*tensors: Any) -> dict[str, Any]:
        named = zip(exported.safe_names.values(), tensors, strict=True)
        outputs = exported.function(
            *(tables[name].lookup(tf.strings.strip(tensor)) if name in tables else tensor for name, tensor in named)
        )
        return outputs | {name: tf.gather(classes, outputs[name]) for name, classes in exported.labels.items()}

    signature = [
        tf.TensorSpec(spec.shape, tf.string if spec.name in tables else spec.dtype, spec.name)
        for spec in exported.signature
    ]
    save(exported, tf.function(serve, signature, autograph=False), folder, tables=list(tables.values()))
