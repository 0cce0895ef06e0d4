"""Finds an ancestor's rows in a table, though it may be reordered, cut, extended, relabelled or edited."""

from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from dlcli.cells.rows import folded
from dlcli.columns.hashing import salted
from dlcli.data.table import Array
from dlcli.registry import COLUMN_TYPES
from dlcli.splits.ancestry import Ancestry, Generation, Layout, hash_band, seal
from dlcli.splits.partition import NEW
from dlcli.splits.row_hashes import RowHasher, has_repeats

MIN_UNEDITED = 3  # columns, and more than half of them
STILL_DISTINCT = 0.9  # the share of the rows that must still differ without the edited columns
CHANCE_MARGIN = 4
UNIQUE_SHARE = 0.9  # of an id's values
WHOLE_ROW = ""  # in place of a column's name


@dataclass(frozen=True)
class Inheritance:
    """What a run's ancestors did with the rows of its table."""

    roles: Array
    parent_fractions: dict[str, float] | None  # only if this is just the parent's data
    rest: Ancestry  # the generations that know more than this table shows


class _Keys(NamedTuple):
    """Hashes of the same columns, in an ancestor's rows and in ours."""

    theirs: Array
    ours: Array

    def plus(self, other: "_Keys") -> "_Keys":
        return _Keys(self.theirs + other.theirs, self.ours + other.ours)

    def minus(self, other: "_Keys") -> "_Keys":
        return _Keys(self.theirs - other.theirs, self.ours - other.ours)

    def shared(self) -> int:
        """How many rows can be paired off."""
        values, their_counts = np.unique(self.theirs, return_counts=True)
        _, our_counts = _occurrences(np.sort(self.ours), values)
        return int(np.minimum(their_counts, our_counts).sum())

    def distinct(self) -> int:
        return 1 + int(np.count_nonzero(np.diff(np.sort(self.theirs))))


class _SharedBand(NamedTuple):
    """One of an ancestor's bands that this table has too."""

    names: set[str]  # ours
    is_input: bool
    keys: _Keys


def inherit(
    ancestry: Ancestry, hasher: RowHasher, inputs: dict[str, str], targets: list[str], group: str | None
) -> Inheritance:
    roles = np.full(len(hasher.table), NEW, np.int8)
    parent_fractions = None
    kept = []
    unchecked = list(ancestry.unchecked)
    for generation in ancestry.generations:
        shared = _shared_bands(generation, hasher, inputs)
        for band in shared:
            if band.names == {group}:  # the rows that a group had then may all be gone
                roles = np.minimum(roles, _most_used(band.keys, generation.roles))
        columns, tie_breakers = _by_purpose(shared, targets)
        if not columns:
            unchecked.append(f"the data lacks input columns of {generation.layout.run}")
            kept.append(generation)
            continue
        keys = _unedited(columns)
        fine_keys = _refined(keys, tie_breakers)
        roles = np.minimum(roles, _match(generation, keys, fine_keys))
        has_every_row = fine_keys.shared() == len(generation.roles)
        if not has_every_row or any(name not in inputs for name in generation.layout.inputs):
            kept.append(generation)
        if has_every_row and len(roles) == len(generation.roles) and generation is ancestry.generations[0]:
            parent_fractions = generation.layout.fractions
    return Inheritance(roles, parent_fractions, Ancestry(tuple(kept), tuple(dict.fromkeys(unchecked))))


def _shared_bands(generation: Generation, hasher: RowHasher, inputs: dict[str, str]) -> list[_SharedBand]:
    names = _our_names(generation.layout, hasher, inputs)
    if generation.layout.is_sealed:
        return _shared_seals(generation, hasher, names)
    shared = []
    for salt, (band, theirs) in enumerate(zip(generation.layout.bands, generation.hashes, strict=True)):
        if band.kinds.keys() <= names.keys():
            kinds = {names[name]: kind for name, kind in band.kinds.items()}
            keys = _Keys(salted(theirs, salt), salted(hash_band(hasher, kinds), salt))
            shared.append(_SharedBand(set(kinds), band.is_input, keys))
    return shared


def _shared_seals(generation: Generation, hasher: RowHasher, names: dict[str, str]) -> list[_SharedBand]:
    """Hashes of whole rows can only be matched by a table that has all their inputs."""
    layout = generation.layout
    if not layout.inputs or not layout.inputs.keys() <= names.keys():
        return []
    bands = [band for band in layout.bands if band.kinds.keys() <= names.keys()]
    hashes = [hash_band(hasher, {names[name]: kind for name, kind in band.kinds.items()}) for band in bands]
    ours = seal(bands, hashes, len(hasher.table))
    is_shared = [True, *(band in bands for band in layout.bands if not band.is_input)]
    keys = [_Keys(*pair) for pair in zip(generation.hashes[is_shared], ours, strict=True)]
    return [_SharedBand({WHOLE_ROW}, is_input=index == 0, keys=each) for index, each in enumerate(keys)]


def _by_purpose(shared: list[_SharedBand], targets: list[str]) -> tuple[list[_Keys], list[_Keys]]:
    """The columns that identify a row, and those that may tell apart rows that are otherwise equal."""
    others = [band.keys for band in shared if not band.is_input]
    columns = [band.keys for band in shared if band.is_input and not band.names <= set(targets)]
    now_targets = [band.keys for band in shared if band.is_input and band.names <= set(targets)]  # may be relabelled
    if not columns:
        return now_targets, others
    return columns, others + now_targets


