"""What all the kinds of target that have classes share. The defaults are those for one of several classes."""

import math
from collections.abc import Iterable
from typing import Any, Self

import numpy as np

from dlcli.columns.attributions import Effects
from dlcli.columns.base import Settings
from dlcli.columns.inputs import Tensors
from dlcli.config.columns import ColumnConfig
from dlcli.config.merge import fold
from dlcli.data.table import Array, Values
from dlcli.errors import listing
from dlcli.metrics.classification import ClassificationState
from dlcli.metrics.noise import CLEAR, auc_error
from dlcli.metrics.score import ClassReport, ClassScore, Confusion, Score, Verdict
from dlcli.metrics.state import EPSILON
from dlcli.targets import verdicts
from dlcli.targets.base import Target
from dlcli.targets.outputs import Head, LossInfo, LossInputs, OutputLayer, OutputMismatch

LEAST_AUC_GAIN = 0.05  # on many rows even a tiny gain passes its noise; this is the least that is worth a word
USEFUL_AUC_GAIN = 0.1  # from 0.5, either way
CHANCE = 0.05
LISTED_CONFUSIONS = 15


class Classification(Target):
    """A target of classes. A prediction has a probability, or a score, for each of them."""

    State = ClassificationState
    fewest_softmax_units = 2
    logit_activations = ("sigmoid", "softmax")
    has_unitless_loss = True
    ensemble_metric = "log_loss"
    search_metric = "auc"

    classes: list[str]
    threshold: float | None = None

    def with_prior(self, training_truth: Iterable[Array]) -> Self:
        counts = np.zeros(len(self.classes))
        for truth in training_truth:
            counts += np.bincount(truth[truth >= 0], minlength=len(counts))
        return self.model_copy(update={"prior": (counts / counts.sum()).tolist()})

    def for_baseline(self) -> Self:
        return self.model_copy(update={"threshold": 0.5})  # so that it says the commonest class

    @property
    def class_names(self) -> list[str]:
        return self.classes

    @property
    def class_shares(self) -> Array | None:
        return np.array(self.prior)

    # Decisions

    @property
    def gives_scores(self) -> bool:
        """And no probabilities, as under a hinge loss."""
        return self.output == "scores"

    @property
    def cutoff(self) -> float:
        if self.threshold is not None:
            return self.threshold
        return 0.0 if self.gives_scores else 0.5

    @property
    def is_yes_or_no(self) -> bool:
        return len(self.classes) == 2

    def decide(self, predicted: Array, threshold: float | None = None) -> Array:
        """The labels that these predictions stand for."""
        return predicted.argmax(-1)

    def is_positive(self, truth: Array, column: int) -> Array:
        """Which labels belong to the class in this column of the predictions."""
        return truth == column

    def right_probabilities(self, truth: Array, predicted: Array) -> Array:
        """What the predictions give to the right answers, on a last axis."""
        return np.take_along_axis(predicted, truth[..., None].astype(int), -1).astype(float)

    def log_losses(self, truth: Array, predicted: Array) -> Array:
        return -np.log(np.clip(self.right_probabilities(truth, predicted), EPSILON, 1 - EPSILON)).mean(-1)

    def opposite(self, positive: Any) -> Any:
        """The other class's probability or score, where there are two."""
        return -positive if self.gives_scores else 1.0 - positive

    # The last layer and the loss

    @property
    def accepted_units(self) -> tuple[int, ...]:
        return (1, 2) if len(self.classes) == 2 else (self.shape[-1],)

    def default_loss(self, units: int | None) -> str:
        return "binary_crossentropy" if units == 1 else "sparse_categorical_crossentropy"

    def head(self, loss: LossInfo) -> Head:
        units = self.accepted_units[-1 if loss.picks_one_output else 0]
        if loss.from_logits or loss.family in ("hinge", "margin"):
            return Head(units, "linear")
        return Head(units, self.probability_activation(loss, units))

    def loss_problem(self, loss: LossInfo, units: int) -> str | None:
        about = f"'{self.name}' is {self.describe()}"
        if loss.picks_one_output and self.activation_for(units) == "sigmoid":
            return f"picks one of several outputs, but {about}, with one output each. Use binary_crossentropy."
        if loss.family == "binary" and units > 2 and not self.is_yes_or_no:
            return f"is for two classes or tags, but {about}. Use categorical_crossentropy."
        return None

    def activation_for(self, units: int) -> str:
        """What makes probabilities of so many logits."""
        return "sigmoid" if units == 1 else "softmax"

    def probability_activation(self, loss: LossInfo, units: int) -> str:
        return self.activation_for(units)

    def with_output(self, layer: OutputLayer, loss: LossInfo, stated: ColumnConfig) -> Self:
        if loss.needs_probabilities:
            return self.model_copy(update={"output": "logits" if loss.from_logits else "probabilities"})
        is_hinge = loss.family in ("hinge", "margin")
        if is_hinge and layer.activation in ("sigmoid", "relu") and layer.units == 1:
            raise OutputMismatch(
                f"a hinge loss needs scores on both sides of 0, but '{layer.name}' has the activation"
                f" {layer.activation}. {self.head(loss).advice()}"
            )
        if layer.activation == self.activation_for(layer.units) and not is_hinge:
            return self.model_copy(update={"output": "probabilities"})
        aims_at_0_and_1 = loss.family in ("distance", "raw") and layer.units != 2
        threshold = 0.5 if aims_at_0_and_1 and self.threshold is None else self.threshold
        return self.model_copy(update={"output": "scores", "threshold": threshold})

    def loss_inputs(self, ops: Any, given: LossInputs, loss: LossInfo, class_weights: Array | None) -> LossInputs:
        """A label of -1 is ignored."""
        truth, outputs, weights, _ = given
        known = ops.cast(truth >= 0, "float32")
        labels = ops.cast(ops.maximum(truth, 0), "int32")
        if class_weights is not None:
            by_class = ops.take(class_weights.astype(np.float32), labels)
            weights = by_class if weights is None else weights * by_class
        if loss.family != "sparse":
            units = outputs.shape[-1]
            labels = ops.one_hot(labels, units) if units > 1 else ops.cast(labels, "float32")[..., None]
        if loss.family == "overlap":  # one figure for the whole batch, which weights cannot reach into
            return LossInputs(labels * known[..., None], outputs * known[..., None], None)
        return LossInputs(labels, outputs, weights)

    def decode(self, ops: Any, outputs: Any, is_ensemble: bool) -> Any:
        x = outputs
        if self.output == "logits":
            x = getattr(ops, self.activation_for(x.shape[-1]))(x)
        return ops.mean(x, axis=1) if is_ensemble else x

    # Metrics

    @property
    def standard_metrics(self) -> list[str]:
        return ["accuracy", "f1", "auc"] if self.gives_scores else ["accuracy", "f1", "auc", "log_loss"]

    def formula_problem(self, formula: str) -> str | None:
        if formula == "log_loss" and self.gives_scores:
            return "log_loss needs probabilities, but with this loss the model gives scores."
        return None

    def suits_metric(self, metric_type: str) -> bool:
        """Errors such as mse suit the probability of a yes or a no too. Among more classes they would mislead."""
        return super().suits_metric(metric_type) or (self.is_yes_or_no and not fold(metric_type).startswith("r2"))

    def metric_label(self, formula: str | None, name: str) -> str:
        is_by_class = formula in ("precision", "recall", "f1", "iou", "auc", "pr_auc")
        return f"{name} (macro)" if is_by_class else name

    def suits_keras_metric(self, class_name: str) -> bool:
        return not class_name.startswith("Binary")

    def keras_metric_defaults(self, class_name: str) -> Settings:
        defaults = {"average": "macro", "num_classes": len(self.classes)}
        return defaults if class_name in ("F1Score", "FBetaScore") else defaults | {"threshold": self.cutoff}

    def for_keras_metric(self, class_name: str, truth: Array, predicted: Array) -> tuple[Array, Array]:
        if class_name in ("Accuracy", "IoU", "MeanIoU"):
            return truth, self.decide(predicted)
        return self.by_class_for_keras(class_name, truth, predicted)

    def by_class_for_keras(self, class_name: str, truth: Array, predicted: Array) -> tuple[Array, Array]:
        """For a metric that takes a figure for each class."""
        if "Sparse" in class_name:
            return truth, predicted
        return truth[:, None] == np.arange(predicted.shape[-1]), predicted

    def made_up_rows(self) -> tuple[Array, Array]:
        return np.zeros(2, np.int32), self.baseline(2).reshape(-1, self.shape[-1])[:2]

    @property
    def error_name(self) -> str:
        return "error rate" if self.gives_scores else "log_loss"

    def row_errors(self, truth: Array, predicted: Array) -> Array:
        if self.error_name == "log_loss":
            return self.log_losses(truth, predicted)
        is_wrong = (self.decide(predicted) != truth) & (truth >= 0)
        return is_wrong.reshape(len(truth), -1).mean(1)

    def row_mistakes(self, truth: Array, predicted: Array) -> Array:
        return (self.decide(predicted) != truth).reshape(len(truth), -1).mean(1)

    # Findings, reports and explanations

    def verdict(self, score: Score) -> Verdict:
        figures = verdicts.headline(score, ["accuracy", "f1", "auc"])
        auc_gain = _clear_auc_gain(score)
        looks_better = score.values["accuracy"] > score.baseline["accuracy"]
        # A model that finds a rare class can be right less often than one that ignores it.
        finds_rare_class = score.values["f1"] > score.baseline["f1"] and auc_gain > LEAST_AUC_GAIN
        if (looks_better and score.gains.is_clearly_positive) or finds_rare_class:
            return verdicts.better(figures)
        if auc_gain < -USEFUL_AUC_GAIN:
            return Verdict(
                False,
                f"ranks the rows the wrong way round ({figures}). The labels are probably swapped: check that each"
                " means the same in these rows as in the training rows.",
            )
        if math.isnan(score.values["auc"]):
            return Verdict(
                False, f"these rows all have the same label, so they cannot show if it beats the baseline ({figures})."
            )
        if looks_better:
            return verdicts.unclear(figures, score.rows)
        if auc_gain > USEFUL_AUC_GAIN:
            return verdicts.no_better(figures, f"It does rank rows better than chance. {self.rare_class_advice()}")
        return verdicts.no_better(figures)

    def rare_class_advice(self) -> str:
        """A threshold changes the decisions and keeps the probabilities true, which class weights do not."""
        return "To choose a rare class more often, apply a threshold of your own to its column of the predictions."

    def findings(self, score: Score) -> list[str]:
        present = [each for each in self.class_report(score).classes if each.rows]
        # A model that chooses a class as often as it occurs chooses it for no row with a chance of exp(-rows).
        telling = [each for each in present if len(present) * math.exp(-each.rows) < CHANCE]
        never = [f"'{each.name}'" for each in telling if not each.predicted]
        return [f"never predicted, though present: {listing(never, 6)}. {self.rare_class_advice()}"] if never else []

    def class_report(self, score: Score) -> ClassReport:
        state = class_state(score)
        figures = state.by_class()
        columns = [state.sums["actual"].astype(int), state.sums["chosen"].astype(int)]
        columns += [figures["precision"], figures["recall"], figures["f1"]]
        classes = list(map(ClassScore, self.classes, *(column.tolist() for column in columns)))
        matrix = state.sums.get("confusion")
        return ClassReport(classes, matrix, [] if matrix is None else _commonest_confusions(matrix, self.classes))

    def plots(self, score: Score) -> dict[str, bytes]:
        from dlcli.plots import classification as draw

        state = class_state(score)
        plots = {}
        if "confusion" in state.sums:
            plots["confusion"] = draw.confusion(state.sums["confusion"], self.classes)
        truth, predicted = state.scores()
        present = np.flatnonzero(state.sums["actual"])
        weakest = np.sort(present[np.argsort(state.by_class()["f1"][present], kind="stable")[: draw.MOST_CURVES]])
        curves = {
            index: draw.Curve(self.is_positive(truth, column), predicted[:, column])
            for index, column in self.plotted_columns(weakest.tolist()).items()
        }
        calibration = None if self.gives_scores else draw.Calibration(*self.calibration(truth, predicted))
        plots["curves"] = draw.class_curves(curves, self.classes, len(present) > draw.MOST_CURVES, calibration)
        return plots

    def plotted_columns(self, weakest: list[int]) -> dict[int, int]:
        """The classes that get curves, each with its column of the predictions."""
        return {index: index for index in weakest}

    def calibration(self, truth: Array, predicted: Array) -> tuple[Array, Array, str, str]:
        """Probabilities, whether each came true, and what to call the two."""
        return predicted.max(1), predicted.argmax(1) == truth, "confidence", "share right"

    def log_odds(self, support: Array) -> Array:
        """These still move when a probability is near 1. Scores stay as they are."""
        if self.gives_scores:
            return support
        return np.log(np.clip(support, 1e-7, None) / np.clip(1 - support, 1e-7, None))

    def effects(self, predicted: Array) -> Effects:
        chosen = int(predicted[0].argmax())
        support = self.log_odds(predicted[:, chosen])
        return Effects(self.classes[chosen], support[0] - support[1:])

    # Predictions and exports

    @property
    def figures_suffix(self) -> str:
        return "_score" if self.gives_scores else "_prob"

    def figure_columns(self, by_class: Array) -> dict[str, Values]:
        pairs = zip(self.classes, by_class.T.copy(), strict=True)
        return {f"{self.name}{self.figures_suffix}_{word}": values for word, values in pairs}

    @property
    def answer_size(self) -> int:
        return math.prod(self.shape[:-1]) + len(self.classes)  # the class, or each pixel's, then each class's figure

    def export_outputs(self, ops: Any, predicted: Any, truth: Any) -> Tensors:
        return {"": ops.argmax(predicted, axis=-1), self.figures_suffix: predicted}

    def from_export(self, outputs: Any) -> Array:
        return np.asarray(outputs[self.figures_suffix])


def class_state(score: Score) -> ClassificationState:
    assert isinstance(score.state, ClassificationState)
    return score.state


def _clear_auc_gain(score: Score) -> float:
    """How far the AUC is above 0.5, or 0 where chance explains that."""
    sums = score.state.sums
    gain = score.values["auc"] - 0.5
    return gain if abs(gain) > CLEAR * auc_error(sums["actual"] / max(sums["count"], 1), score.rows) else 0.0


def _commonest_confusions(matrix: Array, classes: list[str]) -> list[Confusion]:
    wrong = matrix - np.diag(np.diag(matrix))
    top = np.argsort(-wrong, axis=None, kind="stable")[:LISTED_CONFUSIONS]
    pairs = zip(*np.unravel_index(top, wrong.shape), strict=True)
    confusions = (Confusion(classes[actual], classes[chosen], int(wrong[actual, chosen])) for actual, chosen in pairs)
    return [confusion for confusion in confusions if confusion.rows]
