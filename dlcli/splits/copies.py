"""Finds rows that have the same inputs, and tells copies from rows that coincide by chance."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dlcli.columns.hashing import salted
from dlcli.data.table import Array, subsample
from dlcli.registry import COLUMN_TYPES
from dlcli.splits.partition import joined
from dlcli.splits.row_hashes import RowHasher, combined, is_repeated

QUICK_ROWS = 5000  # a table in which so few rows often coincide needs no further look
QUICK_SETS = 200
JUDGED_ROWS = 100_000
JUDGED_CELLS = 2_000_000
MAX_BLOCKS = 24  # of columns, in the estimate of chance
COMMON_SHARE = 0.1  # a row that fills this much of the data is a default, such as all zeros, and no copy
MIN_COMMON_ROWS = 10
FEW_ROWS = 50  # so few different rows, each of them frequent, are categories
FREQUENT = 4
CHANCE_MARGIN = 2  # the estimate of chance misses some of the dependence between columns
CHANCE_DEVIATIONS = 3  # of a Poisson count
MIN_EXPECTED = 0.1  # where fewer repeats are expected, even one is no accident
DESIGNED = 5  # so many times too few repeats: the near misses are planned, such as each mixture at each age


@dataclass(frozen=True)
class Copies:
    """The sets of rows that have the same inputs."""

    sets: Array | None = None  # for each row, the first row of its set; None if there are no copies
    by_chance: bool = False

    @property
    def units(self) -> Array | None:
        """What must stay on one side of a split."""
        return None if self.by_chance else self.sets


class _Repeats(NamedTuple):
    """How many different rows occur more than once, and how many would in independent draws."""

    observed: int
    expected: float

    @property
    def by_chance(self) -> bool:
        limit = CHANCE_MARGIN * self.expected + CHANCE_DEVIATIONS * np.sqrt(self.expected)
        return self.observed <= limit and self.expected > MIN_EXPECTED


def find_copies(hasher: RowHasher, inputs: dict[str, str], used: Array) -> Copies:
    """`inputs` gives each column's type, and `used` the rows that count."""
    varying = {name: kind for name, kind in inputs.items() if hasher.information(name, kind) > 0} or inputs
    if not varying:
        return Copies()
    is_free_form = any(COLUMN_TYPES[kind].is_free_form for kind in varying.values())
    if used.sum() > JUDGED_ROWS and not is_free_form and _are_few_values(hasher, varying, used):
        return Copies(by_chance=True)
    sets = _equal_rows(hasher, varying, used)
    if sets is None:
        return Copies()
    sizes = np.bincount(sets[used], minlength=len(sets))
    is_common = sizes[sets] > _largest_set(used)
    if not ((sizes[sets] > 1) & ~is_common).any():
        return Copies(by_chance=True)
    by_chance = _coincide_by_chance(hasher, varying, used, int(np.count_nonzero(sizes)))
    return Copies(np.where(is_common, np.arange(len(sets)), sets), by_chance)


def find_shared_contents(hasher: RowHasher, inputs: dict[str, str], used: Array) -> Array | None:
    """The sets of rows that have a text or an image in common, whatever their other columns hold."""
    distinctive = {name: COLUMN_TYPES[kind].are_distinctive(hasher.table, name) for name, kind in inputs.items()}
    contents = {name: rows for name, rows in distinctive.items() if rows is not None}
    if not contents or len(inputs) == 1:
        return None
    rows = np.arange(len(used))
    largest = _largest_set(used)
    groups = rows
    for name, is_distinctive in contents.items():
        _, first, member_of = np.unique(hasher.cells(name, inputs[name]), return_index=True, return_inverse=True)
        if len(first) == len(rows) or _are_categories(len(first), len(rows)):
            continue
        is_copy = used & is_distinctive & (np.bincount(member_of)[member_of] <= largest)
        merged = joined(groups, np.where(is_copy, first[member_of], rows))
        if np.bincount(merged).max() <= largest:  # pairs of texts can chain all the rows together
            groups = merged
    return None if (groups == rows).all() else groups


def _largest_set(used: Array) -> float:
    """How many equal rows can still be copies."""
    return max(COMMON_SHARE * used.sum(), MIN_COMMON_ROWS)


def _are_categories(distinct: int, rows: int) -> bool:
    return distinct <= min(FEW_ROWS, rows / FREQUENT)


def _are_few_values(hasher: RowHasher, inputs: dict[str, str], used: Array) -> bool:
    if sum(hasher.information(name, kind) for name, kind in inputs.items()) > 2 * np.log2(QUICK_ROWS):
        return False
    repeats = _count_repeats(hasher, inputs, subsample(used, QUICK_ROWS))
    return repeats.by_chance and repeats.observed > QUICK_SETS


