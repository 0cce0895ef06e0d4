"""A plain Keras script for a prepared workload. It takes turns, or with --epochs it trains, evaluates and saves."""

import argparse
import math
import tempfile
import time
from pathlib import Path

import keras
import numpy as np
from keras import ops
from script_job import ScriptJob
from turns import report_and_wait

IMAGENET_MEAN = np.float32([0.485, 0.456, 0.406])
IMAGENET_DEVIATION = np.float32([0.229, 0.224, 0.225])


class PositionEmbedding(keras.Layer):
    """Adds a learnt vector for each step. As in dlcli, the table's row 0 is for padding."""

    def __init__(self, **options):
        super().__init__(**options)
        self.supports_masking = True

    def build(self, shape):
        self.table = self.add_weight(shape=(shape[1] + 1, shape[2]), initializer="uniform")

    def call(self, sequence):
        return sequence + self.table[1:]


class TakeTurns(keras.callbacks.Callback):
    """Times each epoch, and pauses after it."""

    def on_epoch_begin(self, epoch, logs=None):
        self.start = time.perf_counter()

    def on_epoch_end(self, epoch, logs=None):
        seconds = time.perf_counter() - self.start
        parameters = sum(math.prod(weight.shape) for weight in self.model.trainable_weights)
        report_and_wait(seconds, logs["loss"], parameters)


def pretrained(preset, x):
    """The mean of a backbone's vectors."""
    import keras_hub

    backbone = keras_hub.models.Backbone.from_preset(preset)
    if x.ndim == 2:
        present = ops.cast(ops.not_equal(x, 0), "int32")
        states = backbone({"token_ids": x, "padding_mask": present, "segment_ids": ops.zeros_like(x)})
        weights = ops.expand_dims(ops.cast(present, "float32"), -1)
        return ops.sum(states["sequence_output"] * weights, axis=1) / ops.sum(weights, axis=1)
    for layer in backbone.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.trainable = False
    return ops.mean(backbone((x - IMAGENET_MEAN) / IMAGENET_DEVIATION), axis=(1, 2))


def make_layer(spec):
    arguments = {name: value for name, value in spec.items() if name not in ("type", "from")}
    if spec["type"] == "Pretrained":
        return lambda x: pretrained(spec["preset"], x)
    if spec["type"] == "PositionEmbedding":
        return PositionEmbedding(**arguments)
    if spec["type"] == "Bidirectional":
        arguments["layer"] = make_layer(spec["layer"])
    return getattr(keras.layers, spec["type"])(**arguments)


def build_model(specs, x):
    source = keras.Input(x.shape[1:], dtype=x.dtype)
    tensor = source
    named = {}
    for spec in specs:
        layer = make_layer(spec)
        inputs = keras.tree.map_structure(named.get, spec["from"]) if "from" in spec else tensor
        tensor = layer(**inputs) if isinstance(inputs, dict) else layer(inputs)
        named[spec.get("name")] = tensor
    return keras.Model(source, tensor)


def make_optimizer(spec):
    arguments = dict(spec)
    return getattr(keras.optimizers, arguments.pop("type"))(**arguments)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--epochs", type=int)
    parser.add_argument("--steps-per-execution", type=int, default=1)
    parser.add_argument("--xla", action="store_true")
    options = parser.parse_args()

    job = ScriptJob.load(options.folder)
    x, y = job.rows("train")
    keras.utils.set_random_seed(0)
    model = build_model(job.layers, x)
    model.compile(
        make_optimizer(job.optimizer),
        loss="sparse_categorical_crossentropy" if job.has_classes else "mse",
        metrics=["accuracy" if job.has_classes else "mae"],
        steps_per_execution=options.steps_per_execution,
        jit_compile=options.xla or "auto",
    )
    if not options.epochs:
        while True:  # one call for each epoch: tf.data would take a pause for slack, and sleep in the next epoch
            model.fit(x, y, job.batch_size, verbose=0, callbacks=[TakeTurns()])
    model.fit(x, y, job.batch_size, options.epochs, verbose=0)
    model.evaluate(*job.rows("test"), batch_size=500, verbose=0)
    with tempfile.TemporaryDirectory() as folder:
        model.save(f"{folder}/model.keras")


if __name__ == "__main__":
    main()
