"""What a run's figures mean, in plain words, with what to try next. Each finding must pass its own noise."""

import statistics
from collections.abc import Iterator, Sequence

from dlcli.evaluation.scorer import Evaluation
from dlcli.metrics.formatting import format_value
from dlcli.metrics.noise import CLEAR, jitter

# On many rows even a tiny difference passes its noise. These are the least that are worth a word.
LEAST_RISE = 0.05
LEAST_FALL = 0.02
LEAST_LOSS = 1e-3  # below this the fit is as good as perfect, however the loss moves
JITTERS = 4  # the lowest of many epochs is itself about two of them below the trend

History = Sequence[dict[str, float]]


def good_news(evaluation: Evaluation) -> Iterator[str]:
    for each in evaluation.targets:
        verdict = each.target.verdict(each.score)
        if verdict.beats_baseline:
            yield f"{each.target.name}: {verdict.text}"


def about_scores(evaluation: Evaluation) -> Iterator[str]:
    for each in evaluation.targets:
        verdict = each.target.verdict(each.score)
        if not verdict.beats_baseline:
            yield f"{each.target.name}: {verdict.text}"
        for finding in each.target.findings(each.score):
            yield f"{each.target.name}: {finding}"


def about_history(
    history: History, kept_epoch: int, validation: Evaluation | None = None, monitor: str = "val_loss"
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
    targets = validation.targets if validation else []
    ensemble_metrics = {"val_log_loss", "val_rmse", *(f"val_{each.target.ensemble_metric}" for each in targets)}
    column = monitor if monitor in ensemble_metrics else "val_loss"
    if column not in history[0]:
        if _is_still_falling([row["loss"] for row in history], 0):
            yield "Still improving on the training rows. Only a validation split can show if more epochs would help."
        return
    losses = [row[column] for row in history]
    is_unitless = targets and all(each.target.has_unitless_loss for each in targets)
    if is_unitless and 0 <= losses[-1] < LEAST_LOSS:
        return
    relative_error = min((each.score.errors.relative_error for each in targets), default=0.0)
    if column == "val_rmse":
        relative_error /= 2  # it is the root of the rows' mean
    lowest = losses.index(min(losses))
    if _has_risen(losses, relative_error) and history[-1]["loss"] < history[lowest]["loss"]:
        yield (
            f"Overfitting after epoch {lowest + 1}: {column} rose from {format_value(losses[lowest])} to"
            f" {format_value(losses[-1])} while the training loss fell. The kept weights are from epoch {kept_epoch}."
            " Dropout, weight decay or more data may go further."
        )
    elif _is_still_falling(losses, relative_error * abs(min(losses))):
        yield f"Still improving at the last epoch. Train longer: dlcli resume --epochs {2 * len(losses)}"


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
