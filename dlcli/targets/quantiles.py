"""A number, with quantiles of what it may be."""

import math
from collections.abc import Iterable
from statistics import NormalDist
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, field_validator

from dlcli.columns.base import Encoder, Settings
from dlcli.columns.inputs import NUMPY_OPS, Tensors
from dlcli.config.columns import ColumnConfig
from dlcli.data.table import Array
from dlcli.metrics.formatting import format_value
from dlcli.metrics.quantiles import QuantileState
from dlcli.metrics.score import Score
from dlcli.targets.base import TargetFitting
from dlcli.targets.number import NumberTarget, NumberTargetOptions
from dlcli.targets.outputs import LossInfo, LossInputs
from dlcli.targets.predictions import Predictions

MOST_QUANTILES = 25
PRIOR_ROWS = 200_000  # from which the baseline takes its quantiles
TRUSTED_ROWS = 20  # on so many validation rows, half of what they show is corrected
OUTER = 0.25  # a quantile so far out is an end of an interval, which then holds the point prediction
COVERAGE_SLACK = 0.05


class QuantileOptions(NumberTargetOptions):
    """The options of a number target with quantiles."""

    quantiles: Annotated[list[Annotated[float, Field(gt=0, lt=1)]], Field(max_length=MOST_QUANTILES)] | None = Field(
        default=None, description="Also predict these, such as [0.1, 0.9]"
    )

    @field_validator("quantiles")
    @classmethod
    def _ascending(cls, levels: list[float] | None) -> list[float] | None:
        return levels and sorted(set(levels))


