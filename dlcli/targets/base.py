"""The contract of a target kind."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, SerializeAsAny

from dlcli.columns.attributions import Effects
from dlcli.columns.base import Encoder, Fitting, Pieces, SavedEncoder, Settings
from dlcli.columns.inputs import Input, Tensors
from dlcli.config.columns import ColumnConfig
from dlcli.config.fields import Section
from dlcli.config.merge import fold
from dlcli.data.table import Array, Column
from dlcli.metrics.score import ClassReport, Score, Verdict
from dlcli.metrics.state import MetricState
from dlcli.recipes.recipe import Recipe
from dlcli.registry import TARGET_KINDS
from dlcli.targets.leaks import AuditData
from dlcli.targets.outputs import Head, LossInfo, LossInputs, OutputLayer
from dlcli.targets.predictions import Predictions
from dlcli.targets.raw_labels import RawLabels


@dataclass(frozen=True)
class TargetFitting:
    """What a target is fitted on."""

    key: str
    encoder: Encoder  # of its column, already fitted
    stated: ColumnConfig
    training: Pieces
    steps: int | None = None  # how many rows one example predicts, if that is an axis of its own
    earlier: "Target | None" = None  # of the same name, in the run of training.init_from
    defaults: Settings = field(default_factory=dict)  # for the options that are not stated


class Target(BaseModel):
    """A target kind. An instance is one fitted target, and its fields are saved.

    A new kind usually derives from `Classification` or `Regression`, which implement all of this but `fit`.
    In each method, `truth` and `predicted` have a row for each example, and `ops` is `keras.ops` or a stand-in for it.
    """

    model_config = ConfigDict(defer_build=True, frozen=True)

    column_type: ClassVar[str | None] = None  # that its labels come from
    Options: ClassVar[type[Section]] = Section  # its keys under data.columns.NAME, beside the column type's
    State: ClassVar[type[MetricState[Any]]]  # its metrics
    problem: ClassVar[str]  # what an export calls it
    fewest_softmax_units: ClassVar[int] = 1
    logit_activations: ClassVar[tuple[str, ...]] = ()  # those that the loss may apply in the last layer's place
    has_unitless_loss: ClassVar[bool] = False
    ensemble_metric: ClassVar[str]  # it picks an ensemble's epoch, as the loss is that of its members
    search_metric: ClassVar[str]  # it ranks trials whose losses do not compare
    plots_values: ClassVar[bool] = False  # whether `plots` needs `Score.points`

    kind: str
    name: str
    key: str  # the name as Keras can take it
    shape: list[int]  # of one example's prediction
    encoder: SavedEncoder | None = None
    source: str | None = None  # the input that gives its labels, if it has no column of its own
    prior: list[float] = []  # the baseline's prediction
    output: Literal["probabilities", "logits", "scores", "values"] = "values"  # what the network itself gives

    # Fitting

    @classmethod
    def suits(cls, encoder: Encoder, stated: ColumnConfig) -> bool:
        """Whether this kind serves that column of its `column_type`."""
        return True

    @classmethod
    def preview(cls, fitting: Fitting) -> RawLabels:
        """What can be known of such a column before the rows are split."""
        return RawLabels(fitting.name)

    @classmethod
    def fit(cls, fitting: TargetFitting) -> Self:
        raise NotImplementedError

    @classmethod
    def of_input(cls, source: Input, key: str) -> Self | None:
        """The target whose labels are one of the model's own inputs, if this kind can predict that."""
        return None

    def with_prior(self, training_truth: Iterable[Array]) -> Self:
        raise NotImplementedError

    def calibrated_option(self, stated: ColumnConfig) -> str | None:
        """The option whose value is to be chosen on the validation rows, if there is one."""
        return None

    def calibrated(self, truth: Array, predicted: Array) -> Self:
        return self

    @property
    def corrects_outputs(self) -> bool:
        """Whether `decode` has constants that are chosen on the validation rows, if there are any."""
        return False

    def corrected(self, truth: Array, outputs: Array, is_ensemble: bool) -> Self:
        """With those constants. `outputs` are as `decode` takes them."""
        return self

    def uncalibrated(self) -> Self:
        return self

    def describe(self) -> str:
        raise NotImplementedError

    def settings(self) -> Settings:
        """The options in force, as a config would state them."""
        return {"type": self.encoder.type} if self.encoder else {}

    def audit(self, data: AuditData) -> list[str]:
        """What would make this target's results misleading."""
        return []

    # Labels

    @property
    def raw_labels(self) -> RawLabels:
        return RawLabels(self.name)

    def labels(self, column: Column) -> Array:
        """In their most compact form."""
        assert self.encoder
        return self.encoder.encode(column)

    def truth(self, labels: Array) -> Array:
        """Stored labels, as the loss and the metrics take them."""
        return labels

    def truth_from_input(self, ops: Any, source: Input, arrays: Tensors) -> Any:
        """For a target with a `source`."""
        raise NotImplementedError

    def baseline(self, rows: int) -> Array:
        """The predictions of a model that ignores its inputs."""
        prior = np.array(self.prior)
        if prior.size == np.prod(self.shape):
            prior = prior.reshape(self.shape)
        return np.broadcast_to(prior, (rows, *self.shape))

    def for_baseline(self) -> Self:
        """The target under which those predictions are scored."""
        return self

    @property
    def class_names(self) -> list[str]:
        return []

    @property
    def class_shares(self) -> Array | None:
        """Of the training labels, if each is one class. Only then can classes have weights."""
        return None

    def label_weights(self, truth: Array, row_weights: Array) -> Array:
        """One for each label that the metrics count."""
        return row_weights

    # The last layer and the loss

    @property
    def dtype(self) -> str:
        """Of predictions."""
        return "float32"

    @property
    def is_spatial(self) -> bool:
        """Whether its labels lie over the places of an input, so that nothing may move those."""
        return False

    @property
    def is_unscaled(self) -> bool:
        return False

    @property
    def accepted_units(self) -> tuple[int, ...]:
        return (self.shape[-1],)

    def default_loss(self, units: int | None) -> str:
        """`units` are those of the last layer, if there is one yet."""
        raise NotImplementedError

    def head(self, loss: LossInfo) -> Head:
        raise NotImplementedError

    def loss_problem(self, loss: LossInfo, units: int) -> str | None:
        """Why the loss does not suit, as the rest of a sentence that starts with its name."""
        return None

    def probability_activation(self, loss: LossInfo, units: int) -> str:
        """What gives the probabilities that such a loss needs."""
        return "sigmoid" if units == 1 else "softmax"

    def with_output(self, layer: OutputLayer, loss: LossInfo, stated: ColumnConfig) -> Self:
        """The target, once it knows what the network gives. It raises `OutputMismatch`."""
        return self

    def loss_inputs(self, ops: Any, given: LossInputs, loss: LossInfo, class_weights: Array | None) -> LossInputs:
        """`given` has the truth, the network's outputs and the rows' weights."""
        return given

    def decode(self, ops: Any, outputs: Any, is_ensemble: bool) -> Any:
        """The network's outputs as predictions. An ensemble's have an axis for its members."""
        raise NotImplementedError

    def recipe(self, inputs: Sequence[Input], targets: Sequence["Target"], rows: int) -> Recipe | None:
        """The default model, if this target needs one of its own."""
        return None

    # Metrics

    @property
    def standard_metrics(self) -> list[str]:
        """Those that are always reported. Training tracks the first."""
        raise NotImplementedError

    @classmethod
    def formula_for(cls, metric_type: str) -> str | None:
        """Which of its formulas a config means by this word. With none, Keras computes the metric."""
        for name, formula in cls.State.formulas.items():
            if fold(metric_type) in map(fold, (name, *formula.aliases)):
                return name
        return None

    def formula_problem(self, formula: str) -> str | None:
        return None

    def suits_metric(self, metric_type: str) -> bool:
        """Another kind's formula does not."""
        return bool(self.formula_for(metric_type)) or not is_formula(metric_type)

    def metric_choices(self) -> str:
        return ", ".join(self.State.formulas)

    def metric_label(self, formula: str | None, name: str) -> str:
        return name

    def suits_keras_metric(self, class_name: str) -> bool:
        return True

    def keras_metric_defaults(self, class_name: str) -> Settings:
        """For those of its arguments that the config leaves out."""
        return {}

    def for_keras_metric(self, class_name: str, truth: Array, predicted: Array) -> tuple[Array, Array]:
        """Both, in the form that this metric expects."""
        return truth, predicted

    def made_up_rows(self) -> tuple[Array, Array]:
        """The truth and predictions of two rows, on which a metric is tried."""
        return self.baseline(2).round(), self.baseline(2)

    def row_errors(self, truth: Array, predicted: Array) -> Array:
        """How wrong each row is, by the measure that `error_name` names."""
        raise NotImplementedError

    def paired_values(self, truth: Array, predicted: Array) -> tuple[Array, Array]:
        """The actual values, and the prediction of each."""
        return truth, predicted

    def row_mistakes(self, truth: Array, predicted: Array) -> Array:
        """What the first standard metric holds against each row."""
        return self.row_errors(truth, predicted)

    # Findings, reports and explanations

    def verdict(self, score: Score) -> Verdict:
        raise NotImplementedError

    def findings(self, score: Score) -> list[str]:
        """Any others than the verdict."""
        return []

    def class_report(self, score: Score) -> ClassReport | None:
        return None

    def report_note(self) -> str:
        return f"The target is {self.describe()}."

    def plots(self, score: Score) -> dict[str, bytes]:
        """PNG files, by name."""
        return {}

    def show(self, truth: Array, predicted: Array) -> tuple[str, str]:
        """One example's label and prediction, in words."""
        raise NotImplementedError

    def pictures(self, truth: Array, predicted: Array) -> dict[str, Array]:
        """One example's label and prediction, as uint8 pixels."""
        return {}

    @property
    def error_name(self) -> str:
        raise NotImplementedError

    def overall_error(self, row_errors: Array) -> float:
        return float(row_errors.mean())

    def effects(self, predicted: Array) -> Effects:
        """The first row's prediction, and how much of it each of the other rows lacks."""
        changes = (predicted[0] - predicted[1:]).reshape(len(predicted) - 1, -1)
        return Effects(self.name, np.abs(changes).mean(1))

    # Predictions and exports

    @property
    def is_picture(self) -> bool:
        """Whether a prediction can be saved as an image."""
        return False

    @property
    def threshold_range(self) -> tuple[float, float] | None:
        """None if it has no threshold."""
        return None

    def predictions(self, predicted: Array, truth: Array | None, threshold: float | None) -> Predictions:
        """In the user's own words and units. There is a `truth` only if the target has a `source`."""
        raise NotImplementedError

    @property
    def answer_size(self) -> int:
        """How many values `predictions` gives for one example."""
        return int(np.prod(self.shape))

    def export_outputs(self, ops: Any, predicted: Any, truth: Any) -> Tensors:
        """An exported model's outputs, by the suffix that each adds to the target's name."""
        return {"": predicted}

    def from_export(self, outputs: Tensors) -> Array:
        """The predictions that those outputs hold."""
        return np.reshape(outputs[""], (-1, *self.shape))

    def export_labels(self) -> list[str] | None:
        """The words that take the place of the numbers in its first output."""
        return None

    def check_export(self, outputs: Tensors) -> None:
        """Raise a `JobError` if those outputs contradict each other."""

    @property
    def scale(self) -> float:
        """Of its predictions. Two runtimes must agree to a small share of it."""
        return 1.0


SavedTarget = Annotated[SerializeAsAny[Target], BeforeValidator(TARGET_KINDS.restore)]


def kinds_for(column_type: str) -> list[type[Target]]:
    return [kind for kind in TARGET_KINDS.values() if kind.column_type == column_type]


def is_formula(metric_type: str) -> bool:
    """Whether some kind computes this metric itself."""
    return any(kind.formula_for(metric_type) for kind in TARGET_KINDS.values())
