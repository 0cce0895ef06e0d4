"""Assigns each row to train (0), validation (1), test (2) or nothing (-1)."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from dlcli.cells.categories import without_zeros
from dlcli.config.schema import Data, Split
from dlcli.data.sources.split_names import SPLIT_WORDS
from dlcli.data.table import SPLITS, Array, Column, Table
from dlcli.errors import listing
from dlcli.events import log
from dlcli.rundir.directory import RunDir
from dlcli.rundir.files import atomic
from dlcli.splits import partition
from dlcli.splits.inheritance import Inheritance
from dlcli.splits.partition import NEW
from dlcli.splits.partition import TEST as TEST
from dlcli.splits.partition import TRAIN as TRAIN
from dlcli.splits.partition import UNUSED as UNUSED
from dlcli.splits.partition import VALIDATION as VALIDATION

DEFAULTS = {"validation": 0.1, "test": 0.2}
SURPLUS = 1.2  # an ancestor's held-out rows stay so, unless they are this many times what is wanted


@dataclass(frozen=True)
class Splitter:
    """All that decides which split a row falls in. Each array has an entry for every row."""

    data: Data
    seed: int
    given: Array  # the assignment that the source brings
    strata: Array
    groups: Array | None = None
    times: Array | None = None
    copies: Array | None = None  # sets of rows to keep together, where there are neither groups nor times
    inheritance: Inheritance | None = None

    @property
    def split(self) -> Split:
        return self.data.split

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
            held_out = listing(f"{name} {share}" for name, share in shares.items())
            raise self.data.error(("data", "split"), f"{held_out} leave no rows to train on.")
        return shares

    def assign(self) -> Array:
        assignment = self.given.copy()
        shares = self.fractions()
        for name in shares:
            replaced = assignment == SPLITS.index(name)
            if replaced.any():
                log.warning(
                    f"data.split.{name} is set, so the source's own {replaced.sum():,} {name} rows are not used"
                )
                assignment[replaced] = UNUSED
        assignment[self.leaked(assignment)] = UNUSED
        keeps_split = self.inheritance is not None and self.inheritance.parent_fractions == shares
        self._carve(assignment, shares.get("test", 0), shares.get("validation", 0), keeps_split)
        return assignment

    def leaked(self, assignment: Array) -> Array:
        """The held-out rows that an ancestor trained on, and the test rows that it validated on."""
        if self.inheritance is None:
            return np.zeros(len(assignment), bool)
        return self._roles(self.inheritance) < assignment

    def folds(self, count: int) -> Iterator[Array]:
        """Each fold is scored as the test split; validation rows come out of its training rows."""
        is_used = (self.given == TRAIN) | (self.given == VALIDATION)
        is_seen = is_used & self.leaked(np.full_like(self.given, TEST))
        rows = np.flatnonzero(is_used & ~is_seen)
        units = next((units for units in (self.times, self.groups, self.copies) if units is not None), None)
        distinct = rows if units is None else np.unique(units[rows])
        max_folds = len(distinct) if self.times is None else len(distinct) - 1  # the earliest time is never scored
        if not 2 <= count <= max_folds:
            unseen = " that no earlier run learnt from" if is_seen.any() else ""
            raise self.data.error(
                ("data", "split"),
                f"--folds must be at least 2, and the data has only {len(distinct)} rows or groups{unseen}.",
            )
        if is_seen.any():
            log.info(f"An earlier run learnt from {is_seen.sum():,} rows, so the folds score the other {len(rows):,}")
        for train, test in self._fold_rows(rows, distinct, count):
            assignment = np.full_like(self.given, UNUSED)
            assignment[is_seen] = TRAIN
            if self.times is not None:
                assignment[self.times >= self.times[rows[test]].min()] = UNUSED
            assignment[rows[train]] = TRAIN
            assignment[rows[test]] = TEST
            self._carve(assignment, 0, self.fractions().get("validation", DEFAULTS["validation"]))
            yield assignment

    def _fold_rows(self, rows: Array, distinct: Array, count: int) -> Iterator[tuple[Array, Array]]:
        """For each fold, which of `rows` it trains on, and which it scores."""
        from sklearn import model_selection as selection

        if self.times is not None:
            for train, test in selection.TimeSeriesSplit(count).split(distinct):
                yield np.isin(self.times[rows], distinct[train]), np.isin(self.times[rows], distinct[test])
            return
        strata = self.strata[rows]
        if np.bincount(strata).max() < count:  # scikit-learn needs a stratum with a row for each fold
            strata = np.zeros(len(rows))
        seed = self.seed
        if self.groups is not None:
            splitter = selection.StratifiedGroupKFold(count, shuffle=True, random_state=seed)
            yield from splitter.split(rows, strata, self.groups[rows])
        elif self.copies is not None:
            fold_of = partition.deal_copies(self.copies[rows], strata, count, np.random.default_rng(seed))
            for fold in range(count):
                yield fold_of != fold, fold_of == fold
        else:
            yield from selection.StratifiedKFold(count, shuffle=True, random_state=seed).split(rows, strata)

    def _roles(self, inheritance: Inheritance) -> Array:
        """What ancestors did with each row, or with any row of its group or its set of copies."""
        units = self.groups if self.groups is not None else self.copies
        if units is None:
            return inheritance.roles
        most_used = np.full(int(units.max()) + 1, NEW, np.int8)
        np.minimum.at(most_used, units, inheritance.roles)
        return most_used[units]

    def _carve(self, assignment: Array, test: float, validation: float, keeps_split: bool = False) -> None:
        """Hold out these shares of the training rows."""
        pool = assignment == TRAIN
        if self.inheritance is None:
            self._cut(assignment, pool, test, validation)
            return
        roles = self._roles(self.inheritance)
        if self.times is not None:
            self._cut(assignment, pool, test, validation)
            assignment[pool] = np.minimum(assignment, roles)[pool]
            if not validation:
                assignment[pool & (assignment == VALIDATION)] = TRAIN
            return
        self._cut(assignment, pool & (roles == NEW), test, validation)
        known = pool & (roles != NEW)
        assignment[known] = roles[known]
        if not keeps_split:
            self._release_surplus(assignment, known, test, validation)

    def _release_surplus(self, assignment: Array, known: Array, test: float, validation: float) -> None:
        """Rows that an ancestor held out may move from test to validation to train, but never the other way."""
        tested = known & (assignment == TEST)
        validated = known & (assignment == VALIDATION)
        for_test = test * known.sum()
        for_validation = validation * known.sum()
        if validated.sum() > SURPLUS * for_validation:
            self._cut(assignment, validated, 0, for_validation / validated.sum())
        lacking = max(for_validation - validated.sum(), 0)
        if tested.sum() > SURPLUS * for_test:
            lacking = min(lacking, tested.sum() - for_test)
            self._cut(assignment, tested, for_test / tested.sum(), lacking / tested.sum())
        elif tested.any() and validation and not (assignment == VALIDATION).any():
            self._cut(assignment, tested, 0, validation / (test + validation))
            assignment[tested & (assignment == TRAIN)] = TEST

    def _cut(self, assignment: Array, pool: Array, test: float, validation: float) -> None:
        assignment[pool] = TRAIN
        if not pool.any() or not (test or validation):
            return
        rng = np.random.default_rng(self.seed)
        if self.times is not None:
            assignment[pool] = partition.by_time(self.times[pool], test, validation)
        elif self.groups is not None:
            assignment[pool] = partition.by_group(self.groups[pool], self.strata[pool], test, validation, rng)
        elif self.copies is not None and np.bincount(self.copies[pool]).max() > 1:
            assignment[pool] = partition.by_copies(self.copies[pool], self.strata[pool], test, validation, rng)
        else:
            assignment[pool] = partition.by_stratum(self.strata[pool], test, validation, rng)


def save_splits(run: RunDir, assignment: Array) -> None:
    dtype = np.int32 if len(assignment) < 2**31 else np.int64
    rows = {name: np.flatnonzero(assignment == code).astype(dtype) for code, name in enumerate(SPLITS)}
    with atomic(run.splits) as draft:
        np.savez(draft, **rows)  # type: ignore[arg-type]


def load_splits(run: RunDir) -> Array:
    with run.reading(run.splits) as file, np.load(file) as saved:
        assignment = np.full(run.record().data.rows, UNUSED, np.int8)
        for code, name in enumerate(SPLITS):
            assignment[saved[name]] = code
    return assignment


def given_splits(table: Table, column: str | None) -> Array:
    """The assignment that the source brings: by its files, or by the words in `column`."""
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


def group_codes(table: Table, name: str, key: Callable[[str], str] = without_zeros) -> Array:
    """Spellings with one `key` are one group. By default 7, 7.0 and 007 are, since a doubt must not cause a leak."""
    codes: dict[str, int] = {}

    def convert(column: Column) -> Array:
        words, rows = column.distinct()
        if "" in words:
            first_empty = np.argmax(rows == words.index(""))
            raise column.error(first_empty, "this cell says which group the row is in, but is empty.")
        return np.array([codes.setdefault(key(word), len(codes)) for word in words], np.int32)[rows]

    return table.map(name, convert)
