"""Numbers."""

import itertools
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
import pyarrow as pa

from dlcli.cells.numbers import NumberReader, readings
from dlcli.cells.words import as_text
from dlcli.columns import hashing
from dlcli.columns.base import EMPTY, OUTSIDE, Feature, Fitting, FloatEncoder, Pieces, RecipeContext, Scaling, Settings
from dlcli.columns.identifiers import are_row_numbers
from dlcli.columns.options import Bins
from dlcli.columns.sample import Sample, are_strays
from dlcli.config.columns import ColumnConfig
from dlcli.config.fields import Section
from dlcli.data.moments import Moments
from dlcli.data.numbers import NumberSpelling, in_dialect, parse_numbers, read_numbers
from dlcli.data.table import Array, Column, Origin
from dlcli.errors import listing
from dlcli.events import log

DEFAULT_BINS = 32
STRAY_MARGIN = 1.5  # a column is typed on a sample, which may have fewer stray words than all the rows
FAR_FROM_ZERO = 1e4  # standard deviations; there, float32 would blur the differences between values
SAMPLED_VALUES = 200_000  # for the median and the bins


class NumberOptions(Section):
    """The options of a `number` column."""

    scale: Literal["standard", "minmax", "bins", "window", "none"] | None = None
    bins: Bins = None


class Number(FloatEncoder):
    """A quantity."""

    Options = NumberOptions
    is_quantity = True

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
    def recognises(cls, sample: Sample) -> bool:
        return sample.is_numeric

    @classmethod
    def is_row_id(cls, sample: Sample, header: list[str], sorted_by: str | None) -> bool:
        return are_row_numbers(sample, header, sorted_by)

    @classmethod
    def hash_cells(cls, column: Column) -> Array:
        return hashing.hash_numbers(parse_numbers(column)[0])

    @classmethod
    def default_options(cls, fitting: Fitting, context: RecipeContext) -> Settings:
        if not context.bins or "scale" in fitting.stated.options:
            return {}
        return {"scale": "bins", "bins": context.bins}

    @classmethod
    def options_for_embedding(cls, stated: ColumnConfig) -> Settings | None:
        return None if stated.type else {"type": "category", "encode": "ids"}

    @classmethod
    def fit(cls, fitting: Fitting) -> Self:
        options = fitting.options(NumberOptions)
        spelling = NumberSpelling()
        moments, sample = _measure(map(spelling.learn, fitting.pieces()))
        empty_share = float(1 - moments.count / spelling.cells)
        numbers = moments.count + sum(np.isfinite(spelling.learn(column)).sum() for column in fitting.held_out())
        _check_strays(fitting, spelling, numbers, sample)
        scale = options.scale or "standard"
        bins = (options.bins or DEFAULT_BINS) if scale == "bins" else None
        sample = sample if len(sample) else np.zeros(1)
        shift, spread = map(float, moments.scaling(scale))
        is_far = abs(moments.mean) > FAR_FROM_ZERO * moments.std > 0
        needs_origin = is_far and scale != "none" and not fitting.is_target
        return cls(
            name=fitting.name,
            scale=scale,
            bins=bins,
            origin=round(moments.mean) if needs_origin else 0.0,
            shift=shift,
            spread=spread,
            median=np.median(sample),
            low=min(moments.low, sample[0]),
            high=max(moments.high, sample[0]),
            edges=_edges(sample, bins) if bins else [],
            has_missing=empty_share > 0 or scale == "window",  # a window may reach over steps that have no row
            usual_gaps={EMPTY: empty_share},
            decimal=spelling.decimal,
            thousands=spelling.thousands,
            is_duration=spelling.is_duration,
            strays=[word for word, _ in spelling.strays.most_common(1000)],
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
        if self.is_scaled_by_window:
            return super().gaps(column, encoded)
        low = np.float32(self.low - self.origin)
        high = np.float32(self.high - self.origin)
        return super().gaps(column, encoded) | {OUTSIDE: (encoded[:, 0] < low) | (encoded[:, 0] > high)}

    def example(self, rows: int, rng: np.random.Generator) -> Any:
        values = np.clip(rng.normal(self.median, (self.high - self.low) / 6, rows), self.low, self.high)
        return [None if index % 7 == 6 else float(f"{value:.9g}") for index, value in enumerate(values)]

    @property
    def shape(self) -> tuple[int, ...]:
        return (1,)

    def why_useless(self, training: Pieces) -> str | None:
        if self.low != self.high:
            return None
        if not self.has_missing:
            return "constant"
        return "empty" if all(np.isnan(self.values(column)).all() for column in training()) else None

    @property
    def is_unscaled(self) -> bool:
        return self.scale == "none"

    @property
    def is_scaled_by_window(self) -> bool:
        return self.scale == "window"

    @property
    def scaling(self) -> Scaling:
        return Scaling(self.low, self.high, [self.shift], [self.spread])

    def fills(self) -> list[float]:
        return [0.0 if self.is_scaled_by_window else self.median - self.origin]

    def features(self) -> list[Feature]:
        if self.is_scaled_by_window:
            return [Feature()]
        whole = Feature(0, self.shift - self.origin, 1 / self.spread)
        if self.scale != "bins":
            return [whole]
        return [whole._replace(low=-6, high=6), *ramps([edge - self.origin for edge in self.edges])]

    def request_schema(self) -> dict[str, object]:
        return {"type": ["number", "null"], "examples": [self.median]}

    @property
    def export_spec(self) -> tuple[tuple[int, ...], str]:
        return (), "float64" if self.origin else "float32"

    def from_export(self, ops: Any, values: Any) -> Any:
        return ops.cast(values - self.origin, "float32") if self.origin else values

    def export_cells(self, column: Column) -> list[Any]:
        """A file's dialect stays behind, so the cells that it settles, such as 1.125, go as numbers."""
        pairs = zip(column.cells(), self.values(column), strict=True)
        return [value if len(set(readings(as_text(cell)).values())) > 1 else cell for cell, value in pairs]


def _measure(pieces: Iterable[Array]) -> tuple[Moments, Array]:
    """The moments of all the values, and an evenly spaced sample of them."""
    moments = Moments()
    sample = np.empty(0)
    stride = 1
    for values in pieces:
        moments.add(values)
        sample = np.concatenate([sample, values[~np.isnan(values)][::stride]])
        while len(sample) > SAMPLED_VALUES:
            sample = sample[::2]
            stride *= 2
    return moments, sample


def _check_strays(fitting: Fitting, spelling: NumberSpelling, numbers: int, sample: Array) -> None:
    """A few words among an input's numbers count as missing. More, or any in a target, are refused."""
    if words := spelling.strays:
        if fitting.is_target or not are_strays(words, STRAY_MARGIN * numbers, len(np.unique(sample))):
            spelling.refuse_strays()
        examples = listing(map(repr, words), 5)
        log.warning(f"{fitting.name}: {words.total():,} cell(s) are no numbers, and count as missing: {examples}")
    if spelling.infinite:
        log.warning(f"{fitting.name}: {spelling.infinite:,} cell(s) are infinite, and count as missing")


def ramps(edges: list[float]) -> list[Feature]:
    """Piecewise-linear bins: each feature climbs from -0.5 to 0.5 across its own bin."""
    pairs = itertools.pairwise(edges) if len(edges) > 2 else []
    return [Feature(0, (low + high) / 2, 1 / (high - low), -0.5, 0.5) for low, high in pairs if high - low > 1e-30]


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
