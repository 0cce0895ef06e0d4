"""Numbers."""

import itertools
from collections import Counter
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
import pyarrow as pa

from dlcli.cells.numbers import NumberReader
from dlcli.columns.base import EMPTY, OUTSIDE, Feature, Fitting, FloatEncoder, Moments
from dlcli.data.numbers import NumberSpelling, in_dialect, read_numbers
from dlcli.data.table import Array, Column, Origin
from dlcli.errors import listing
from dlcli.events import log

DEFAULT_BINS = 32
STRAY_MARGIN = 1.5  # a column is typed on a sample, which may have fewer stray words than all the rows
_SAMPLE = 200_000


def are_strays(words: Counter[str], numbers: float, distinct_numbers: int) -> bool:
    """Whether the cells that are no numbers are few enough to count as missing."""
    count = words.total()
    return (
        count <= numbers / 19
        or (count <= 2 <= numbers / 4)
        or (len(words) <= 3 and distinct_numbers > 20 and count <= numbers)
    )


class Number(FloatEncoder):
    """A quantity."""

    options = ("scale", "bins")

    type: Literal["number"] = "number"
    scale: str = "standard"
    bins: int | None = None
    origin: float = 0.0  # subtracted in float64, so that float32 can tell large, close values apart
    shift: float = 0.0
    spread: float = 1.0
    median: float = 0.0
    low: float = 0.0
    high: float = 0.0
    edges: list[float] = []
    strays: list[str] = []
    decimal: str = "."  # how training spelt its numbers
    thousands: str = ""
    is_duration: bool = False
    counts_ticks: bool = False  # takes a typed duration in its own unit, not in seconds

    @classmethod
    def fit(cls, fitting: Fitting) -> Self:
        moments, spelling = Moments(), NumberSpelling()
        sample, stride = np.empty(0), 1
        for column in fitting.pieces():
            values = spelling.learn(column)
            moments.add(values)
            sample = np.concatenate([sample, values[~np.isnan(values)][::stride]])
            while len(sample) > _SAMPLE:
                sample, stride = sample[::2], stride * 2
        empty_share = float(1 - moments.count / spelling.cells)
        numbers = moments.count + sum(np.isfinite(spelling.learn(column)).sum() for column in fitting.held_out())
        words = spelling.strays
        if words and (fitting.is_target or not are_strays(words, STRAY_MARGIN * numbers, len(np.unique(sample)))):
            spelling.refuse_strays()
        if words:
            log.warning(
                f"{fitting.name}: {words.total():,} cell(s) are no numbers, and count as missing:"
                f" {listing(map(repr, words), 5)}"
            )
        if spelling.infinite:
            log.warning(f"{fitting.name}: {spelling.infinite:,} cell(s) are infinite, and count as missing")
        scale = fitting.options.scale or "standard"
        bins = (fitting.options.bins or DEFAULT_BINS) if scale == "bins" else None
        sample = sample if len(sample) else np.zeros(1)
        shift, spread = map(float, moments.scaling(scale))
        far = scale != "none" and not fitting.is_target and abs(moments.mean) > 1e4 * moments.std > 0
        return cls(
            name=fitting.name,
            scale=scale,
            bins=bins,
            origin=round(moments.mean) if far else 0.0,
            shift=shift,
            spread=spread,
            median=np.median(sample),
            low=min(moments.low, sample[0]),
            high=max(moments.high, sample[0]),
            edges=_edges(sample, bins) if bins else [],
            has_missing=empty_share > 0,
            usual_gaps={EMPTY: empty_share},
            decimal=spelling.decimal,
            thousands=spelling.thousands,
            is_duration=spelling.is_duration,
            strays=[word for word, _ in words.most_common(1000)],
        )

    def reader(self, origin: Origin) -> NumberReader:
        trained = NumberReader(
            decimal=self.decimal,
            thousands=self.thousands,
            strays=self.strays,
            has_booleans=(self.low, self.high) == (0, 1),
            is_duration=self.is_duration,
        )
        return in_dialect(trained, origin)

    def values(self, column: Column) -> Array:
        """float64, in the column's own units."""
        if self.counts_ticks and not column.is_array and pa.types.is_duration(column.values.type):
            column = replace(column, values=column.values.cast(pa.int64()))
        return read_numbers(column, self.reader(column.origin))

    def encode(self, column: Column) -> Array:
        return (self.values(column) - self.origin).astype(np.float32)[:, None]

    def gaps(self, column: Column, encoded: Array) -> dict[str, Array]:
        low, high = np.float32(self.low - self.origin), np.float32(self.high - self.origin)
        return super().gaps(column, encoded) | {OUTSIDE: (encoded[:, 0] < low) | (encoded[:, 0] > high)}

    def example(self, rows: int, rng: np.random.Generator) -> Any:
        values = np.clip(rng.normal(self.median, (self.high - self.low) / 6, rows), self.low, self.high)
        return [None if index % 7 == 6 else float(f"{value:.9g}") for index, value in enumerate(values)]

    @property
    def shape(self) -> tuple[int, ...]:
        return (1,)

    @property
    def is_constant(self) -> bool:
        return self.low == self.high and not self.has_missing

    def fills(self) -> list[float]:
        return [self.median - self.origin]

    def features(self) -> list[Feature]:
        whole = Feature(0, self.shift - self.origin, 1 / self.spread)
        if self.scale != "bins":
            return [whole]
        return [whole._replace(low=-6, high=6), *pieces(0, [edge - self.origin for edge in self.edges])]


def pieces(source: int, edges: list[float]) -> list[Feature]:
    """Piecewise-linear bins: each feature climbs from -0.5 to 0.5 across its own bin."""
    pairs = itertools.pairwise(edges) if len(edges) > 2 else []
    return [Feature(source, (low + high) / 2, 1 / (high - low), -0.5, 0.5) for low, high in pairs if high - low > 1e-30]


def _edges(sample: Array, bins: int) -> list[float]:
    """Quantiles in which no single value, such as a zero in most rows, uses up more than one bin."""
    values, counts = np.unique(sample, return_counts=True)
    if len(values) <= bins + 1:
        return values.tolist()
    weights = counts.astype(float)
    for _ in range(8):
        weights = np.minimum(weights, weights.sum() / bins)
    reached = np.cumsum(weights)
    picks = np.searchsorted(reached, np.linspace(0, reached[-1], bins + 1))
    return np.unique(values[np.minimum(picks, len(values) - 1)]).tolist()
