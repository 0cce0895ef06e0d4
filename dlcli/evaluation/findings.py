"""What a run's figures mean, in plain words, with what to try next."""

import math
import statistics
from collections.abc import Iterator, Sequence
from typing import Any

from dlcli.errors import listing
from dlcli.evaluation.scorer import Scorer
from dlcli.evaluation.text import figure

UPDATE_RATIO_LIMIT = 0.01
VANISHING, EXPLODING = 1e-6, 1e3


def _headline(result: dict[str, Any]) -> str:
    names = ("accuracy", "auc") if "accuracy" in result else ("rmse",)
    return ", ".join(f"{name} {figure(result[name])} against {figure(result['baseline'][name])}" for name in names)


def _beats_baseline(result: dict[str, Any]) -> bool:
    baseline = result["baseline"]
    if "accuracy" not in result:
        return result["rmse"] < 0.99 * baseline["rmse"]
    guesses = not result["auc"] > 0.55 and result["accuracy"] <= baseline["accuracy"] + 0.02
    return not guesses and (result["accuracy"] > baseline["accuracy"] or result["f1"] > baseline["f1"])


def verdicts(scorer: Scorer) -> Iterator[str]:
    for name, result in scorer.result().items():
        if _beats_baseline(result):
            yield f"{name}: better than the baseline ({_headline(result)})."


def about_scores(scorer: Scorer) -> Iterator[str]:
    for score in scorer.scores:
        name, result = score.target.name, scorer.result()[score.target.name]
        if not _beats_baseline(result):
            advice = "Train longer, change the learning rate, or check that the inputs bear on the target."
            if result.get("auc", 0) > 0.6:
                advice = "It does rank rows better than chance, so try class weights or another threshold."
            yield f"{name}: no better than the baseline ({_headline(result)}). {advice}"
        if never := [f"'{row['class']}'" for row in score.by_class() if row["rows"] and not row["predicted"]]:
            yield (
                f"{name}: never predicted, though present: {listing(never, 6)}. More rows of these, or"
                " training.class_weight: balanced, may help."
            )


def about_history(history: Sequence[dict[str, float]], kept_epoch: int) -> Iterator[str]:
    column = "val_loss" if history and "val_loss" in history[0] else "loss"
    losses = [row[column] for row in history]
    if len(losses) < 2:
        return
    lowest = losses.index(min(losses))
    earlier = min(losses[: -max(1, len(losses) // 5)])
    if (
        column == "val_loss"
        and statistics.median(losses[-3:]) > losses[lowest] + 0.05 * abs(losses[lowest])
        and lowest < len(losses) - 2
        and history[-1]["loss"] < history[lowest]["loss"]
    ):
        remedy = (
            "The kept weights are from before that."
            if kept_epoch <= lowest + 1
            else f"The kept weights are from epoch {kept_epoch}."
        )
        yield (
            f"Overfitting after epoch {lowest + 1}: the validation loss rose while the training loss fell. {remedy}"
            " Dropout, weight decay or more data may go further."
        )
    elif lowest == len(losses) - 1 and losses[-1] < earlier - 0.02 * abs(earlier):
        yield f"Still improving at the last epoch. Train longer: dlcli resume --epochs {2 * len(losses)}"


def about_diagnostics(rows: Sequence[dict[str, Any]]) -> Iterator[str]:
    def layers(column: str, test: Any, summary: Any = statistics.median) -> list[str]:
        values: dict[str, list[float]] = {}
        for row in (row for row in rows if not math.isnan(row[column])):
            values.setdefault(row["layer"], []).append(row[column])
        return [name for name, seen in values.items() if test(summary(seen))]

    if found := layers("gradient_norm", lambda norm: norm < VANISHING):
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
