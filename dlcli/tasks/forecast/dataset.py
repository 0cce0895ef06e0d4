"""Windows on a calendar. They may reach before their series' start, over gaps, and past their split's end."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from dlcli.columns.inputs import Input
from dlcli.config.frequency import ROWS
from dlcli.config.schema import Window
from dlcli.data.distinct import cell_codes
from dlcli.data.sources.memory import from_memory
from dlcli.data.table import ROWS_AT_ONCE, SPLITS, Array
from dlcli.encoding.dataset import Dataset
from dlcli.errors import InputError, listing
from dlcli.events import log
from dlcli.splits.splitter import TEST, TRAIN, VALIDATION
from dlcli.targets.base import Target
from dlcli.targets.forecast import ForecastTarget
from dlcli.targets.raw_labels import RawLabels
from dlcli.tasks.forecast import baselines, origins
from dlcli.tasks.windows.dataset import WindowDataset, have_values
from dlcli.tasks.windows.timeline import NO_ROW, Timeline, describe

BY_CELLS = "cells"
BY_TIME = "time"
PIECE_WINDOWS = 8192


class Lookup(NamedTuple):
    """An input that is encoded once for each different row of cells, or for each time."""

    codes: Array  # of each table row
    arrays: dict[str, Array]  # with a row for each code


@dataclass(frozen=True, kw_only=True)
class ForecastDataset(WindowDataset):
    """A step with no row, or with no value, is masked."""

    assignment: Array
    lookups: dict[str, Lookup]  # by the input's key
    blanks: dict[str, Array] = field(default_factory=dict)  # by key: the encoded row of a step that has none

    @classmethod
    def of(cls, rows: Dataset, timeline: Timeline, window: Window, assignment: Array) -> Self:
        assert window.length and window.season
        encoding = rows.encoding
        is_labelled = np.logical_or.reduce(have_values(rows))
        splits = origins.by_split(timeline, is_labelled, assignment, window)
        if (assignment == TEST).all() and np.diff(timeline.starts).max() <= window.horizon:
            splits = {}  # new data that has only the future
        return cls(
            encoding=encoding,
            table=rows.table,
            arrays=rows.arrays,
            labels=rows.labels,
            weights=rows.weights,
            splits=splits,
            timeline=timeline,
            window=window,
            assignment=assignment,
            lookups={item.key: _lookup(rows, timeline, item) for item in encoding.inputs if item.lookup},
            blanks={key: row for item in encoding.inputs if item.steps for key, row in _blank(rows, item).items()},
        )

    # Epochs

    @property
    def epoch_size(self) -> int:
        return self.window.samples or len(self.splits["train"])

    def epoch(self, rng: np.random.Generator) -> Array:
        return origins.sample(self.splits["train"], self._training_windows, self.epoch_size, rng)

    @cached_property
    def _training_windows(self) -> Array:
        return np.bincount(self.timeline.series_of[self.splits["train"]], minlength=self.timeline.series_count)

    def for_refit(self) -> Self:
        assignment = np.where(self.assignment == VALIDATION, np.int8(TRAIN), self.assignment)
        splits = origins.by_split(self.timeline, self.complete_rows(), assignment, self.window)
        return replace(self, assignment=assignment, splits={"train": splits["train"]})

    def pieces(self, examples: Array) -> list[Array]:
        """Scoring makes several float64 copies of each window."""
        return np.array_split(examples, math.ceil(len(examples) / min(self.encoding.piece_rows, PIECE_WINDOWS)))

    def scored(self, split: str) -> Array:
        if split != "train":
            return self.splits[split]
        return origins.thinned(self.splits[split], self.timeline.series_of)

    # Examples

    def scored_steps(self, examples: Array) -> Array:
        rows = self.ahead(examples)
        return np.where(self.assignment[rows] == self.assignment[examples][:, None], rows, NO_ROW)

    def rows_read(self, item: Input, examples: Array) -> Array:
        return _latest(self.history(examples)) if item.lookup else super().rows_read(item, examples)

    def windows(self, history: Array, future: Array) -> dict[str, Array]:
        windows: dict[str, Array] = {}
        for item in self.encoding.inputs:
            if item.lookup:
                codes, arrays = self.lookups[item.key]
                windows |= {key: array[codes[_latest(history)]] for key, array in arrays.items()}
                continue
            rows = future if item.ahead else history
            for key in item.row_specs():
                windows[key] = self.arrays[key].take(rows, axis=0)
                windows[key][rows == NO_ROW] = self.blanks[key]
        return windows

    def truth(self, target: Target, examples: Array) -> Array:
        series = self.timeline.series_of[examples]
        is_held_out = (self.assignment[examples] != TRAIN).astype(int)
        naive_errors = self._naive_errors[target.name][is_held_out, series]
        independence = self._independence[self.assignment[examples], series]
        return ForecastTarget.truth_of(naive_errors, independence, super().truth(target, examples))

    @cached_property
    def _naive_errors(self) -> dict[str, Array]:
        """By target: each series' for training, which sees no held-out value, and then for scoring."""
        sources = ([self.assignment == TRAIN], [self.assignment != TEST, None])
        season = self.window.season or 1
        return {
            name: np.array([baselines.naive_errors(self.timeline, labels[:, 0], season, *each) for each in sources])
            for name, labels in self.labels.items()
        }

    @cached_property
    def _independence(self) -> Array:
        """By split and series: windows that overlap share one independent window between them."""
        timeline = self.timeline
        shares = np.ones((len(SPLITS), timeline.series_count))
        for name in self.splits:
            windows = np.bincount(timeline.series_of[self.scored(name)], minlength=timeline.series_count)
            code = SPLITS.index(name)
            if code == TRAIN:
                steps = self._training_windows
            else:
                steps = np.bincount(timeline.series_of[self.assignment == code], minlength=timeline.series_count)
            shares[code] = np.minimum(np.maximum(steps / self.window.horizon, 1) / np.maximum(windows, 1), 1)
        return shares

    def baselines(self, target: Target, examples: Array) -> dict[str, Array]:
        assert isinstance(target, ForecastTarget) and self.window.season
        seasons = {baselines.LAST_SEASON: self.window.season}
        if self.window.frequency != ROWS and (week := self.timeline.calendar.long_season):
            seasons[baselines.LAST_WEEK] = week
        reach = max(self.length, 2 * max(seasons.values()))
        past = self.values(target, self.timeline.around(examples, -reach, reach))
        return baselines.naive_forecasts(target, past, seasons)

    # New data

    def latest_rows(self, label: str) -> Array:
        timeline = self.timeline
        latest = timeline.last_rows(self.complete_rows())
        is_new = latest == NO_ROW
        if is_new.all():
            targets = " or ".join(target.name for target in self.encoding.targets)
            raise InputError(f"{label}: no row has a value for {targets}. A forecast starts from the series' past.")
        if is_new.any():
            _, first_rows = np.unique(timeline.series_of, return_index=True)
            names = listing([self.series_name(row) for row in first_rows[is_new][:5]])
            log.warning(f"{is_new.sum():,} series have no value yet, so they get no forecast: {names}")
        self.warn_of_strays()
        latest = latest[~is_new]
        self.require_future(latest[timeline.time_of[latest] == timeline.time_of[latest].max()], label)  # not ended
        self._warn_of_unknown_future(latest)
        return latest

    def _warn_of_unknown_future(self, latest: Array) -> None:
        if not self.window.known:
            return
        future = self.timeline.around(latest, 1, self.window.horizon)
        cells = self.table.take(future.clip(0).ravel(), self.window.known)
        for name in self.window.known:
            is_given = RawLabels(name).is_labelled(cells[name]).reshape(future.shape) & (future != NO_ROW)
            lacking = latest[~is_given.all(1)]
            if len(lacking):
                log.warning(
                    f"{name} is not given for every step ahead of {len(lacking):,} series, such as"
                    f" {self.which(lacking[0])}. Those steps are forecast as if it were missing"
                )

    def warn(self) -> None:
        window = self.window
        step = "row" if window.frequency == ROWS else describe(self.timeline.calendar)
        log.info(
            f"Forecast: {self.timeline.series_count:,} series by {step}; {window.horizon} step(s) from the last"
            f" {window.length}, with a season of {window.season}"
        )
        if window.frequency != ROWS:
            self.warn_of_gaps("They count as missing values")
        self.warn_of_strays()

    def warn_of_strays(self) -> None:
        timeline = self.timeline
        strays = np.flatnonzero(timeline.slot_of == NO_ROW)
        if len(strays):
            first = timeline.spell(timeline.time(strays[:1]))[0]
            log.warning(
                f"Left out {len(strays):,} row(s), such as that of {first}, whose step has a later row (as when clocks"
                " go back) or is nearly always closed"
            )


