"""Finds the columns that give a target away."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dlcli.data.table import Array
from dlcli.errors import listing

LEAKED_SHARE = 0.98  # of the baseline's error, removed by a lookup on one column
LOOKUP_BINS = 256

# Given the bins and the labels of the rows to learn from and then to try on: the lookup's error, and the baseline's.
LookupErrors = Callable[[Array, Array, Array, Array], tuple[float, float]]


@dataclass(frozen=True)
class LeakSample:
    """Some training rows."""

    truth: Array
    columns: dict[str, Array]  # each input column that is one number or one id
    numbers: dict[str, Array]  # those of them that are numbers, vary, and have no gaps


@dataclass(frozen=True)
class AuditData:
    """What a target's audit may ask for."""

    truth_by_split: Callable[[], dict[str, Array]]
    leak_sample: Callable[[], LeakSample | None]  # None where leaks cannot be judged


def leaking_columns(sample: LeakSample, lookup_errors: LookupErrors) -> list[str]:
    """Those on which a lookup, learnt on half the rows, predicts the other half."""
    half = len(sample.truth) // 2
    culprits = []
    for name, values in sample.columns.items():
        edges = np.unique(values[:half])
        if values.dtype.kind == "f" and len(edges) > LOOKUP_BINS:
            edges = edges[np.linspace(0, len(edges) - 1, LOOKUP_BINS).astype(int)]
        bins = np.searchsorted(edges, values)
        error, baseline = lookup_errors(bins[:half], sample.truth[:half], bins[half:], sample.truth[half:])
        if baseline and 1 - error / baseline > LEAKED_SHARE:
            culprits.append(name)
    return culprits


def leak_findings(target: str, culprits: list[str]) -> list[str]:
    if not culprits:
        return []
    verb = "gives" if len(culprits) == 1 else "give"
    return [
        f"Possible leak: {listing(culprits)} {verb} the target {target} away. If that is not known when you predict,"
        " add it to data.drop."
    ]
