"""Keeps held-out rows apart from their copies, and from the rows that earlier runs learnt from."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from dlcli.data.table import SPLITS, Array, Table
from dlcli.events import log
from dlcli.splits.ancestry import Ancestry, hash_generation, roles_of
from dlcli.splits.copies import Copies, find_copies, find_shared_contents
from dlcli.splits.inheritance import inherit
from dlcli.splits.partition import TEST, TRAIN, UNUSED, VALIDATION, joined
from dlcli.splits.row_hashes import RowHasher
from dlcli.splits.splitter import Splitter

MAX_JOINED_SHARE = 0.5  # copies that chain more of the rows into one group would leave too little to split
NOTABLE_SHARE = 0.01
FAR_BEYOND_CHANCE = 0.3  # more of the held-out rows than of the training rows have a copy in training


class Parent(NamedTuple):
    """The run of training.init_from, and the rows that it and its ancestors learnt from."""

    name: str
    ancestry: Ancestry


@dataclass(frozen=True)
class Separation:
    """A splitter that knows the table's copies and ancestors, and what it has to tell about a split."""

    splitter: Splitter
    hasher: RowHasher
    inputs: dict[str, str]  # the type of each column that the model reads
    others: dict[str, str]  # and of the rest
    copies: Copies
    parent: str | None

    @classmethod
    def of(
        cls,
        splitter: Splitter,
        table: Table,
        inputs: dict[str, str],
        others: dict[str, str],
        targets: list[str],
        has_copies: bool,
        parent: Parent | None,
    ) -> Self:
        """`has_copies` says whether rows with equal inputs can be one example."""
        hasher = RowHasher(table)
        copies = Copies()
        if has_copies:
            used = splitter.given != UNUSED
            copies = find_copies(hasher, inputs, used)
            for sets in (copies.units, find_shared_contents(hasher, inputs, used)):
                if sets is not None:
                    splitter = _keeping_together(splitter, sets)
        if parent:
            inheritance = inherit(parent.ancestry, hasher, inputs, targets, splitter.split.group)
            splitter = replace(splitter, inheritance=inheritance)
        return cls(splitter, hasher, inputs, others, copies, parent.name if parent else None)

    def ancestry(self, assignment: Array) -> Ancestry:
        """What a run with this split hands on."""
        roles = roles_of(assignment)
        earlier = Ancestry()
        if inheritance := self.splitter.inheritance:
            roles = np.minimum(roles, inheritance.roles)
            earlier = inheritance.rest
        has_copies = self.copies.units is not None
        fractions = self.splitter.fractions()
        group = self.splitter.split.group
        own = hash_generation(self.hasher, self.inputs, self.others, roles, fractions, has_copies, group)
        return Ancestry((own, *earlier.generations), earlier.unchecked)

    def used_up(self, assignment: Array) -> list[str]:
        """The splits that are wanted, but empty because ancestors learnt from their rows."""
        splitter = self.splitter
        if not splitter.leaked(np.full_like(assignment, TEST)).any():
            return []
        shares = splitter.fractions()
        return [
            name
            for code, name in enumerate(SPLITS)
            if code != TRAIN and shares.get(name, True) and not (assignment == code).any()
        ]

    def findings(self, assignment: Array) -> Iterator[str]:
        yield from self._about_ancestors(assignment)
        yield from self._about_copies(assignment)

    def _about_ancestors(self, assignment: Array) -> Iterator[str]:
        splitter = self.splitter
        inheritance = splitter.inheritance
        if not inheritance:
            return
        parent = self.parent
        if trained := int((inheritance.roles == TRAIN).sum()):
            log.info(f"{parent} or an ancestor of it trained on {trained:,} of these rows, so they are not held out")
        for reason in inheritance.rest.unchecked:
            yield (
                f"It cannot be checked whether an earlier run trained on the validation or test rows: {reason}. If it"
                " did, the scores are too good."
            )
        leaked = splitter.leaked(splitter.given) & (assignment == UNUSED)
        for code in (VALIDATION, TEST):
            is_given = splitter.given == code
            count = int((leaked & is_given).sum())
            if SPLITS[code] not in splitter.fractions() and count:
                how = "trained" if code == VALIDATION else "trained or validated"
                yield (
                    f"Left out {count:,} of {is_given.sum():,} {SPLITS[code]} rows: {parent} or an ancestor of it"
                    f" {how} on them."
                )
        for name in self.used_up(assignment):
            yield (
                f"There is no {name} split: nothing is left to hold out, since {parent} or an ancestor of it learnt"
                f" from the rows. For a {name} score, give new rows as data.split.{name}."
            )
        times = splitter.times
        is_test = assignment == TEST
        if times is not None and is_test.any() and not splitter.given.max() > TRAIN:
            later = (inheritance.roles == TRAIN) & (times > times[is_test].min())
            if later.any():
                yield (
                    f"{parent} or an ancestor of it trained on {later.sum():,} rows that are later than the first"
                    " test row, so the scores may be better than those of a true forecast."
                )

    def _about_copies(self, assignment: Array) -> Iterator[str]:
        sets = self.copies.sets
        if sets is None:
            return
        is_training = assignment == TRAIN
        in_training = np.bincount(sets[is_training], minlength=len(sets))[sets]
        least = 0.0
        if self.copies.by_chance:
            least = np.mean(in_training[is_training] > 1) + FAR_BEYOND_CHANCE
        counts = []
        largest = 0.0
        for code in (VALIDATION, TEST):
            shared = in_training[assignment == code] > 0
            is_drawn_here = SPLITS[code] in self.splitter.fractions()
            if shared.any() and shared.mean() > least and not (is_drawn_here and self.copies.by_chance):
                counts.append(f"{shared.sum():,} of {len(shared):,} {SPLITS[code]} rows ({shared.mean():.1%})")
                largest = max(largest, shared.mean())
        if counts:
            advice = f" That can flatter the scores. {self._why_copies_cross()}" if largest >= NOTABLE_SHARE else ""
            yield f"{' and '.join(counts)} are duplicates: they have the same inputs as a training row.{advice}"

    def _why_copies_cross(self) -> str:
        if self.splitter.given.max() > TRAIN:
            return "The data brings these splits, so remove the repeats from one side of them."
        if self.splitter.times is not None:
            return "The rows are split by time, so remove the later repeats."
        return "They link most of the groups of data.split.group, so remove the repeats."


def _keeping_together(splitter: Splitter, sets: Array) -> Splitter:
    if splitter.times is not None:
        return splitter
    if splitter.groups is None:
        copies = sets if splitter.copies is None else joined(splitter.copies, sets)
        return replace(splitter, copies=copies)
    groups = joined(splitter.groups, sets)
    limit = max(MAX_JOINED_SHARE * len(groups), np.bincount(splitter.groups).max())
    return splitter if np.bincount(groups).max() > limit else replace(splitter, groups=groups)