def _latest(history: Array) -> Array:
    """Each window's last row."""
    steps_back = np.argmax(history[:, ::-1] != NO_ROW, axis=1)
    return history[np.arange(len(history)), -1 - steps_back]


def _lookup(rows: Dataset, timeline: Timeline, item: Input) -> Lookup:
    codes = timeline.time_of if item.lookup == BY_TIME else cell_codes(rows.table, [each.name for each in item.columns])
    examples = np.zeros(int(codes.max()) + 1, np.int64)  # a row of each code
    for start in range(0, len(codes), ROWS_AT_ONCE):
        piece = codes[start : start + ROWS_AT_ONCE]
        examples[piece] = start + np.arange(len(piece))
    is_example = np.zeros(len(codes), bool)
    is_example[examples] = True
    pieces = [item.pack(chunk) for chunk in rows.table.select(is_example).chunks]
    places = np.argsort(np.argsort(examples))
    return Lookup(codes, {key: np.concatenate([piece[key] for piece in pieces])[places] for key in pieces[0]})


def _blank(rows: Dataset, item: Input) -> dict[str, Array]:
    """Empty cells, as an export would be given them. An image or an array is never empty, so it is zeros."""
    if item.columns[0].is_tensor:
        return {key: np.zeros(shape, dtype) for key, (shape, dtype) in item.row_specs().items()}
    origin = rows.encoding.reading().spelling(label="a missing step")
    packed = item.pack(from_memory({column.name: [None] for column in item.columns}, origin))
    return {key: array[0] for key, array in packed.items()}
