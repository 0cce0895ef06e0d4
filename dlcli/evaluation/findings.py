"""What a run's figures mean, in plain words, with what to try next. Each finding must pass its own noise."""

import math
import statistics
from collections.abc import Iterator, Sequence
from typing import Any

from dlcli.errors import listing
from dlcli.evaluation.scorer import Scorer, TargetScore
from dlcli.evaluation.text import figure
from dlcli.metrics.noise import CLEAR, auc_error, jitter
from dlcli.targets.base import Target

UPDATE_RATIO_LIMIT = 0.01
VANISHING, FLOWING, EXPLODING = 1e-6, 1e-4, 1e3  # norms of a layer's gradient
# On many rows even a tiny difference passes its noise. These are the least that are worth a word.
LEAST_RMSE_GAIN = 0.01
LEAST_AUC_GAIN = 0.05
LEAST_RISE = 0.05
LEAST_LOSS = 1e-3  # below this the fit is as good as perfect, however the loss moves
LEAST_FALL = 0.02
USEFUL_AUC_GAIN = 0.1  # from 0.5, either way
FAR_WORSE = 1.5  # times the baseline's rmse
JITTERS = 4  # the lowest of many epochs is itself about two of them below the trend
CHANCE = 0.05
TRAIN_MORE = "Train longer, change the learning rate, or check that the inputs bear on the target."

History = Sequence[dict[str, float]]


def verdicts(scorer: Scorer) -> Iterator[str]:
    """The good news."""
    results = scorer.result()
    for score in scorer.scores:
        result = results[score.target.name]
        if _beats_baseline(score, result):
            yield f"{score.target.name}: better than the baseline ({_headline(score, result)})."


def about_scores(scorer: Scorer) -> Iterator[str]:
    results = scorer.result()
    for score in scorer.scores:
        name = score.target.name
        result = results[name]
        if not _beats_baseline(score, result):
            yield f"{name}: {_shortfall(score, result)}"
        if never := _never_predicted(score):
            yield f"{name}: never predicted, though present: {listing(never, 6)}. {_threshold_advice(score.target)}"


def _headline(score: TargetScore, result: dict[str, Any]) -> str:
    names = ("accuracy", "f1", "auc") if score.target.has_classes else ("rmse",)
    return ", ".join(
        f"{score.labels[name]} {figure(result[name])} against {figure(result['baseline'][name])}"
        for name in names
        if not math.isnan(result[name])
    )


def _clear_auc_gain(score: TargetScore, result: dict[str, Any]) -> float:
    """How far the AUC is above 0.5, or 0 where chance explains that."""
    sums = score.tally.sums
    gain = result["auc"] - 0.5
    return gain if abs(gain) > CLEAR * auc_error(sums["actual"] / max(sums["count"], 1), result["rows"]) else 0.0


def _looks_better(score: TargetScore, result: dict[str, Any]) -> bool:
    if score.target.has_classes:
        return result["accuracy"] > result["baseline"]["accuracy"]
    return result["rmse"] < (1 - LEAST_RMSE_GAIN) * result["baseline"]["rmse"]


def _beats_baseline(score: TargetScore, result: dict[str, Any]) -> bool:
    if _looks_better(score, result) and score.gains.is_clearly_positive:
        return True
    # A model that finds a rare class can be right less often than one that ignores it.
    return (
        score.target.has_classes
        and result["f1"] > result["baseline"]["f1"]
        and _clear_auc_gain(score, result) > LEAST_AUC_GAIN
    )


def _shortfall(score: TargetScore, result: dict[str, Any]) -> str:
    """How the model falls short of beating the baseline, and the likely remedy."""
    headline = _headline(score, result)
    auc_gain = _clear_auc_gain(score, result) if score.target.has_classes else 0.0
    if auc_gain < -USEFUL_AUC_GAIN:
        return (
            f"ranks the rows the wrong way round ({headline}). The labels are probably swapped: check that each means"
            " the same in these rows as in the training rows."
        )
    if score.target.has_classes and math.isnan(result["auc"]):
        return f"these rows all have the same label, so they cannot show if it beats the baseline ({headline})."
    if _looks_better(score, result):
        return f"not clearly better than the baseline ({headline}): on {result['rows']:,} rows, that may be chance."
    advice = TRAIN_MORE
    if auc_gain > USEFUL_AUC_GAIN:
        advice = f"It does rank rows better than chance. {_threshold_advice(score.target)}"
    elif not score.target.has_classes and result["rmse"] > FAR_WORSE * result["baseline"]["rmse"]:
        advice = "It is far worse: check that training converged, and that these rows have the units and range it saw."
    return f"no better than the baseline ({headline}). {advice}"


def _never_predicted(score: TargetScore) -> list[str]:
    """Leaves out the classes with so few rows that a sound model might choose none of them."""
    classes = [row for row in score.by_class() if row["rows"]]
    # A model that chooses a class as often as it occurs chooses it for none of the rows with a chance of exp(-rows).
    telling = [row for row in classes if len(classes) * math.exp(-row["rows"]) < CHANCE]
    return [f"'{row['class']}'" for row in telling if not row["predicted"]]


