"""A target as numbers to correlate with other columns, in an array of the shape (rows, width)."""

import numpy as np

from dlcli.data.table import Array

MAX_CLASSES = 20  # the commonest


def one_hot(classes: Array) -> Array:
    counts = np.bincount(classes)
    commonest = np.argsort(-counts, kind="stable")[: min(MAX_CLASSES, np.count_nonzero(counts))]
    return (classes[:, None] == commonest).astype(float)


def ranks(values: Array) -> Array:
    """From 0 to 1, so that no outlier decides. Equal values share their rank."""
    _, member_of, counts = np.unique(values, return_inverse=True, return_counts=True)
    middles = (np.cumsum(counts) - counts / 2) / len(values)
    return middles[member_of, None]
