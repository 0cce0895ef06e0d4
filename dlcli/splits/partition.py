"""Cuts rows into train, validation and test: by stratum, by whole units, or by time."""

import numpy as np

from dlcli.data.distinct import ranked
from dlcli.data.table import Array

TRAIN = 0
VALIDATION = 1
TEST = 2
UNUSED = -1
NEW = TEST + 1  # a row that no earlier run used. Among a row's roles, the lowest is the one that learnt most from it


def by_stratum(strata: Array, test: float, validation: float, rng: np.random.Generator) -> Array:
    """Each stratum in proportion, and at least one of its rows for training."""
    order = np.argsort(strata, kind="stable")
    codes = np.zeros(len(strata), np.int8)
    # Totals over the strata so far, so that rounding errors do not add up.
    rows = 0
    test_rows = 0
    validation_rows = 0
    for size in filter(None, np.bincount(strata).tolist()):
        members = order[rows : rows + size]
        rng.shuffle(members)
        rows += size
        for_test = min(max(round(rows * test) - test_rows, 0), size - 1)
        for_validation = min(max(round(rows * validation) - validation_rows, 0), size - 1 - for_test)
        codes[members[:for_test]] = TEST
        codes[members[for_test : for_test + for_validation]] = VALIDATION
        test_rows += for_test
        validation_rows += for_validation
    return codes


def by_group(groups: Array, strata: Array, test: float, validation: float, rng: np.random.Generator) -> Array:
    """Whole groups. A group counts toward the stratum of its first row."""
    _, first, member_of, sizes = np.unique(groups, return_index=True, return_inverse=True, return_counts=True)
    place = np.empty(len(sizes))  # how far through its stratum each group lies, so that strata interleave
    for stratum in np.unique(strata[first]):
        members = rng.permutation(np.flatnonzero(strata[first] == stratum))
        place[members] = (np.arange(len(members)) + rng.random()) / len(members)
    order = np.argsort(place)
    codes = np.empty(len(sizes), np.int8)
    codes[order] = _cut(sizes[order], test, validation)
    return codes[member_of]


def by_time(times: Array, test: float, validation: float) -> Array:
    """The latest rows for test, and those before them for validation. Rows of one time stay together."""
    member_of, _ = ranked(times)
    latest_first = _cut(np.bincount(member_of)[::-1], test, validation)
    return latest_first[::-1][member_of]


def _cut(sizes: Array, test: float, validation: float) -> Array:
    """Whole units: the first ones for test, the next for validation, and at least the last for training."""
    middles = (np.cumsum(sizes) - sizes / 2) / sizes.sum()
    codes = np.zeros(len(sizes), np.int8)
    test_end = 0
    if test > 0:
        test_end = max(int(np.searchsorted(middles, test)), 1)
        codes[:test_end] = TEST
    if validation > 0:
        validation_end = max(int(np.searchsorted(middles, test + validation)), test_end + 1)
        codes[test_end:validation_end] = VALIDATION
    codes[-1] = TRAIN
    return codes


def by_copies(sets: Array, strata: Array, test: float, validation: float, rng: np.random.Generator) -> Array:
    """Like `by_stratum`, with each set of rows kept whole. A set counts toward the stratum of its first row."""
    _, first, member_of, sizes = np.unique(sets, return_index=True, return_inverse=True, return_counts=True)
    order = np.argsort(strata[first], kind="stable")
    codes = np.zeros(len(sizes), np.int8)
    owed = {TEST: 0.0, VALIDATION: 0.0}
    stratum_starts = np.flatnonzero(np.diff(strata[first][order])) + 1
    for members in np.split(order, stratum_starts):
        rows = sizes[members].sum()
        free = rng.permutation(members)[1:]  # one set always stays for training
        for code, share in ((TEST, test), (VALIDATION, validation)):
            owed[code] += share * rows
            is_taken = _fill(sizes[free], owed[code])
            codes[free[is_taken]] = code
            owed[code] -= sizes[free[is_taken]].sum()
            free = free[~is_taken]
    return codes[member_of]


def _fill(sizes: Array, wanted: float) -> Array:
    """Takes each unit in turn that brings the total nearer to what is wanted."""
    is_taken = np.zeros(len(sizes), bool)
    candidates = np.arange(len(sizes))
    while True:
        candidates = candidates[sizes[candidates] < 2 * wanted]
        if not len(candidates):
            return is_taken
        ends = np.cumsum(sizes[candidates])
        count = int(np.searchsorted(ends - sizes[candidates] / 2, wanted))
        is_taken[candidates[:count]] = True
        wanted -= ends[count - 1]
        candidates = candidates[count:]


def deal_copies(sets: Array, strata: Array, folds: int, rng: np.random.Generator) -> Array:
    """Each row's fold. The sets are dealt out in turn, stratum by stratum and largest first."""
    _, first, member_of, sizes = np.unique(sets, return_index=True, return_inverse=True, return_counts=True)
    order = np.lexsort((rng.random(len(sizes)), -sizes, strata[first]))
    fold_of = np.empty(len(sizes), np.int32)
    fold_of[order] = np.arange(len(sizes)) % folds
    return fold_of[member_of]


def joined(groups: Array, sets: Array) -> Array:
    """The groups, with those that share a set of copies made one."""
    crosses = groups != groups[sets]
    links = np.stack([groups[crosses], groups[sets[crosses]]])  # (2, links)
    leaders = np.arange(groups.max() + 1)
    while (leaders[links[0]] != leaders[links[1]]).any():
        ends = leaders[links]
        np.minimum.at(leaders, ends.max(0), ends.min(0))
        leaders = leaders[leaders]
    return leaders[groups]
