"""Reports the texts that are longer than their column's `max_length`."""

import numpy as np

from dlcli.columns.text import Text
from dlcli.data.table import Array
from dlcli.encoding.dataset import Dataset
from dlcli.events import log

# The default length of short texts leaves out the longest 1% of the training rows, so about that many is no fault.
EXPECTED_SHARE = 0.02


def cut_texts(dataset: Dataset) -> list[str]:
    """A finding for each column in which many rows are cut. Where few are, that is only logged."""
    findings = []
    for item in dataset.encoding.inputs:
        text = item.columns[0]
        if not isinstance(text, Text):
            continue
        used = _used_rows(dataset)
        full = used & (dataset.arrays[item.key][:, -1] != text.pad_id)
        cut = sum(int(text.is_cut(column).sum()) for column in dataset.table.column(text.name, full))
        rows = int(used.sum())
        if cut > EXPECTED_SHARE * rows:
            findings.append(f"{text.describe_cut(cut, rows)} To keep more, raise data.columns.{text.name}.max_length.")
        elif cut:
            log.info(text.describe_cut(cut, rows))
    return findings


def _used_rows(dataset: Dataset) -> Array:
    if dataset.timeline:  # its splits list windows, and those read every row
        return np.ones(len(dataset.table), bool)
    used = np.zeros(len(dataset.table), bool)
    for rows in dataset.splits.values():
        used[rows] = True
    return used
