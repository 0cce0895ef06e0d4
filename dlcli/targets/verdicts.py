"""The sentences that say how a model compares with the baseline."""

import math
from collections.abc import Iterable

from dlcli.metrics.formatting import format_value
from dlcli.metrics.score import Score, Verdict

TRAIN_MORE = "Train longer, change the learning rate, or check that the inputs bear on the target."


def headline(score: Score, metrics: Iterable[str]) -> str:
    return ", ".join(
        f"{score.labels[name]} {format_value(score.values[name])} against {format_value(score.baseline[name])}"
        for name in metrics
        if not math.isnan(score.values[name])
    )


def better(figures: str) -> Verdict:
    return Verdict(True, f"better than the baseline ({figures}).")


def unclear(figures: str, rows: int) -> Verdict:
    return Verdict(False, f"not clearly better than the baseline ({figures}): on {rows:,} rows, that may be chance.")


def no_better(figures: str, advice: str = TRAIN_MORE) -> Verdict:
    return Verdict(False, f"no better than the baseline ({figures}). {advice}")
