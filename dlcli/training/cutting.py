"""Cuts the padding off a batch inside the compiled loop, to a length that came with its rows."""

import tensorflow as tf

from dlcli.tasks.step import Batch
from dlcli.training.batches import length_key


def cut(batch: Batch) -> Batch:
    inputs = dict(batch.inputs)
    extras = dict(batch.extras)
    for key, ids in batch.inputs.items():
        if length_key(key) in extras:
            inputs[key] = ids[:, : tf.reduce_max(extras.pop(length_key(key)))]
    return Batch(inputs, batch.labels, extras)
