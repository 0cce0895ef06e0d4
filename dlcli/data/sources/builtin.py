"""`builtin:` data sets: scikit-learn's bundled ones, and Keras's downloads."""

import importlib
import sys
from collections.abc import Iterator
from contextlib import redirect_stdout

import numpy as np

from dlcli.data.sources.arrays import split_chunks
from dlcli.data.table import Chunk, Origin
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


def read(name: str) -> Iterator[Chunk]:
    origin = Origin(f"builtin:{name}")
    if name not in TARGETS:
        raise InputError(f"There is no data set builtin:{name}. {suggest(name, TARGETS)}")
    if name in DOWNLOADED:
        importlib.import_module("dlcli.backend").load()  # only the downloader lives in Keras
        try:
            with redirect_stdout(sys.stderr):  # Keras prints its progress
                (x, y), (x_test, y_test) = getattr(importlib.import_module("keras").datasets, name).load_data()
        except Exception as error:  # Keras raises a bare Exception
            raise JobError(f"Cannot download builtin:{name} ({error}). builtin:digits needs no network.") from error
        return split_chunks({"x_train": x, "y_train": y, "x_test": x_test, "y_test": y_test}, origin)
    with python_random_preserved():
        from sklearn import datasets

    bunch = getattr(datasets, f"load_{name}")()
    if name == "digits":
        return split_chunks({"x": np.round(bunch.images * 255 / 16).astype(np.uint8), "y": bunch.target}, origin)
    labels = bunch.target_names[bunch.target] if "target_names" in bunch else bunch.target
    return split_chunks(
        {**dict(zip(map(str, bunch.feature_names), bunch.data.T, strict=True)), TARGETS[name]: labels}, origin
    )
