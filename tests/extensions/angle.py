"""A target kind from outside dlcli: a number that wraps around, such as a bearing."""

import numpy as np

from dlcli.config.fields import Section
from dlcli.metrics.regression import RegressionState
from dlcli.metrics.state import Formula, weigh
from dlcli.registry import TARGET_KINDS
from dlcli.targets.number import NumberTarget
from dlcli.targets.outputs import Head


class AngleOptions(Section):
    """A number column with a `period` is an angle."""

    period: float | None = None


class AngleState(RegressionState):
    """The metrics of numbers, and the mean distance by the shorter way round."""

    formulas = {"arc": Formula("min", lambda state: state.mean("arc")), **RegressionState.formulas}

    def accumulate(self, truth, predicted, weights):
        super().accumulate(truth, predicted, weights)
        half = self.target.period / 2
        self.add_to(arc=weigh(np.abs((predicted - truth + half) % (2 * half) - half), weights).sum())


@TARGET_KINDS.register
class Angle(NumberTarget):
    """The network predicts a point on a circle."""

    Options = AngleOptions
    State = AngleState
    ensemble_metric = "arc"

    kind: str = "angle"
    period: float = 360

    @classmethod
    def suits(cls, encoder, stated):
        return "period" in stated.options

    @classmethod
    def fit(cls, fitting):
        return super().fit(fitting).model_copy(update={"period": fitting.stated.options_for(AngleOptions).period})

    @property
    def accepted_units(self):
        return (2,)

    def head(self, loss):
        return Head(2, "linear")

    def loss_inputs(self, ops, given, loss, class_weights):
        radians = ops.cast(given.labels, "float32") * (2 * np.pi / self.period)
        return given._replace(labels=ops.concatenate([ops.sin(radians), ops.cos(radians)], axis=-1))

    def decode(self, ops, outputs, is_ensemble):
        point = ops.mean(outputs, axis=1) if is_ensemble else outputs
        opposite = ops.arctan2(-point[:, :1], -point[:, 1:])  # from -pi to pi
        return (opposite + np.pi) * (self.period / (2 * np.pi))

    @property
    def standard_metrics(self):
        return ["arc", *super().standard_metrics]
