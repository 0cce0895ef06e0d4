"""What a run's figures mean, in plain words, with what to try next."""

import math
import statistics
from collections.abc import Iterator, Sequence
from typing import Any

from dlcli.errors import listing
from dlcli.evaluation.scorer import Scorer

UPDATE_RATIO_LIMIT = 0.01
VANISHING, EXPLODING = 1e-6, 1e3


def about_scores(scorer: Scorer) -> Iterator[str]:
    for score in scorer.scores:
        target, result = score.target, scorer.result()[score.target.name]
        baseline = result["baseline"]
        if target.has_classes:
            guesses = not result["auc"] > 0.55 and result["accuracy"] <= baseline["accuracy"] + 0.02
            if guesses or (result["accuracy"] <= baseline["accuracy"] and result["f1"] <= baseline["f1"]):
                yield (
                    f"{target.name}: no better than the baseline of always saying the commonest class "
                    f"(accuracy {result['accuracy']:.3f} against {baseline['accuracy']:.3f}, auc {result['auc']:.3f}). "
                    + (
                        "Train longer, change the learning rate, or check that the inputs bear on the target."
                        if guesses
                        else "It ranks rows better than chance, so try class weights or another threshold."
                    )
                )
            if never := [f"'{row['class']}'" for row in score.by_class() if row["rows"] and not row["predicted"]]:
                yield f"{target.name}: never predicted, though present: {listing(never, 6)}. More rows of these, or training.class_weight: balanced, may help."
        elif result["rmse"] >= 0.99 * baseline["rmse"]:
            yield (
                f"{target.name}: no better than the baseline (rmse {result['rmse']:.4g} against {baseline['rmse']:.4g}). "
                "Train longer, change the learning rate, or check that the inputs bear on the target."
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
        yield f"Overfitting after epoch {lowest + 1}: the validation loss rose while the training loss fell. {remedy} Dropout, weight decay or more data may go further."
    elif lowest == len(losses) - 1 and losses[-1] < earlier - 0.02 * abs(earlier):
        yield f"Still improving at the last epoch. Train longer: dlcli resume --epochs {2 * len(losses)}"


def about_diagnostics(rows: Sequence[dict[str, Any]]) -> Iterator[str]:
    def layers(column: str, test: Any, summary: Any = statistics.median) -> list[str]:
        values: dict[str, list[float]] = {}
        for row in (row for row in rows if not math.isnan(row[column])):
            values.setdefault(row["layer"], []).append(row[column])
        return [name for name, seen in values.items() if test(summary(seen))]

    if found := layers("gradient_norm", lambda norm: norm < VANISHING):
        yield f"Vanishing gradients in {listing(found, 6)}: these layers hardly learn. Try relu, normalisation or skip connections."
    if found := layers("gradient_norm", lambda norm: norm > EXPLODING, max):
        yield f"Exploding gradients in {listing(found, 6)}. Try optimizer.clipnorm: 1, or a lower learning rate."
    if found := layers("update_ratio", lambda ratio: ratio > UPDATE_RATIO_LIMIT):
        yield f"The update-to-weight ratio is above {UPDATE_RATIO_LIMIT} in {listing(found, 6)}: the learning rate may be too high."
    if found := layers("dead_units", lambda share: share > 0.5, lambda seen: seen[-1]):
        yield f"Over half the units are dead in {listing(found, 6)}. Try a lower learning rate, or leaky_relu."
