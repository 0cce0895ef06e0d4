"""A SavedModel for TensorFlow Serving."""

from pathlib import Path
from typing import Any

import tensorflow as tf

from dlcli import backend
from dlcli.inference.export.core import Core


def save(core: Core, function: Any, folder: Path, **resources: Any) -> None:
    module = tf.Module()
    module.weights, module.resources = [variable.value for variable in core.traced.model.variables], resources
    with backend.quiet():
        tf.saved_model.save(module, str(folder), {"serving_default": function.get_concrete_function()})


def write(core: Core, folder: Path) -> None:
    tables = {
        core.safe_names[name]: tf.lookup.StaticHashTable(
            tf.lookup.KeyValueTensorInitializer(list(ids), list(ids.values()), tf.string, tf.int32), 0
        )
        for name, ids in core.lookups.items()
    }

    def serve(*tensors: Any) -> dict[str, Any]:
        named = zip(core.safe_names.values(), tensors, strict=True)
        outputs = core.function(
            *(tables[name].lookup(tf.strings.strip(tensor)) if name in tables else tensor for name, tensor in named)
        )
        return outputs | {name: tf.gather(classes, outputs[name]) for name, classes in core.labels.items()}

    signature = [
        tf.TensorSpec(spec.shape, tf.string if spec.name in tables else spec.dtype, spec.name)
        for spec in core.signature
    ]
    save(core, tf.function(serve, signature, autograph=False), folder, tables=list(tables.values()))
