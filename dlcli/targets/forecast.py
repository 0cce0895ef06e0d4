"""The next steps of a series, predicted on the scale of each window."""

from collections.abc import Iterable
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from dlcli.columns.base import Encoder
from dlcli.columns.inputs import NUMPY_OPS
from dlcli.config.columns import ColumnConfig
from dlcli.data.table import Array
from dlcli.events import log
from dlcli.metrics.forecast import ForecastState
from dlcli.metrics.score import Score, Verdict
from dlcli.targets import verdicts
from dlcli.targets.outputs import BOUNDS, ENTROPIES, Head, LossInfo, LossInputs, OutputLayer
from dlcli.targets.quantiles import Quantiles

LEAST_MASE_GAIN = 0.01
FAR_BETTER = 0.5  # times the baseline's error; so far ahead in every window is no chance
NOTABLE_BLEND = 0.2
BLENDS = np.linspace(0, 1, 21)
BLEND_DOUBT = 0.3  # the standard deviation of the best blend, before the validation windows are seen
SPENT_EVIDENCE = 10  # values; the same windows chose the epoch, so a few of them flatter the network
MOST_EVIDENCE = 50  # values; the validation windows share one stretch of time, however many series there are


class WindowScale(NamedTuple):
    """What a network's outputs are relative to. It follows them on their last axis."""

    centre: Any
    spread: Any
    size: Any  # the mean absolute value
    lowest: Any
    trust: Any  # in the network's correction: 1, unless the window has hardly any values
    smoothed: Any  # a classical forecast, and its standard deviation, in spreads from the centre; or no steps at all
    deviation: Any


