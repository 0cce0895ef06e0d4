"""Assigns each row to train (0), validation (1), test (2) or nothing (-1)."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from dlcli.config.schema import Config, Split
from dlcli.data.sources.arrays import SPLIT_WORDS
from dlcli.data.table import SPLITS, Array, Column, Table
from dlcli.errors import listing
from dlcli.events import log
from dlcli.rundir.directory import RunDir
from dlcli.rundir.files import atomic

DEFAULTS = {"validation": 0.1, "test": 0.2}
TRAIN, VALIDATION, TEST, UNUSED = 0, 1, 2, -1


@dataclass
class Splitter:
    config: Config
    split: Split
    given: Array  # the assignment that the source brings
    strata: Array
    groups: Array | None
    times: Array | None

    def fractions(self) -> dict[str, float]:
        """The share of the remaining rows for each split that the source does not bring."""
        shares = {}
        for name, default in DEFAULTS.items():
            stated = getattr(self.split, name)
            if isinstance(stated, float):
                shares[name] = stated
            elif stated is None and not (self.given == SPLITS.index(name)).any():
                shares[name] = default
        if sum(shares.values()) >= 1:
            raise self.config.error(
                ("data", "split"), f"{listing(f'{k} {v}' for k, v in shares.items())} leave no rows to train on."
            )
        return shares

    def assign(self) -> Array:
        assignment, shares = self.given.copy(), self.fractions()
        for name in shares:
            if (replaced := assignment == SPLITS.index(name)).any():
                log.warning(
                    f"data.split.{name} is set, so the source's own {replaced.sum():,} {name} rows are not used"
                )
                assignment[replaced] = UNUSED
        self._carve(assignment, shares.get("test", 0), shares.get("validation", 0))
        return assignment

    def folds(self, count: int) -> Iterator[Array]:
        """Each fold is scored as the test split; validation rows come out of its training rows."""
        from sklearn import model_selection as selection

        rows = np.flatnonzero((self.given == TRAIN) | (self.given == VALIDATION))
        units = self.times if self.times is not None else self.groups
        distinct = rows if units is None else np.unique(units[rows])
        if not 2 <= count <= len(distinct) - (self.times is not None):
            raise self.config.error(
                ("data", "split"), f"--folds must be at least 2, and the data has only {len(distinct)} rows or groups."
            )
        if self.times is not None:
            pairs = selection.TimeSeriesSplit(count).split(distinct)
            parts = ([np.isin(self.times[rows], distinct[part]) for part in pair] for pair in pairs)
        else:
            strata = self.strata[rows] if np.bincount(self.strata[rows]).max() >= count else np.zeros(len(rows))
            kind = selection.StratifiedKFold if units is None else selection.StratifiedGroupKFold
            parts = kind(count, shuffle=True, random_state=self.config.seed).split(
                rows, strata, None if units is None else units[rows]
            )
        for train, test in parts:
            assignment = np.full_like(self.given, UNUSED)
            assignment[rows[train]], assignment[rows[test]] = TRAIN, TEST
            self._carve(assignment, 0, self.fractions().get("validation", DEFAULTS["validation"]))
            yield assignment

    def _carve(self, assignment: Array, test: float, validation: float) -> None:
        pool = assignment == TRAIN
        if not pool.any() or not (test or validation):
            return
        rng = np.random.default_rng(self.config.seed)
        if self.times is not None:
            assignment[pool] = _by_time(self.times[pool], test, validation)
        elif self.groups is not None:
            assignment[pool] = _by_group(self.groups[pool], self.strata[pool], test, validation, rng)
        else:
            assignment[pool] = _by_stratum(self.strata[pool], test, validation, rng)


def _by_stratum(strata: Array, test: float, validation: float, rng: np.random.Generator) -> Array:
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


def _by_group(groups: Array, strata: Array, test: float, validation: float, rng: np.random.Generator) -> Array:
    _, first, member_of, sizes = np.unique(groups, return_index=True, return_inverse=True, return_counts=True)
    place = np.empty(len(sizes))  # how far through its stratum each group lies, so that strata interleave
    for stratum in np.unique(strata[first]):
        members = rng.permutation(np.flatnonzero(strata[first] == stratum))
        place[members] = (np.arange(len(members)) + rng.random()) / len(members)
    order = np.argsort(place)
    codes = np.empty(len(sizes), np.int8)
    codes[order] = _cut(sizes[order], test, validation)
    return codes[member_of]


def _by_time(times: Array, test: float, validation: float) -> Array:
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


def save_splits(run: RunDir, assignment: Array) -> None:
    kind = np.int32 if len(assignment) < 2**31 else np.int64
    with atomic(run.splits) as draft:
        np.savez(draft, **{name: np.flatnonzero(assignment == code).astype(kind) for code, name in enumerate(SPLITS)})  # type: ignore[arg-type]


def load_splits(run: RunDir) -> Array:
    with run.reading(run.splits) as file, np.load(file) as saved:
        assignment = np.full(run.record()["data"]["rows"], UNUSED, np.int8)
        for code, name in enumerate(SPLITS):
            assignment[saved[name]] = code
    return assignment


def given_splits(table: Table, column: str | None) -> Array:
    given = np.zeros(len(table), np.int8)
    for span, chunk in table.spans():
        if chunk.origin.split:
            given[span] = SPLITS.index(chunk.origin.split)
        elif column:
            given[span] = _named(chunk[column])
    return given


def _named(column: Column) -> Array:
    words, rows = column.distinct()
    for index, word in enumerate(words):
        if word.lower() not in SPLIT_WORDS:
            raise column.error(np.argmax(rows == index), f"expected train, validation or test, found '{word}'.")
    return np.array([SPLITS.index(SPLIT_WORDS[word.lower()]) for word in words])[rows]


def group_codes(table: Table, name: str) -> Array:
    codes: dict[str, int] = {}

    def convert(column: Column) -> Array:
        words, rows = column.distinct()
        if "" in words:
            raise column.error(
                np.argmax(rows == words.index("")), "this cell says which group the row is in, but is empty."
            )
        return np.array([codes.setdefault(word, len(codes)) for word in words], np.int32)[rows]

    return table.map(name, convert)
