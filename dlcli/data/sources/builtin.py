"""`builtin:` data sets: scikit-learn's bundled ones, and Keras's downloads."""

import importlib
import sys
from collections.abc import Iterator
from contextlib import redirect_stdout

import numpy as np

from dlcli.data.sources.arrays import split_chunks
from dlcli.data.table import Array, Chunk, Origin
from dlcli.errors import InputError, JobError, suggest
from dlcli.randomness import python_random_preserved

BUNDLED = {
    "digits": "y",
    "iris": "species",
    "wine": "cultivar",
    "breast_cancer": "diagnosis",
    "diabetes": "progression",
}
DOWNLOADED = dict.fromkeys(["mnist", "fashion_mnist", "cifar10", "cifar100"], "y")
TARGETS = BUNDLED | DOWNLOADED
DIGITS_WHITE = 16  # the brightest pixel of scikit-learn's digits


def read(name: str) -> Iterator[Chunk]:
    if name not in TARGETS:
        raise InputError(f"There is no data set builtin:{name}. {suggest(name, TARGETS)}")
    arrays = _from_keras(name) if name in DOWNLOADED else _from_scikit_learn(name)
    return split_chunks(arrays, Origin(f"builtin:{name}"))


def _from_keras(name: str) -> dict[str, Array]:
    importlib.import_module("dlcli.backend").load()  # only the downloader lives in Keras
    try:
        dataset = getattr(importlib.import_module("keras").datasets, name)
        with redirect_stdout(sys.stderr):  # Keras prints its progress
            (x, y), (x_test, y_test) = dataset.load_data()
    except Exception as error:  # Keras raises a bare Exception
        raise JobError(f"Cannot download builtin:{name} ({error}). builtin:digits needs no network.") from error
    return {"x_train": x, "y_train": y, "x_test": x_test, "y_test": y_test}


def _from_scikit_learn(name: str) -> dict[str, Array]:
    with python_random_preserved():
        from sklearn import datasets

    bunch = getattr(datasets, f"load_{name}")()
    if name == "digits":
        pixels = np.round(bunch.images * 255 / DIGITS_WHITE).astype(np.uint8)
        return {"x": pixels, "y": bunch.target}
    features = dict(zip(map(str, bunch.feature_names), bunch.data.T, strict=True))
    labels = bunch.target_names[bunch.target] if "target_names" in bunch else bunch.target
    return features | {TARGETS[name]: labels}
