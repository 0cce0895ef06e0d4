"""Predicts with TensorFlow. For TensorFlow Serving, put this folder at MODEL_BASE/1."""

from typing import Any

import tensorflow as tf
from prepare import HERE, MODEL, inputs, sample

loaded = tf.saved_model.load(str(HERE))


def predict(rows: list[dict[str, Any]]) -> dict[str, Any]:
    tensors = {MODEL["inputs"][name]["identifier"]: tf.constant(array) for name, array in inputs(rows).items()}
    outputs = loaded.signatures["serving_default"](**tensors)
    return {
        name: [word.decode() for word in value.numpy()] if value.dtype == tf.string else value.numpy()
        for name, value in outputs.items()
    }


if __name__ == "__main__":
    print(predict(sample()))
