"""Finds what would make a run's results misleading."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from dlcli.data.table import Array
from dlcli.encoding.dataset import Dataset
from dlcli.errors import listing
from dlcli.targets.base import Target

SAMPLE_ROWS = 10_000
IMBALANCE = 10


def audit(dataset: Dataset) -> list[str]:
    findings: list[str] = []
    for target in dataset.encoding.targets:
        if target.kind in ("binary", "multiclass"):
            findings += _class_sizes(dataset, target)
        if (target.kind in ("binary", "multiclass") or target.is_number) and not dataset.timeline:
            findings += _leaks(dataset, target)
    return findings


def _class_sizes(dataset: Dataset, target: Target) -> Iterator[str]:
    counts = {
        name: np.bincount(dataset.truth(target, rows), minlength=len(target.classes))
        for name, rows in dataset.splits.items()
    }
    train, total = counts["train"], np.sum(list(counts.values()), axis=0)
    if (train == 0).any():
        yield (
            f"{target.name}: these classes have no training rows, so they cannot be learnt:"
            f" {listing(repr(target.classes[index]) for index in np.flatnonzero(train == 0))}."
        )
    folded = Counter(name.casefold() for name in target.classes)
    if twins := [repr(name) for name in target.classes if folded[name.casefold()] > 1]:
        yield (
            f"{target.name}: these classes differ only in letter case: {listing(twins)}. If they are the same, merge"
            " them with the column's `rename`."
        )
    absent = np.logical_or.reduce([count == 0 for count in counts.values()]) & (train > 0)
    if absent.any():
        small = listing((f"'{target.classes[index]}' ({total[index]} rows)" for index in np.flatnonzero(absent)), 5)
        yield f"{target.name}: these classes are too small to be in every split, so their scores mean little: {small}."
    if train.max() >= IMBALANCE * train[train > 0].min():
        rare = int(np.where(train > 0, train, train.max()).argmin())
        advice = "Judge by f1 and auc, not accuracy."
        if target.kind == "binary":
            advice += (
                f" To catch more of the rare class, move the threshold: data.columns.{target.name}.threshold: best_f1,"
                " or predict --threshold."
            )
        yield (
            f"{target.name} is strongly imbalanced: '{target.classes[rare]}' is {train[rare] / train.sum():.2%} of the"
            f" training rows. {advice}"
        )


def _leaks(dataset: Dataset, target: Target) -> Iterator[str]:
    train = dataset.splits["train"]
    if len(train) < 60:
        return
    rows = np.random.default_rng(0).choice(train, min(len(train), SAMPLE_ROWS), replace=False)
    truth = dataset.truth(target, rows).ravel()
    columns: dict[str, Array] = {}
    numbers: dict[str, Array] = {}
    for item in (item for item in dataset.encoding.inputs if item.is_packed):
        packs = {key: dataset.arrays[key][rows].T.copy() for key in item.row_specs()}
        for name, (key, place) in item.slots().items():
            if len(values := packs[key][place]) == 1:
                columns[name] = values[0]
                if key == item.key and not np.isnan(values).any() and values.max() > values.min():
                    numbers[name] = values[0]
    culprits = [name for name, values in columns.items() if _explained(values, truth, target.has_classes) > 0.98]
    if not culprits and target.is_number and 0 < len(numbers) <= min(300, len(rows) // 5) and truth.std() > 0:
        x = np.array(list(numbers.values()), float).T
        x, y = (x - x.mean(0)) / x.std(0), (truth - truth.mean()) / truth.std()
        slopes = np.linalg.lstsq(x, y)[0]
        if np.mean((x @ slopes - y) ** 2) < 1e-5:
            culprits = [name for name, slope in zip(numbers, slopes, strict=True) if abs(slope) > 0.01]
    if culprits:
        yield (
            f"Possible leak: {listing(culprits)} give{'s' * (len(culprits) == 1)} the target {target.name} away. "
            "If that is not known when you predict, add it to data.drop."
        )


def _explained(values: Array, truth: Array, is_class: bool) -> float:
    """How much of the baseline's error a lookup on this column removes: learnt on half the rows, tried on the rest."""
    half = len(values) // 2
    known = np.unique(values[:half])
    if values.dtype.kind == "f" and len(known) > 256:
        known = known[np.linspace(0, len(known) - 1, 256).astype(int)]
    keys, size = np.searchsorted(known, values), len(known) + 1
    if is_class:
        classes = int(truth.max()) + 1
        votes = np.bincount(keys[:half] * classes + truth[:half], minlength=size * classes).reshape(size, classes)
        error, trivial = (
            np.mean(votes.argmax(1)[keys[half:]] != truth[half:]),
            np.mean(votes.sum(0).argmax() != truth[half:]),
        )
    else:
        counts, mean = np.bincount(keys[:half], minlength=size), truth[:half].mean()
        means = np.where(counts, np.bincount(keys[:half], truth[:half], size) / np.maximum(counts, 1), mean)
        error, trivial = np.mean((means[keys[half:]] - truth[half:]) ** 2), np.mean((mean - truth[half:]) ** 2)
    return float(1 - error / trivial) if trivial else 0.0