class ForecastTarget(Quantiles):
    """An example's truth is its series' naive error, its share of an independent window, and then the steps ahead."""

    State = ForecastState
    ensemble_metric = "mase"
    search_metric = "mase"
    plots_values = False

    kind: Literal["forecast"] = "forecast"  # type: ignore[assignment]
    has_window_scale: bool = False  # whether a `WindowScale` comes with the outputs
    origin: float = 0.0  # from which that is measured
    # What an output of 1 means: a spread above the centre, the window's size, or what it does for any number target.
    unit: Literal["spread", "size", "global"] = "global"
    has_smoothing: bool = False  # the outputs correct a classical forecast
    usual_blend: float = 1.0  # how much of that correction counts
    blend: float | None = None  # the same, as the validation windows have it
    has_several_series: bool = False

    @classmethod
    def suits(cls, encoder: Encoder, stated: ColumnConfig) -> bool:
        return False  # its task chooses it

    def with_prior(self, training_truth: Iterable[Array]) -> Self:
        return self.model_copy(update={"prior": [self.encoder.median]})

    @staticmethod
    def truth_of(naive_errors: Array, independence: Array, actual: Array) -> Array:
        return np.column_stack([naive_errors, independence, actual])

    def actual(self, truth: Any) -> Any:
        return truth[..., 2:]

    def independence(self, truth: Array) -> Array:
        return truth[:, 1]

    # The loss, and the model's last arithmetic

    @property
    def dtype(self) -> str:
        if self.unit == "global":
            return super().dtype
        return "float64" if self.origin else "float32"

    @property
    def is_unscaled(self) -> bool:
        return self.unit == "global" and super().is_unscaled

    def default_loss(self, units: int | None) -> str:
        if not self.has_window_scale:
            return super().default_loss(units)
        is_intermittent = self.encoder.median == self.encoder.low == 0  # the absolute error would say 0 for ever
        return "huber" if is_intermittent else "mean_absolute_error"

    def head(self, loss: LossInfo) -> Head:
        head = super().head(loss)
        return head._replace(initial_bias=0.0) if self.has_window_scale and head.initial_bias is not None else head

    def with_output(self, layer: OutputLayer, loss: LossInfo, stated: ColumnConfig) -> Self:
        """An output that cannot go below 0 multiplies the window's size. One with an upper bound is not scaled."""
        low, high = BOUNDS.get(layer.activation, (-np.inf, np.inf))
        if not self.has_window_scale or high < np.inf or loss.family in ENTROPIES:
            return super().with_output(layer, loss, ColumnConfig() if self.has_window_scale else stated)
        if low < 0 and loss.family != "raw":
            return self.model_copy(update={"unit": "spread"})
        self.model_copy(update={"shift": [0.0], "spread": [1.0]}).require_reachable(layer.activation)
        return self.model_copy(update={"unit": "size"})

    def _window_scale(self, outputs: Any) -> WindowScale:
        units = self.shape[0]
        centre, spread, size, lowest, trust = (outputs[..., units + index : units + index + 1] for index in range(5))
        steps = self.width if self.has_smoothing else 0
        classical = outputs[..., units + 5 :]
        return WindowScale(centre, spread, size, lowest, trust, classical[..., :steps], classical[..., steps:])

    def _from_centre(self, ops: Any, outputs: Any, blend: float) -> Any:
        """The predictions, less the window's centre."""
        scale = self._window_scale(outputs)
        own = outputs[..., : self.shape[0]]
        if self.unit == "size":
            return own * scale.size - (scale.centre + np.float32(self.origin))
        if not self.has_smoothing:
            return own * scale.spread
        classical = [scale.smoothed + scale.deviation * score for score in self.normal_scores]
        return (_joined(ops, classical) + own * scale.trust * np.float32(blend)) * scale.spread

    def loss_inputs(self, ops: Any, given: LossInputs, loss: LossInfo, class_weights: Array | None) -> LossInputs:
        """Errors are divided by the mean of the series' naive error and the window's spread.

        By the first, series count equally. By the second, no wild window rules. Missing steps count nothing.
        """
        actual = self.actual(given.labels)
        is_known = ops.logical_not(ops.isnan(actual))
        counts = ops.cast(ops.concatenate([is_known] * (1 + len(self.quantiles)), axis=-1), "float32")
        is_ensemble = given.outputs.ndim == 3
        if self.unit == "global":
            labels = ops.cast((actual - np.array(self.shift)) / np.array(self.spread), "float32")
            outputs = given.outputs[..., : self.shape[0]]
        else:
            scale = self._window_scale(given.outputs[:, 0] if is_ensemble else given.outputs)
            if self.unit == "size":  # such a loss needs a true zero
                labels = ops.cast(actual, "float32")
                outputs = given.outputs[..., : self.shape[0]] * self._window_scale(given.outputs).size
            else:
                labels = ops.cast(actual - np.array(self.origin), "float32") - scale.centre
                outputs = self._from_centre(ops, given.outputs, blend=1.0)
            divisor = (ops.cast(given.labels[:, :1], "float32") + scale.spread) / 2
            labels /= divisor
            outputs /= divisor[:, None] if is_ensemble else divisor
        labels = ops.where(is_known, labels, 0.0)
        outputs *= counts[:, None] if is_ensemble else counts
        return self.with_pinball(ops, given._replace(labels=labels, outputs=outputs))

    def unlimited(self, ops: Any, outputs: Any, is_ensemble: bool) -> Any:
        if self.unit == "global":
            return super().unlimited(ops, outputs[..., : self.shape[0]], is_ensemble)
        if is_ensemble:
            own = ops.mean(outputs[..., : self.shape[0]], axis=1)
            outputs = ops.concatenate([own, outputs[:, 0, self.shape[0] :]], axis=-1)
        values = self._from_centre(ops, outputs, self._blend_in_force) + self._window_scale(outputs).centre
        return ops.cast(values, "float64") + np.array(self.origin) if self.origin else values

    def limited(self, ops: Any, values: Any, outputs: Any) -> Any:
        """A window that has gone below 0 shows that its series can."""
        limited = super().limited(ops, values, outputs)
        if not self.is_never_negative or not self.has_window_scale:
            return limited
        lowest = self._window_scale(outputs[:, 0] if outputs.ndim == 3 else outputs).lowest
        return ops.where(ops.less(lowest, np.float32(-self.origin)), values, limited)

    # Calibration

    @property
    def _blends(self) -> bool:
        return self.has_smoothing and self.unit == "spread"

    @property
    def _blend_in_force(self) -> float:
        return self.usual_blend if self.blend is None else self.blend

    @property
    def corrects_outputs(self) -> bool:
        return self._blends or super().corrects_outputs

    def corrected(self, truth: Array, outputs: Array, is_ensemble: bool) -> Self:
        target = self
        if self._blends and not np.isnan(self.actual(truth)).all():
            blend = self._likeliest_blend(truth, outputs, is_ensemble)
            target = self.model_copy(update={"blend": blend})
            if abs(blend - self.usual_blend) >= NOTABLE_BLEND:
                log.info(
                    f"{self.name}: by the validation windows, {blend:.0%} of the network's correction counts. The"
                    f" epochs' metrics are with {self.usual_blend:.0%}"
                )
        return super(ForecastTarget, target).corrected(truth, outputs, is_ensemble)

    def _likeliest_blend(self, truth: Array, outputs: Array, is_ensemble: bool) -> float:
        """The usual one, moved as far towards the best one on these windows as their number warrants."""
        without, whole = (
            self.model_copy(update={"blend": blend}).unlimited(NUMPY_OPS, outputs, is_ensemble)[:, : self.width]
            for blend in (0.0, 1.0)
        )
        errors = [np.nanmean(self.step_errors(truth, without + blend * (whole - without))) for blend in BLENDS]
        values = self.independent_values(truth)
        evidence = min(values**2 / (values + SPENT_EVIDENCE), MOST_EVIDENCE)
        fit = -evidence * np.log(np.add(errors, 1e-9)) - np.square((BLENDS - self.usual_blend) / BLEND_DOUBT) / 2
        return float(BLENDS[np.argmax(fit)].round(2))

    def independent_values(self, truth: Array) -> float:
        """The steps of one window are partly independent."""
        return float(self.independence(truth) @ np.sqrt((~np.isnan(self.actual(truth))).sum(1)))

    def uncalibrated(self) -> Self:
        return super().uncalibrated().model_copy(update={"blend": None})

    # Metrics and findings

    @property
    def standard_metrics(self) -> list[str]:
        """Across series, r2 would mostly measure how they differ in size."""
        r2 = [] if self.has_several_series else ["r2"]
        return ["mase", "smape", "wape", "rmse", "mae", *r2, *(["pinball", "coverage"] if self.quantiles else [])]

    @property
    def step_error_name(self) -> str:
        return "mase"

    def step_errors(self, truth: Array, predicted: Array) -> Array:
        return super().step_errors(truth, predicted) / truth[:, :1]

    def row_errors(self, truth: Array, predicted: Array) -> Array:
        errors = self.step_errors(truth, predicted)
        return np.nansum(errors, axis=1) / np.maximum((~np.isnan(errors)).sum(1), 1)

    @property
    def error_name(self) -> str:
        return "mase"

    def overall_error(self, row_errors: Array) -> float:
        return float(row_errors.mean())

    def verdict(self, score: Score) -> Verdict:
        if np.isnan(score.values["mase"]):
            return Verdict(False, "it has no value in these windows, so it is not scored.")
        figures = f"{verdicts.headline(score, ['mase'])} for {score.baseline_name}"
        if not score.values["mase"] < (1 - LEAST_MASE_GAIN) * score.baseline["mase"]:
            return verdicts.no_better(figures, "The past may hold nothing more, as in a random walk.")
        independent = max(float(score.state.sums["independent"]), 1)
        is_far_better = score.values["mase"] < FAR_BETTER * score.baseline["mase"] and not score.gains.negative
        if is_far_better or score.gains.is_clearly_positive_with(overlap=score.rows / independent):
            return verdicts.better(figures)
        chance = f"on {independent:,.0f} window(s) that do not overlap, that may be chance"
        return Verdict(False, f"not clearly better than the baseline ({figures}): {chance}.")

    def report_note(self) -> str:
        note = f"{super().report_note()} A mase of 1 is the error of repeating the last season, one step ahead."
        if self._blends:
            blend = self._blend_in_force
            note += f" The forecast is exponential smoothing, plus {blend:.0%} of the network's correction to it."
        return note

    @property
    def scale(self) -> float:
        return self.high - self.low or 1.0


def _joined(ops: Any, parts: list[Any]) -> Any:
    return ops.concatenate(parts, axis=-1) if len(parts) > 1 else parts[0]