def _our_names(layout: Layout, hasher: RowHasher, inputs: dict[str, str]) -> dict[str, str]:
    """What this table calls an ancestor's columns: the same in any letter case, or else they were renamed."""
    header = [name for name in hasher.table.names if all(name in chunk.columns for chunk in hasher.table.chunks)]
    names = _respelt(layout.header, header)
    unclaimed = set(header) - set(names.values())
    for name, kind in layout.inputs.items():
        alike = [ours for ours in unclaimed if inputs.get(ours) == kind]
        if name not in names and COLUMN_TYPES[kind].is_free_form and len(alike) == 1:
            names[name] = alike[0]
            unclaimed.remove(alike[0])
    if len(header) == len(layout.header):
        by_position = {name: ours for name, ours in zip(layout.header, header, strict=True) if ours in unclaimed}
        names = by_position | names
    return names


def _respelt(theirs: list[str], ours: list[str]) -> dict[str, str]:
    """Unlike `other_spellings`, it picks one where several could be meant, since a doubt must not cause a leak."""
    spellings = {folded(name): name for name in ours} | {name: name for name in ours}
    names = {}
    for name in theirs:
        if match := spellings.get(name) or spellings.get(folded(name)):
            names[name] = match
    return names


def _unedited(columns: list[_Keys]) -> _Keys:
    """The rows' keys, less any column that has since been filled in, rounded or rescaled."""
    keys = reduce(_Keys.plus, columns)
    most = min(len(keys.theirs), len(keys.ours))
    spare = len(columns) - max(MIN_UNEDITED, len(columns) // 2 + 1)
    if spare < 1:
        return keys
    shared = keys.shared()
    if shared == most:
        return keys
    distinct = keys.distinct()
    overlaps = [column.shared() for column in columns]
    suspects = np.argsort(overlaps, kind="stable")[:spare]  # an edited column has few values in common
    candidate = keys
    for index in suspects:
        candidate = candidate.minus(columns[index])
        merged = distinct - candidate.distinct()
        if merged > (1 - STILL_DISTINCT) * distinct:
            break
        by_chance = (merged + 1) * len(keys.ours) / len(keys.theirs)
        if candidate.shared() - shared > CHANCE_MARGIN * max(by_chance, 1):
            keys = candidate
            shared = keys.shared()
    return keys


def _refined(keys: _Keys, tie_breakers: list[_Keys]) -> _Keys:
    """The keys, with each id or target added that still goes with the same rows."""
    if not has_repeats(keys.theirs):
        return keys
    for column in tie_breakers:
        expected = keys.shared()
        are_same_rows = expected == len(keys.theirs) == len(keys.ours)
        if column.distinct() > UNIQUE_SHARE * len(column.theirs) and not are_same_rows:
            expected = min(expected, column.shared())  # a row with a new id is new
        if keys.plus(column).shared() >= expected:
            keys = keys.plus(column)
    return keys


def _match(generation: Generation, keys: _Keys, fine_keys: _Keys) -> Array:
    """The role of each of our rows."""
    roles, is_paired = _pair_off(fine_keys, generation.roles)
    if is_paired.all():
        return roles
    # A further copy of a known row is that row, unless the values are so few that new rows repeat old ones.
    for known in (keys, fine_keys):
        if generation.layout.has_copies or known.distinct() > len(known.theirs) / 2:
            return np.where(is_paired, roles, _most_used(known, generation.roles))
    return roles


def _most_used(keys: _Keys, their_roles: Array) -> Array:
    """For each of our rows, the lowest role among the ancestor's rows with its key."""
    order = np.lexsort((their_roles, keys.theirs))
    start, count = _occurrences(keys.theirs[order], keys.ours)
    return np.where(count > 0, their_roles[order[start % len(order)]], NEW).astype(np.int8)


def _pair_off(keys: _Keys, their_roles: Array) -> tuple[Array, Array]:
    """The roles of our rows, and which of them have a partner.

    Equal rows pair off in the order of the files. Where some have gone, the rest count as the most used.
    """
    our_order = np.argsort(keys.ours, kind="stable")
    ours = keys.ours[our_order]
    their_order = np.argsort(keys.theirs, kind="stable")
    theirs = keys.theirs[their_order]
    in_order = their_roles[their_order]
    most_used_first = in_order[np.lexsort((in_order, theirs))]
    our_start, our_count = _occurrences(ours, ours)
    their_start, their_count = _occurrences(theirs, ours)
    turn = np.arange(len(ours)) - our_start
    is_paired = turn < their_count
    places = (their_start + turn)[is_paired]
    some_are_gone = (our_count < their_count)[is_paired]
    roles = np.full(len(ours), NEW, np.int8)
    roles[our_order[is_paired]] = np.where(some_are_gone, most_used_first[places], in_order[places])
    has_partner = np.zeros(len(ours), bool)
    has_partner[our_order[is_paired]] = True
    return roles, has_partner


def _occurrences(ordered: Array, values: Array) -> tuple[Array, Array]:
    """Where each value starts in the sorted array, and how often it occurs there."""
    start = np.searchsorted(ordered, values)
    return start, np.searchsorted(ordered, values, side="right") - start