def _equal_rows(hasher: RowHasher, inputs: dict[str, str], used: Array) -> Array | None:
    """Each further column is read only for the rows that are still tied, so most tables take one or two."""
    tied = used.copy()
    keys = np.zeros(int(tied.sum()), np.uint64)
    bits = 0.0
    bits_to_sort = np.log2(len(keys))  # sorting costs more than hashing, so it waits until most rows should differ
    for count, name in enumerate(hasher.ranked(inputs), 1):
        keys += salted(hasher.cells(name, inputs[name], tied), count)
        bits += hasher.information(name, inputs[name])
        if bits >= bits_to_sort or count == len(inputs):
            bits_to_sort = 4 * bits
            still_tied = is_repeated(keys)
            if not still_tied.any():
                return None
            keys = keys[still_tied]
            tied[tied] = still_tied
    rows = np.flatnonzero(tied)
    _, first, member_of = np.unique(keys, return_index=True, return_inverse=True)
    sets = np.arange(len(used))
    sets[rows] = rows[first][member_of]
    return sets


def _coincide_by_chance(hasher: RowHasher, inputs: dict[str, str], used: Array, distinct: int) -> bool:
    rows = int(used.sum())
    types = [COLUMN_TYPES[kind] for kind in inputs.values()]
    if any(column_type.is_tensor for column_type in types):
        return False
    if len(types) == 1:
        are_mostly_different_words = types[0].is_label and distinct >= rows / 2  # as good as text
        return not (types[0].is_free_form or are_mostly_different_words)
    if _are_categories(distinct, rows):
        return True
    judged = subsample(used, min(JUDGED_ROWS, JUDGED_CELLS // len(inputs)))
    return _count_repeats(hasher, inputs, judged).by_chance


def _count_repeats(hasher: RowHasher, inputs: dict[str, str], mask: Array) -> _Repeats:
    """Where rows coincide by chance, many more agree on all but a few columns. Copies have no such near misses."""
    columns = [hasher.cells(name, kind, mask) for name, kind in inputs.items()]
    keys, first, sizes = np.unique(combined(columns), return_index=True, return_counts=True)
    cells = np.stack([salted(column[first], salt) for salt, column in enumerate(columns)])  # (columns, different rows)
    # How many times each row would be drawn: if all columns were independent, or if one block were of the rest.
    independent = sizes.sum() * np.prod([_share_of_others(column) for column in cells], axis=0)
    rates = independent
    for block in _blocks(len(cells)):
        inside = cells[block].sum(0)
        rest = np.unique(keys - inside, return_inverse=True)[1]
        near_misses = np.bincount(rest, sizes)[rest] - sizes
        # This share is measured only where rows crowd, so it needs no margin.
        crowded_odds = _odds(_share_given_near_miss(inside, rest)) / CHANCE_MARGIN
        odds = np.maximum(_odds(_share_of_others(inside)), crowded_odds)
        rates = np.maximum(rates, near_misses * odds)
    observed = int((sizes > 1).sum())
    expected = _expected_repeats(rates)
    if expected > DESIGNED * (observed + 1):
        expected = _expected_repeats(independent)
    return _Repeats(observed, expected)


def _odds(share: Array) -> Array:
    share = np.minimum(share, 0.5)  # a block that hardly varies says little
    return share / (1 - share)


def _expected_repeats(rates: Array) -> float:
    """How many rows are drawn again, each being a Poisson count that is known to be at least 1."""
    rates = rates.clip(1e-9, 50)
    return float(np.sum(1 - rates / np.expm1(rates)))


def _share_of_others(values: Array) -> Array:
    """For each value, the share of the other entries that equal it."""
    _, member_of, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (counts[member_of] - 1) / max(len(values) - 1, 1)


def _share_given_near_miss(values: Array, groups: Array) -> Array:
    """How usual each value is beside that of another row in its group. Correlated columns leave it few choices."""
    rows = np.flatnonzero(np.bincount(groups)[groups] > 1)
    rows = rows[np.argsort(groups[rows], kind="stable")]
    starts = np.searchsorted(groups[rows], groups[rows])
    is_last = np.diff(groups[rows], append=-1) != 0
    next_in_group = np.where(is_last, starts, np.arange(len(rows)) + 1)
    beside = values[rows[next_in_group]]
    shares = np.zeros(len(values))
    pairs = _share_of_others(combined([beside, values[rows]]))
    shares[rows] = pairs / np.maximum(_share_of_others(beside), 1e-12)
    return shares


def _blocks(columns: int) -> Iterator[slice]:
    """Runs of neighbouring columns, from halves down to single ones. Related columns tend to lie together."""
    width = columns // 2
    while width >= max(columns / MAX_BLOCKS, 1):
        for start in range(0, columns, width):
            yield slice(start, start + width)
        width = width // 2
