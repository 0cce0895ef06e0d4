"""Finds what would make a run's results misleading."""

from functools import partial

import numpy as np

from dlcli.data.table import Array
from dlcli.encoding.dataset import Dataset
from dlcli.targets.base import Target
from dlcli.targets.leaks import AuditData, LeakSample

SAMPLE_ROWS = 10_000
FEWEST_ROWS = 60  # from which a leak can be told


def audit(dataset: Dataset) -> list[str]:
    findings = []
    for target in dataset.encoding.targets:
        findings += target.audit(AuditData(partial(_truths, dataset, target), partial(_leak_sample, dataset, target)))
    for item in dataset.encoding.inputs:
        if not item.is_packed:
            findings += item.columns[0].audit(dataset.table, dataset.arrays[item.key], dataset.used_rows())
    return findings


def _truths(dataset: Dataset, target: Target) -> dict[str, Array]:
    return {name: dataset.truth(target, examples) for name, examples in dataset.splits.items()}


def _leak_sample(dataset: Dataset, target: Target) -> LeakSample | None:
    train = dataset.splits["train"]
    if len(train) < FEWEST_ROWS or not dataset.encoding.task.rows_are_examples:
        return None
    rows = np.random.default_rng(0).choice(train, min(len(train), SAMPLE_ROWS), replace=False)
    columns = {}
    numbers = {}
    for item in (item for item in dataset.encoding.inputs if item.is_packed):
        packs = {key: dataset.arrays[key][rows].T.copy() for key in item.row_specs()}
        for name, slot in item.slots().items():
            values = packs[slot.key][slot.place]
            if len(values) != 1:
                continue
            columns[name] = values[0]
            if slot.key == item.key and not np.isnan(values).any() and values.max() > values.min():
                numbers[name] = values[0]
    return LeakSample(dataset.truth(target, rows).ravel(), columns, numbers)
