"""One number for each row, or for each step of a forecast."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, field_validator

from dlcli.columns.attributions import Effects
from dlcli.columns.base import Fitting, Pieces
from dlcli.columns.inputs import Tensors
from dlcli.columns.number import Number
from dlcli.columns.sample import Sample
from dlcli.config.fields import Section
from dlcli.data.numbers import parse_numbers
from dlcli.data.table import Array, Column, Table, subsample
from dlcli.errors import InputError
from dlcli.splits.outcomes import ranks
from dlcli.targets.base import TargetFitting
from dlcli.targets.leaks import AuditData, LeakSample, leak_findings, leaking_columns
from dlcli.targets.predictions import Predictions
from dlcli.targets.raw_labels import RawLabels
from dlcli.targets.regression import Regression

QUANTILE_ROWS = 20_000
MAX_STRATA = 10
MIN_STRATUM_ROWS = 20
PLACEHOLDERS = (0, -1, -9, -99, -999, -9999)
TOO_UNLIKELY = 1e-6  # for real labels to be all the same
CHANCE_OUT_OF_RANGE = 1e-3  # of one label that lies outside the training range
MOST_SUMMED_COLUMNS = 300
Limit = Annotated[float, Field(allow_inf_nan=False)] | None


class Distribution(NamedTuple):
    """Of the training labels."""

    low: float
    high: float
    median: float
    mean: float
    spread: float


@dataclass(frozen=True)
class NumberLabels(RawLabels):
    """Cells that are numbers. Their distribution is that of a fitted encoder, or else is measured when needed."""

    strata_are = "values"

    fitted: Number | None = None
    training: Pieces = tuple

    @cached_property
    def distribution(self) -> Distribution:
        if number := self.fitted:
            return Distribution(number.low, number.high, number.median, number.shift, number.spread)
        values = Sample(list(self.training())).numbers
        return Distribution(values.min(), values.max(), np.median(values), values.mean(), values.std() or 1)

    def is_labelled(self, column: Column) -> Array:
        values, is_word = parse_numbers(column)
        return ~np.isnan(values) | is_word

    def strata(self, table: Table, labelled: Array) -> Array:
        """Ranges of the values."""
        values = Sample(list(table.column(self.name, subsample(labelled, QUANTILE_ROWS)))).numbers
        if not len(values):
            raise InputError(f"The target '{self.name}' is stated to be a number, but holds none.")
        count = min(MAX_STRATA, len(values) // MIN_STRATUM_ROWS + 1)
        edges = np.quantile(values, np.linspace(0, 1, count + 1)[1:-1])
        return table.map(self.name, lambda column: np.searchsorted(edges, parse_numbers(column)[0]).astype(np.uint8))

    def outcomes(self, pieces: list[Column]) -> Array:
        return ranks(np.concatenate([parse_numbers(piece)[0] for piece in pieces]))

    def placeholders(self, column: Column) -> set[str] | None:
        values, is_word = parse_numbers(column)
        values = values[~np.isnan(values)]
        if is_word.any() or not np.isin(values, PLACEHOLDERS).all():
            return None
        return {str(int(value)) for value in np.unique(values)}

    def could_all_be(self, placeholder: str, rows: int) -> bool:
        value = float(placeholder)
        known = self.distribution
        if not known.low <= value <= known.high:
            chance = CHANCE_OUT_OF_RANGE
        elif value in (known.low, known.median):
            variance = known.spread**2
            chance = variance / (variance + (known.mean - value) ** 2)  # Cantelli's bound
        else:
            chance = 0.5  # more would make it the median
        return chance**rows > TOO_UNLIKELY


class NumberTargetOptions(Section):
    """The option of any number target."""

    range: Annotated[list[Limit], Field(min_length=2, max_length=2)] | None = Field(
        default=None, description="The lowest and the highest prediction; null for no limit"
    )

    @field_validator("range")
    @classmethod
    def _ascending_range(cls, limits: list[float | None] | None) -> list[float | None] | None:
        if limits and None not in limits and limits[0] >= limits[1]:  # type: ignore[operator]
            raise ValueError("expected the lower limit first")
        return limits


class NumberTarget(Regression):
    """A quantity."""

    column_type = "number"
    Options = NumberTargetOptions

    kind: Literal["number"] = "number"
    encoder: Number
    steps: int | None = None
    range: list[float | None] = [None, None]  # as the config states it
    is_never_negative: bool = False  # in training, and the config states no range

    @classmethod
    def preview(cls, fitting: Fitting) -> NumberLabels:
        return NumberLabels(fitting.name, training=fitting.pieces)

    @classmethod
    def fit(cls, fitting: TargetFitting) -> Self:
        target = super().fit(fitting)
        limits = fitting.stated.options_for(NumberTargetOptions).range
        target = target.model_copy(update={"range": limits} if limits else {"is_never_negative": target.low >= 0})
        if fitting.steps:
            target = target.model_copy(update={"steps": fitting.steps, "shape": [fitting.steps]})
        earlier = fitting.earlier
        if isinstance(earlier, NumberTarget) and "scale" not in fitting.stated.options:  # its weights expect its scale
            target = target.model_copy(update={"shift": earlier.shift, "spread": earlier.spread})
        return target

    def describe(self) -> str:
        return f"a number, from {self.low:.6g} to {self.high:.6g}"

    def audit(self, data: AuditData) -> list[str]:
        sample = data.leak_sample()
        if not sample:
            return []
        return leak_findings(self.name, leaking_columns(sample, _lookup_errors) or _terms_of_a_sum(sample))

    @property
    def raw_labels(self) -> NumberLabels:
        return NumberLabels(self.name, fitted=self.encoder)

    def labels(self, column: Column) -> Array:
        return self.encoder.values(column)[:, None]

    def decode(self, ops: Any, outputs: Any, is_ensemble: bool) -> Any:
        return self.limited(ops, self.unlimited(ops, outputs, is_ensemble), outputs)

    def unlimited(self, ops: Any, outputs: Any, is_ensemble: bool) -> Any:
        return super().decode(ops, outputs, is_ensemble)

    def limited(self, ops: Any, values: Any, outputs: Any) -> Any:
        """`values` were decoded from `outputs`."""
        return self.within_range(ops, values)

    def within_range(self, ops: Any, values: Any) -> Any:
        low, high = (0.0, None) if self.is_never_negative else self.range
        if low is not None:
            values = ops.where(ops.less(values, np.array(low, self.dtype)), np.array(low, self.dtype), values)
        if high is not None:
            values = ops.where(ops.greater(values, np.array(high, self.dtype)), np.array(high, self.dtype), values)
        return values

    @property
    def step_error_name(self) -> str:
        return "mae"

    def step_errors(self, truth: Array, predicted: Array) -> Array:
        """Shape (examples, steps)."""
        actual, point = self.paired_values(truth, predicted)
        return np.abs(point - actual)

    def effects(self, predicted: Array) -> Effects:
        return Effects(f"{predicted[0, 0]:.6g}", predicted[0, 0] - predicted[1:, 0])

    def predictions(self, predicted: Array, truth: Array | None, threshold: float | None) -> Predictions:
        """A row for each step, if it has steps."""
        return Predictions({self.name: predicted.reshape(-1)})

    def export_outputs(self, ops: Any, predicted: Any, truth: Any) -> Tensors:
        return {"": predicted if self.steps else predicted[:, 0]}


def _lookup_errors(bins: Array, truth: Array, other_bins: Array, other_truth: Array) -> tuple[float, float]:
    """Each bin predicts its mean."""
    size = max(bins.max(), other_bins.max()) + 1
    counts = np.bincount(bins, minlength=size)
    means = np.where(counts, np.bincount(bins, truth, size) / np.maximum(counts, 1), truth.mean())
    return float(np.mean((means[other_bins] - other_truth) ** 2)), float(np.mean((truth.mean() - other_truth) ** 2))


def _terms_of_a_sum(sample: LeakSample) -> list[str]:
    """The columns of which the target is a weighted sum, if it is one."""
    truth = sample.truth
    if not 0 < len(sample.numbers) <= min(MOST_SUMMED_COLUMNS, len(truth) // 5) or not truth.std():
        return []
    x = np.array(list(sample.numbers.values()), float).T
    x = (x - x.mean(0)) / x.std(0)
    y = (truth - truth.mean()) / truth.std()
    slopes = np.linalg.lstsq(x, y)[0]
    if not np.mean((x @ slopes - y) ** 2) < 1e-5:
        return []
    return [name for name, slope in zip(sample.numbers, slopes, strict=True) if abs(slope) > 0.01]
