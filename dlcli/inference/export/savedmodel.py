"""A SavedModel for TensorFlow Serving."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tensorflow as tf

from dlcli import backend
from dlcli.columns.inputs import Tensors
from dlcli.inference.export.export_model import ExportModel


def write(exported: ExportModel, folder: Path) -> None:
    tables = {exported.safe_names[name]: _lookup_table(ids) for name, ids in exported.lookups.items()}

    def serve(*tensors: Any) -> Tensors:
        inputs = []
        for name, tensor in zip(exported.safe_names.values(), tensors, strict=True):
            if name in tables:
                tensor = tables[name].lookup(tf.strings.strip(tensor))
            inputs.append(tensor)
        outputs = exported.function(*inputs)
        labels = {name: tf.gather(classes, outputs[name]) for name, classes in exported.labels.items()}
        return outputs | labels

    signature = []
    for spec in exported.signature:
        dtype = tf.string if spec.name in tables else spec.dtype
        signature.append(tf.TensorSpec(spec.shape, dtype, spec.name))
    function = tf.function(serve, signature, autograph=False)
    save(exported, function, folder, tables=list(tables.values()))


def save(exported: ExportModel, function: Any, folder: Path, **resources: Any) -> None:
    """`resources` are what the function uses besides the model's weights."""
    module = tf.Module()
    module.weights = [variable.value for variable in exported.traced.model.variables]
    module.resources = resources
    with backend.quiet():
        tf.saved_model.save(module, str(folder), {"serving_default": function.get_concrete_function()})


def _lookup_table(ids: Mapping[str, int]) -> Any:
    initializer = tf.lookup.KeyValueTensorInitializer(list(ids), list(ids.values()), tf.string, tf.int32)
    return tf.lookup.StaticHashTable(initializer, default_value=0)
