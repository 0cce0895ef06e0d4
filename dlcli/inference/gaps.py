"""Tells which columns of new data the model gets less of than it did in training."""

import math
from collections import Counter
from collections.abc import Mapping

import numpy as np

from dlcli.columns.base import CUT, EMPTY, OUTSIDE, UNSEEN
from dlcli.data.table import Array, Chunk
from dlcli.encoding.encoding import Encoding
from dlcli.errors import listing
from dlcli.events import log

EXAMPLES = 3
SEARCHED_ROWS = 100  # for those examples
MAX_LINES = 20
CHANCE_DEVIATIONS = 3
NOTABLE_RISE = 0.25  # of the usual share, or of the rest where that is less
# From this share of the rows on, a gap is reported even if training had as many.
ALWAYS_REPORTED = {EMPTY: 1.0, UNSEEN: 0.25, CUT: 0.25, OUTSIDE: 0.75}
WORDING = {
    EMPTY: "are empty or count as missing",
    UNSEEN: "have a value that the model has not learnt",
    CUT: "are longer than the model's max_length, and are cut",
    OUTSIDE: "lie outside the range that the model was trained on",
}


class GapCounter:
    """Counts, piece by piece, each column's rows that are empty, unseen or cut."""

    def __init__(self, encoding: Encoding) -> None:
        self.encoding = encoding
        self.rows = 0
        self.counts = Counter[tuple[str, str]]()
        self.unseen: dict[str, list[str]] = {}

    def add(self, chunk: Chunk, arrays: Mapping[str, Array]) -> None:
        self.rows += len(chunk)
        slots = {name: slot for item in self.encoding.inputs for name, slot in item.slots().items()}
        for name, (key, place) in slots.items():
            column = chunk[name]
            for kind, rows in self.encoding.columns[name].gaps(column, arrays[key][..., place]).items():
                self.counts[name, kind] += int(rows.sum())
                if kind == UNSEEN and rows.any() and name not in self.unseen:
                    cells = map(column.cell, np.flatnonzero(rows)[:SEARCHED_ROWS])
                    self.unseen[name] = list(dict.fromkeys(cells))[:EXAMPLES]

    def report(self) -> None:
        unusual = [gap for gap, count in self.counts.most_common() if count and self._is_unusual(*gap)]
        for name, kind in unusual[:MAX_LINES]:
            count = self.counts[name, kind]
            examples = f", such as {listing(self.unseen[name])}" if kind == UNSEEN else ""
            log.warning(f"{name}: {count:,} of {self.rows:,} rows ({count / self.rows:.0%}) {WORDING[kind]}{examples}")
        if others := unusual[MAX_LINES:]:
            log.warning(f"These columns have such gaps too: {listing(dict.fromkeys(name for name, _ in others))}")

    def _is_unusual(self, name: str, kind: str) -> bool:
        """Whether there are more than training had, by more than chance and by enough to matter."""
        usual = self.encoding.columns[name].usual_gaps.get(kind, 0.0)
        share = self.counts[name, kind] / self.rows
        if share >= ALWAYS_REPORTED[kind]:
            return True
        if kind == OUTSIDE:  # any new rows have a few
            return False
        chance = CHANCE_DEVIATIONS * math.sqrt(usual * (1 - usual) / self.rows)
        notable = NOTABLE_RISE * min(usual, 1 - usual)
        return share - usual > max(chance, notable)
