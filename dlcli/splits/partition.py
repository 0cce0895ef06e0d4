"""Cuts rows into train, validation and test: by stratum, by whole units, or by time."""

import numpy as np

from dlcli.data.table import Array

TRAIN, VALIDATION, TEST, UNUSED = 0, 1, 2, -1
NEW = TEST + 1  # a row that no earlier run used. Among a row's roles, the lowest is the one that learnt most from it


def by_stratum(strata: Array, test: float, validation: float, rng: np.random.Generator) -> Array:
    """Each stratum in proportion, and at least one of its rows for training."""
    order, codes = np.argsort(strata, kind="stable"), np.zeros(len(strata), np.int8)
    start = tests = validations = 0
    for size in filter(None, np.bincount(strata).tolist()):
        members, start = order[start : start + size], start + size
        rng.shuffle(members)
        for_test = min(max(round(start * test) - tests, 0), size - 1)
        for_validation = min(max(round(start * validation) - validations, 0), size - 1 - for_test)
        codes[members[:for_test]], codes[members[for_test : for_test + for_validation]] = TEST, VALIDATION
        tests, validations = tests + for_test, validations + for_validation
    return codes


def by_group(groups: Array, strata: Array, test: float, validation: float, rng: np.random.Generator) -> Array:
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
    _, member_of, sizes = np.unique(times, return_inverse=True, return_counts=True)
    return _cut(sizes[::-1], test, validation)[::-1][member_of]


def _cut(sizes: Array, test: float, validation: float) -> Array:
    """Whole units: the first ones for test, the next for validation, and at least the last for training."""
    middles = (np.cumsum(sizes) - sizes / 2) / sizes.sum()
    tests = max(int(np.searchsorted(middles, test)), test > 0)
    held = max(int(np.searchsorted(middles, test + validation)), tests + (validation > 0)) if validation else tests
    codes = np.zeros(len(sizes), np.int8)
    codes[:held], codes[:tests], codes[-1] = VALIDATION, TEST, TRAIN
    return codes


def by_copies(sets: Array, strata: Array, test: float, validation: float, rng: np.random.Generator) -> Array:
    """Like `by_stratum`, with each set of rows kept whole. A set counts toward the stratum of its first row."""
    _, first, member_of, sizes = np.unique(sets, return_index=True, return_inverse=True, return_counts=True)
    order = np.argsort(strata[first], kind="stable")
    codes = np.zeros(len(sizes), np.int8)
    owed = {TEST: 0.0, VALIDATION: 0.0}
    for members in np.split(order, np.flatnonzero(np.diff(strata[first][order])) + 1):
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
    while len(candidates := candidates[sizes[candidates] < 2 * wanted]):
        ends = np.cumsum(sizes[candidates])
        count = int(np.searchsorted(ends - sizes[candidates] / 2, wanted))
        is_taken[candidates[:count]] = True
        wanted -= ends[count - 1]
        candidates = candidates[count:]
    return is_taken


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