def _threshold_advice(target: Target) -> str:
    """A threshold changes the decisions and keeps the probabilities true, which class weights do not."""
    if target.kind == "mask":  # its predictions hold no probabilities
        return "Train longer, or try loss: dice."
    if target.kind != "binary":
        return "To choose a rare class more often, apply a threshold of your own to its column of the predictions."
    if target.threshold is None:
        return f"Choose a threshold that suits it, such as data.columns.{target.name}.threshold: best_f1."
    return f"Try another threshold than {figure(target.threshold)}."


def about_history(
    history: History, kept_epoch: int, validation: Scorer | None = None, monitor: str = "val_loss"
) -> Iterator[str]:
    """`validation` holds the kept model's scores on those rows, which show how much the choice of rows moves a loss."""
    if kept_epoch == 0:
        yield (
            "No epoch improved on the starting weights, so they are the ones kept. Try a lower learning rate, or more"
            " new data."
        )
        return
    if len(history) < 2:
        return
    # An ensemble's loss is that of its members, which overfit while their average still gains.
    column = monitor if monitor in ("val_log_loss", "val_rmse") else "val_loss"
    if column not in history[0]:
        if _is_still_falling([row["loss"] for row in history], 0):
            yield "Still improving on the training rows. Only a validation split can show if more epochs would help."
        return
    losses = [row[column] for row in history]
    if 0 <= losses[-1] < LEAST_LOSS and _has_classes(validation):
        return
    relative_error = min(score.errors.relative_error for score in validation.scores) if validation else 0.0
    if column == "val_rmse":
        relative_error /= 2  # it is the root of the rows' mean
    lowest = losses.index(min(losses))
    if _has_risen(losses, relative_error) and history[-1]["loss"] < history[lowest]["loss"]:
        yield (
            f"Overfitting after epoch {lowest + 1}: {column} rose from {figure(losses[lowest])} to"
            f" {figure(losses[-1])} while the training loss fell. The kept weights are from epoch {kept_epoch}."
            " Dropout, weight decay or more data may go further."
        )
    elif _is_still_falling(losses, relative_error * abs(min(losses))):
        yield f"Still improving at the last epoch. Train longer: dlcli resume --epochs {2 * len(losses)}"


def _has_classes(scorer: Scorer | None) -> bool:
    """Then the loss has no unit."""
    return scorer is not None and all(score.target.has_classes for score in scorer.scores)


def _has_risen(losses: list[float], relative_error: float) -> bool:
    """Whether the curve ends clearly above its lowest point. A point's standard error is that share of its value."""
    lowest = min(losses)
    if losses.index(lowest) >= len(losses) - 2:
        return False
    end = min(statistics.median(losses[-3:]), losses[-1])
    return end - lowest > max(LEAST_RISE * abs(lowest), CLEAR * relative_error * abs(end), JITTERS * jitter(losses))


def _is_still_falling(losses: list[float], error: float) -> bool:
    """Whether the curve ends at its lowest, and at a pace that would clearly gain from as many epochs again."""
    recent = max(1, len(losses) // 5)
    earlier = min(losses[:-recent])
    fall = earlier - losses[-1]
    if losses[-1] > min(losses) + jitter(losses) or fall <= max(LEAST_FALL * abs(earlier), CLEAR * jitter(losses)):
        return False
    expected_gain = fall / recent * len(losses) / 2  # the pace will slow
    return expected_gain > CLEAR * error


def about_diagnostics(rows: Sequence[dict[str, Any]]) -> Iterator[str]:
    def layers(column: str, test: Any, summary: Any = statistics.median) -> list[str]:
        values: dict[str, list[float]] = {}
        for row in (row for row in rows if not math.isnan(row[column])):
            values.setdefault(row["layer"], []).append(row[column])
        return [name for name, seen in values.items() if test(summary(seen))]

    # Where every gradient is tiny, the loss has reached its floor.
    flowing = layers("gradient_norm", lambda norm: norm >= FLOWING)
    if flowing and (found := layers("gradient_norm", lambda norm: norm < VANISHING)):
        yield (
            f"Vanishing gradients in {listing(found, 6)}: these layers hardly learn. Try relu, normalisation or skip"
            " connections."
        )
    if found := layers("gradient_norm", lambda norm: norm > EXPLODING, max):
        yield f"Exploding gradients in {listing(found, 6)}. Try optimizer.clipnorm: 1, or a lower learning rate."
    if found := layers("update_ratio", lambda ratio: ratio > UPDATE_RATIO_LIMIT):
        yield (
            f"The update-to-weight ratio is above {UPDATE_RATIO_LIMIT} in {listing(found, 6)}: the learning rate may be"
            " too high."
        )
    if found := layers("dead_units", lambda share: share > 0.5, lambda seen: seen[-1]):
        yield f"Over half the units are dead in {listing(found, 6)}. Try a lower learning rate, or leaky_relu."
