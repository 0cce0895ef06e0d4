"""The eight workloads. Their layers are written once, for dlcli and for every Keras contender."""

import collections
import csv
import re
from pathlib import Path

import numpy as np


def dense(units, activation="relu"):
    return {"type": "Dense", "units": units, "activation": activation}


def conv(filters, activation="relu"):
    return {"type": "Conv2D", "filters": filters, "kernel_size": 3, "activation": activation}


FLAT, POOL, OUT = {"type": "Flatten"}, {"type": "MaxPooling2D"}, dense(10, "softmax")
NORMED = [{"type": "BatchNormalization", "momentum": 0.9}, {"type": "ReLU"}, POOL]
TRANSFORMER = [
    {"type": "Embedding", "name": "words", "input_dim": 2500, "output_dim": 64},
    {
        "type": "MultiHeadAttention",
        "name": "heard",
        "from": {"query": "words", "value": "words"},
        "num_heads": 2,
        "key_dim": 32,
    },
    {"type": "Add", "from": ["words", "heard"]},
    {"type": "LayerNormalization", "name": "middle"},
    dense(128),
    dense(64, None) | {"name": "update"},
    {"type": "Add", "from": ["middle", "update"]},
    {"type": "LayerNormalization"},
    {"type": "GlobalAveragePooling1D"},
    dense(77, "softmax"),
]
SHIFT = {"type": "RandomTranslation", "height_factor": 0.1, "width_factor": 0.1, "fill_mode": "constant"}
# Layers, optimizer and batch size.
WORKLOADS = {
    "table": ([dense(64), {"type": "Dropout", "rate": 0.2}, dense(64), OUT], "Adam", 32),
    "small": ([FLAT, dense(20), dense(14), OUT], "Adam", 32),
    "wide": ([FLAT, dense(512), dense(512), OUT], "RMSprop", 128),
    "conv": ([conv(32), POOL, conv(64), POOL, FLAT, {"type": "Dropout", "rate": 0.5}, OUT], "Adam", 128),
    "lstm": ([{"type": "Reshape", "target_shape": [28, 28]}, {"type": "LSTM", "units": 64}, OUT], "Adam", 64),
    "transformer": (TRANSFORMER, "Adam", 64),
    "colour": (
        [
            {"type": "RandomFlip", "mode": "horizontal"},
            SHIFT,
            conv(32, None),
            *NORMED,
            conv(64, None),
            *NORMED,
            FLAT,
            OUT,
        ],
        "Adam",
        64,
    ),
    "embeddings": ([{"type": "Embedding", "input_dim": 100_000, "output_dim": 32}, FLAT, dense(64), OUT], "Adam", 256),
}
FIRST_FIVE = list(WORKLOADS)[:5]


def dlcli_config(name, path, epochs):
    layers, optimizer, batch_size = WORKLOADS[name]
    data = {"path": str(path), "split": {"validation": 0}} | (
        {"columns": {"x": {"scale": "none"}}} if name == "table" else {}
    )
    return {
        "data": data,
        "model": {"layers": layers},
        "optimizer": optimizer,
        "training": {"epochs": epochs, "batch_size": batch_size},
    }


def write_data(name, source: Path, path: Path):
    x, y, tests = _arrays(name, source)
    np.savez(path, x_train=x[:-tests], y_train=y[:-tests], x_test=x[-tests:], y_test=y[-tests:])


def _arrays(name, source):
    rng = np.random.default_rng(0)
    if name == "table":
        x = rng.normal(size=(55_000, 20)).astype("float32")
        return x, (x @ rng.normal(size=(20, 10))).argmax(1), 5000
    if name == "embeddings":
        x = np.column_stack([rng.integers(200, size=55_000), (100_000 * rng.random((55_000, 3)) ** 6).astype(int)])
        return x.astype("int32"), x[:, 0] % 10, 5000
    if name == "transformer":
        rows = [
            row
            for part in ("train", "test")
            for row in csv.DictReader((source / f"text/banking77-{part}.csv").open(encoding="utf-8"))
        ]
        texts = [re.findall(r"\w+", row["text"].lower())[:32] for row in rows]
        common = collections.Counter(word for text in texts for word in text).most_common(2498)
        ids = {word: number for number, (word, _) in enumerate(common, 2)}
        x = np.array([[ids.get(word, 1) for word in text] + [0] * (32 - len(text)) for text in texts], "int32")
        return x, np.unique([row["category"] for row in rows], return_inverse=True)[1], 3080
    mnist, count = np.load(source / "mnist.npz"), {"conv": 20_000, "lstm": 20_000, "colour": 8000}.get(name, 60_000)
    x, y = (np.concatenate([mnist[f"{part}_train"][:count], mnist[f"{part}_test"][:5000]]) for part in "xy")
    if name == "colour":
        x = (np.pad(x, ((0, 0), (2, 2), (2, 2)))[..., None] * rng.uniform(0.3, 1, (len(x), 1, 1, 3))).astype("uint8")
    return x.reshape(*x.shape[:3], -1) if name == "colour" else x[..., None], y, 5000


def load(path):
    """As a script would have it: pixels as floats from 0 to 1."""
    arrays = np.load(path)
    return [
        array / np.float32(255) if array.ndim == 4 else array
        for array in (arrays[name] for name in ("x_train", "y_train", "x_test", "y_test"))
    ]
