"""Finds the whole numbers that name something, such as a user, a shop or a postal area, and are no quantities."""

import re
from collections.abc import Callable

import numpy as np

from dlcli.columns.identifiers import is_named_as_quantity, snake_case
from dlcli.data.numbers import parse_numbers
from dlcli.data.table import Array, Table, subsample

_THINGS = (
    "user|customer|client|account|member|store|shop|branch|item|product|sku|movie|film|dept|department|merchant|vendor"
    "|supplier|seller|station|site|region|district|county|city|country|brand|category|hospital|patient|driver"
)
_NUMBERED = "(_?(id|no|nr|nbr|num|number|key|idx))"
# It matches a name whose words are joined by underscores.
_CODE_NAME = re.compile(
    rf"(.*_)?(id|code|zip\d?|zipcode|postcode|postal|plz|fips|sku)|id_.*|({_THINGS}){_NUMBERED}?"
    rf"|school{_NUMBERED}"  # alone, it is mostly years of schooling
)
CODE_TYPE = "category"
UNIX_SECONDS = (5e8, 2.5e9)  # 1985 to 2049
JUDGED_ROWS = 100_000
FIRST_LOOK_ROWS = 200
MAX_UNNAMED = 20  # a table with more columns of whole numbers holds measurements, such as pixels or counts
MIN_CODES = 10  # fewer values each get a bin of their own anyway
MIN_ROWS_EACH = 3  # on average
MAX_CODE_SHARE = 0.25  # a value as common as this is a quantity's default, such as 0 or 40 hours
MIN_SIGNIFICANCE = 5  # standard errors
MIN_EFFECT = 0.03  # the share of the target's variance that the values explain
# 1 where a value's effect is unrelated to the next value's, and 0 where they are equal. Ids that were given out in
# turn also have a trend: MovieLens's films score 0.55, and real quantities up to 0.2.
MIN_ROUGHNESS = 0.4


def find_codes(
    table: Table, numbers: list[str], training: Array, outcomes_at: Callable[[Array], list[Array]]
) -> dict[str, list[str]]:
    """The columns among `numbers` that are codes, by the reason for thinking so."""
    judged = subsample(training, JUDGED_ROWS)
    few = table.select(subsample(training, FIRST_LOOK_ROWS))
    whole = [name for name in numbers if not _has_fractions(few, name)]

    def values(name: str) -> Array:
        return np.concatenate([parse_numbers(column)[0] for column in table.column(name, judged)])

    by_name = [name for name in whole if _is_named_as_code(name) and _are_codes(values(name))]
    unclear = [name for name in whole if not _is_named_as_code(name) and not is_named_as_quantity(name)]
    by_effect = []
    if 0 < len(unclear) <= MAX_UNNAMED:
        outcomes = outcomes_at(judged)
        for name in unclear:
            column = values(name)
            if _are_codes(column) and any(_has_own_effects(column, outcome) for outcome in outcomes):
                by_effect.append(name)
    reasons = {"by name": by_name, "each value has its own effect on the target": by_effect}
    return {reason: names for reason, names in reasons.items() if names}


def _has_fractions(table: Table, name: str) -> bool:
    values = table.map(name, lambda column: parse_numbers(column)[0])
    return bool((values % 1 > 0).any())


def _are_codes(values: Array) -> bool:
    """Whether these could be ids that repeat."""
    known = values[~np.isnan(values)]
    return not (known % 1).any() and 2 < len(np.unique(known)) < len(known)


def _is_named_as_code(name: str) -> bool:
    words = snake_case(name)
    counts_something = re.match(r"(n|num|number|count|total)_|.*_(of|per|in)_", words)
    return bool(_CODE_NAME.fullmatch(words)) and not counts_something


def _has_own_effects(values: Array, outcomes: Array) -> bool:
    """Whether each value moves the target in its own way, unrelated to the values next to it.

    `outcomes` has the shape (rows, width): the target's ranks, or its classes one-hot.
    """
    is_known = ~np.isnan(values)
    outcomes = outcomes[is_known]
    levels, level_of, counts = np.unique(values[is_known], return_inverse=True, return_counts=True)
    rows = len(level_of)
    if not MIN_CODES <= len(levels) <= rows / MIN_ROWS_EACH or counts.max() > MAX_CODE_SHARE * rows:
        return False
    if levels[0] < -1 or UNIX_SECONDS[0] < levels[0] < levels[-1] < UNIX_SECONDS[1]:  # -1 may stand for unknown
        return False
    outcomes = outcomes - outcomes.mean(0)
    means = np.stack([np.bincount(level_of, column) for column in outcomes.T], axis=1) / counts[:, None]
    total = np.square(outcomes).sum()
    between = counts @ np.square(means).sum(1)
    noise = (total - between) / (rows - len(levels))
    excess = between - (len(levels) - 1) * noise
    if excess <= max(MIN_EFFECT * total, MIN_SIGNIFICANCE * noise * np.sqrt(2 * len(levels))):
        return False
    # Von Neumann's ratio, less what noise adds to each side. Precise means weigh more.
    weights = 1 / (1 / counts[1:] + 1 / counts[:-1])
    steps = np.square(np.diff(means, axis=0)).sum(1)
    roughness = weights @ steps - len(weights) * noise
    if roughness <= MIN_SIGNIFICANCE * noise * np.sqrt(3 * len(weights)):
        return False
    return bool(roughness / weights.sum() / 2 > MIN_ROUGHNESS * excess / rows)
