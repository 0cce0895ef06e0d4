"""Decides whether a target of whole numbers is classes or a quantity."""

from dataclasses import dataclass

import numpy as np

from dlcli.columns.sample import MAX_INTEGER_CLASSES, Sample
from dlcli.config.columns import ColumnConfig
from dlcli.events import log

CLASSES = "category"
QUANTITY = "number"
MIN_CLASS_ROWS = 4  # on average; with fewer, a metric for classes is more likely a mistake


@dataclass(frozen=True)
class Hint:
    """The type that the config implies for a target, if any."""

    by_model: str | None = None  # by the loss or the last layer
    by_metrics: str | None = None  # or by the class weights


@dataclass(frozen=True)
class TargetHints:
    """What the config implies for a target, which can depend on how many different values it has."""

    two_values: Hint = Hint()
    other: Hint = Hint()

    def given(self, distinct: int) -> Hint:
        return self.two_values if distinct == 2 else self.other


def classes_or_quantity(sample: Sample, stated: ColumnConfig, hints: TargetHints) -> str:
    """The type of a target whose cells are numbers."""
    values = np.unique(sample.numbers)
    if stated.options.get("positive") not in (None, "") or stated.options.get("threshold"):
        return CLASSES
    if (values % 1).any() or "scale" in stated.options:
        return QUANTITY
    hint = hints.given(len(values))
    has_too_many = len(values) > max(MAX_INTEGER_CLASSES, len(sample) / MIN_CLASS_ROWS)
    if hint.by_model:
        chosen, why = hint.by_model, "as the loss or the last layer implies"
    elif hint.by_metrics and not (hint.by_metrics == CLASSES and has_too_many):
        chosen, why = hint.by_metrics, "as the metrics or the class weights imply"
    else:
        chosen, other = (CLASSES, QUANTITY) if len(values) <= MAX_INTEGER_CLASSES else (QUANTITY, CLASSES)
        why = f"set data.columns.{sample.first.name} to {other} to change that"
    if len(values) > 2 or chosen == QUANTITY:
        what = "classes" if chosen == CLASSES else "a number"
        log.info(f"{sample.first.name} has {len(values):,} different whole numbers: taken as {what}; {why}")
    return chosen


def likely_type(sample: Sample, is_stated: bool, hints: TargetHints) -> str:
    """A first guess, which says nothing to the user. A quantity's labels can be told from placeholders less surely."""
    values = np.unique(sample.numbers)
    hint = hints.given(len(values))
    is_implied = is_stated or (hint.by_model or hint.by_metrics) == QUANTITY
    is_quantity = is_implied or (values % 1).any() or len(values) > MAX_INTEGER_CLASSES
    return QUANTITY if len(values) and is_quantity else CLASSES
