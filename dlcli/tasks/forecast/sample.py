"""Some of the training series, read as numbers: what a forecast's settings are found from."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from dlcli.data.distinct import cell_codes
from dlcli.data.numbers import parse_numbers
from dlcli.data.table import Array, Table
from dlcli.tasks.forecast import origins
from dlcli.tasks.windows.timeline import NO_ROW, Timeline

MOST_SERIES = 2000
MOST_ROWS = 2_000_000


@dataclass(frozen=True)
class SeriesSample:
    """Whole series. Only their training rows have values."""

    table: Table
    timeline: Timeline
    is_sampled: Array  # of each table row
    is_training: Array

    @classmethod
    def of(cls, table: Table, timeline: Timeline, is_training: Array) -> Self:
        count = min(MOST_SERIES, timeline.series_count * MOST_ROWS // len(table) + 1)
        trained = np.flatnonzero(np.bincount(timeline.series_of[is_training]))
        is_picked = np.zeros(timeline.series_count, bool)
        is_picked[np.random.default_rng(0).permutation(trained)[:count]] = True
        is_sampled = is_picked[timeline.series_of] & is_training & (timeline.slot_of != NO_ROW)
        return cls(table, timeline, is_sampled, is_training)

    @cached_property
    def _rows(self) -> Array:
        return np.flatnonzero(self.is_sampled)

    @cached_property
    def _selected(self) -> Table:
        return self.table.select(self.is_sampled)

    @cached_property
    def series(self) -> Array:
        """Of each sampled row."""
        return self.timeline.series_of[self._rows]

    def numbers(self, name: str) -> Array:
        """Of each sampled row."""
        values = self._selected.map(name, lambda column: parse_numbers(column)[0])
        return np.where(np.isfinite(values), values, np.nan)

    def codes(self, name: str) -> Array:
        """A number for each different cell of the sampled rows."""
        return cell_codes(self._selected, [name])

    def is_constant_within_series(self, name: str) -> bool:
        if self._selected.chunks[0][name].is_nested:
            return False
        codes = self.codes(name)
        last = np.zeros(self.timeline.series_count, codes.dtype)
        last[self.series] = codes
        return bool((last[self.series] == codes).all())

    def origins(self, count: int, least_history: int) -> Array:
        """The first target rows of at most so many windows, in the order of time."""
        timeline = self.timeline
        rows = timeline.rows[timeline.by_slot(self.is_sampled)]
        series = timeline.series_of[rows]
        lengths = np.bincount(series)[series]
        places = np.arange(len(rows)) - np.searchsorted(series, series)
        rows = rows[(places >= np.minimum(least_history, lengths // 2)) & (places > 0)]
        if len(rows) > count:
            rows = np.unique(
                origins.sample(rows, np.bincount(timeline.series_of[rows]), count, np.random.default_rng(0))
            )
        return rows[np.argsort(timeline.time_of[rows], kind="stable")]

    def around(self, values: Array, rows: Array, first: int, count: int) -> Array:
        """Of the sampled rows' `values`, those of so many steps from `first` steps after each row. Others are NaN."""
        steps = self.timeline.around(rows, first, count)
        places = np.searchsorted(self._rows, steps).clip(max=len(values) - 1)
        return np.where(self._rows[places] == steps, values[places], np.nan)