class Quantiles(NumberTarget):
    """A prediction has the point prediction, and then each quantile. Each part has a value for every step."""

    Options = QuantileOptions
    State = QuantileState

    kind: Literal["quantiles"] = "quantiles"  # type: ignore[assignment]
    quantiles: list[float] = []
    corrections: list[float] = []  # added to each quantile, in widths of the row's own interval
    inherited_corrections: list[float] = []  # from training.init_from; they hold until there are new ones

    @classmethod
    def suits(cls, encoder: Encoder, stated: ColumnConfig) -> bool:
        return bool(stated.options.get("quantiles"))

    @classmethod
    def fit(cls, fitting: TargetFitting) -> Self:
        target = super().fit(fitting)
        levels = fitting.stated.options_for(QuantileOptions, fitting.defaults).quantiles or []
        fields: dict[str, object] = {"quantiles": levels, "shape": [target.width * (1 + len(levels))]}
        earlier = fitting.earlier
        if isinstance(earlier, Quantiles) and earlier.quantiles == levels:
            fields["inherited_corrections"] = earlier.corrections or earlier.inherited_corrections
        return target.model_copy(update=fields)

    def with_prior(self, training_truth: Iterable[Array]) -> Self:
        pieces = [truth.ravel() for truth in training_truth]
        values = np.concatenate(pieces)
        sample = values[:: len(values) // PRIOR_ROWS + 1]
        prior = np.repeat([values.mean(), *np.quantile(sample, self.quantiles)], self.width)
        return self.model_copy(
            update={"prior": prior.tolist(), "low": float(values.min()), "high": float(values.max())}
        )

    def describe(self) -> str:
        levels = ", ".join(f"{level:g}" for level in self.quantiles)
        return super().describe() + (f", with the quantiles {levels}" if levels else "")

    def settings(self) -> Settings:
        return {**super().settings(), "quantiles": self.quantiles} if self.quantiles else super().settings()

    @property
    def width(self) -> int:
        """Of each part of a prediction."""
        return self.steps or 1

    @property
    def suffixes(self) -> list[str]:
        """Of each part's name."""
        return ["", *(f"_q{100 * level:.10g}" for level in self.quantiles)]

    @property
    def normal_scores(self) -> Array:
        """How many standard deviations from its mean each part of a normal distribution lies."""
        return np.array([0, *map(NormalDist().inv_cdf, self.quantiles)], np.float32)

    def parts(self, x: Any) -> list[Any]:
        return [x[..., index * self.width : (index + 1) * self.width] for index in range(1 + len(self.quantiles))]

    def actual(self, truth: Any) -> Any:
        """The values that were to be predicted: (examples, width)."""
        return truth

    # The loss, and the model's last arithmetic

    def loss_inputs(self, ops: Any, given: LossInputs, loss: LossInfo, class_weights: Array | None) -> LossInputs:
        return self.with_pinball(ops, super().loss_inputs(ops, given, loss, class_weights))

    def with_pinball(self, ops: Any, given: LossInputs) -> LossInputs:
        """The config's loss gets the point prediction. The quantiles add their pinball losses."""
        point, *quantiles = self.parts(given.outputs)
        if not quantiles:
            return given
        labels = given.labels if point.ndim == 2 else ops.expand_dims(given.labels, 1)  # an ensemble's members
        total = 0
        for level, quantile in zip(self.quantiles, quantiles, strict=True):
            errors = labels - (ops.sigmoid(quantile) if self.output == "logits" else quantile)
            total += ops.maximum(level * errors, (level - 1) * errors)
        weight = min(2 / len(quantiles), 1)  # many quantiles must not drown the point prediction
        return given._replace(outputs=point, penalty=weight * total)

    def decode(self, ops: Any, outputs: Any, is_ensemble: bool) -> Any:
        values = self.unlimited(ops, outputs, is_ensemble)
        if self.quantiles:
            point, *quantiles = self.parts(values)
            quantiles = self._ordered(ops, point, quantiles)
            if corrections := self.corrections or self.inherited_corrections:
                size = _interval_size(ops, point, quantiles)
                pairs = zip(quantiles, corrections, strict=True)
                quantiles = self._ordered(ops, point, [each + size * np.array(by, self.dtype) for each, by in pairs])
            values = ops.concatenate([point, *quantiles], axis=-1)
        return self.limited(ops, values, outputs)

    def _ordered(self, ops: Any, point: Any, quantiles: list[Any]) -> list[Any]:
        """So that none crosses another."""
        ordered = [ops.minimum(quantiles[0], point) if self.quantiles[0] <= OUTER else quantiles[0]]
        for quantile in quantiles[1:]:
            ordered.append(ops.maximum(quantile, ordered[-1]))
        if self.quantiles[-1] >= 1 - OUTER:
            ordered[-1] = ops.maximum(ordered[-1], point)
        return ordered

    # Calibration

    @property
    def corrects_outputs(self) -> bool:
        return bool(self.quantiles)

    def corrected(self, truth: Array, outputs: Array, is_ensemble: bool) -> Self:
        """Each quantile moves until its share of the rows lies below it."""
        if not self.quantiles:
            return self
        point, *quantiles = self.parts(self.unlimited(NUMPY_OPS, outputs, is_ensemble))
        quantiles = self._ordered(NUMPY_OPS, point, quantiles)
        size = _interval_size(NUMPY_OPS, point, quantiles)
        actual = self.actual(truth)
        counts = ~np.isnan(actual) & (size > 0)
        if not counts.any():
            return self
        rows = self.independent_values(truth)
        corrections = []
        for level, quantile in zip(self.quantiles, quantiles, strict=True):
            misses = (actual - quantile)[counts] / size[counts]
            corrections.append(float(np.quantile(misses, level, method="weibull")) * rows / (rows + TRUSTED_ROWS))
        return self.model_copy(update={"corrections": corrections})

    def independent_values(self, truth: Array) -> float:
        """About how many labels these amount to, for a test of chance."""
        return len(truth)

    def uncalibrated(self) -> Self:
        return self.model_copy(update={"corrections": []})

    # Metrics and findings

    @property
    def standard_metrics(self) -> list[str]:
        return [*super().standard_metrics, "pinball", "coverage"]

    def made_up_rows(self) -> tuple[Array, Array]:
        return self.baseline(2)[:, :1].round(), self.baseline(2)[:, :1]

    def formula_problem(self, formula: str) -> str | None:
        if formula in ("pinball", "coverage") and not self.quantiles:
            return f"{formula} needs quantiles, such as data.columns.{self.name}.quantiles: [0.1, 0.9]."
        return None

    @property
    def expected_coverage(self) -> float:
        """Between the outer quantiles, or below the only one."""
        return self.quantiles[-1] - (self.quantiles[0] if len(self.quantiles) > 1 else 0)

    def metric_label(self, formula: str | None, name: str) -> str:
        return f"{name} (aim {self.expected_coverage:.3g})" if formula == "coverage" else name

    def paired_values(self, truth: Array, predicted: Array) -> tuple[Array, Array]:
        return self.actual(truth), self.parts(predicted)[0]

    def findings(self, score: Score) -> list[str]:
        if len(self.quantiles) < 2:
            return []
        aim = self.expected_coverage
        chance = 2 * math.sqrt(aim * (1 - aim) / float(score.state.sums.get("independent", score.rows)))
        if not score.values["coverage"] < aim - max(chance, COVERAGE_SLACK):
            return []
        return [
            f"the {aim:.0%} interval holds only {score.values['coverage']:.0%} of these values. They vary more than"
            " those that it was calibrated on, so read it as too narrow."
        ]

    def show(self, truth: Array, predicted: Array) -> tuple[str, str]:
        point, *quantiles = self.parts(predicted)
        actual, said = super().show(self.actual(truth), point)
        ends = " to ".join(dict.fromkeys(format_value(float(each[0])) for each in quantiles[:1] + quantiles[-1:]))
        return actual, f"{said} ({ends})"

    # Predictions and exports

    def predictions(self, predicted: Array, truth: Array | None, threshold: float | None) -> Predictions:
        pairs = zip(self.suffixes, self.parts(predicted), strict=True)
        return Predictions({self.name + suffix: part.reshape(-1) for suffix, part in pairs})

    def export_outputs(self, ops: Any, predicted: Any, truth: Any) -> Tensors:
        pairs = zip(self.suffixes, self.parts(predicted), strict=True)
        return {suffix: part if self.steps else part[:, 0] for suffix, part in pairs}

    def from_export(self, outputs: Tensors) -> Array:
        return np.concatenate([np.reshape(outputs[suffix], (-1, self.width)) for suffix in self.suffixes], axis=1)


def _interval_size(ops: Any, point: Any, quantiles: list[Any]) -> Any:
    return quantiles[-1] - quantiles[0] if len(quantiles) > 1 else ops.abs(quantiles[0] - point)
