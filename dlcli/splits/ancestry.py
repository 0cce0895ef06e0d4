"""Remembers which rows a run and its ancestors learnt from, so that `init_from` never scores them as held out.

A hash of one cell gives the cell away, so a run, which people share, keeps only hashes of whole rows. Those of each
column, which also recognise a row that has been edited, stay in the user's cache.
"""

import zipfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict

from dlcli import cache
from dlcli.data.table import ROWS_AT_ONCE, Array
from dlcli.rundir.directory import RunDir
from dlcli.rundir.files import atomic
from dlcli.splits.partition import NEW, UNUSED
from dlcli.splits.row_hashes import RowHasher, combined, has_repeats

HASH_BYTES = 16_000_000  # of one run, unless MIN_BANDS need more
MIN_BANDS = 2
MAX_BANDS = 64
MAX_TIE_BREAKERS = 4
SPARE_BITS = 20  # against dependence between columns


class Band(BaseModel):
    """Columns that are hashed together. In all but large tables it is one column, so that any can go missing."""

    model_config = ConfigDict(defer_build=True, frozen=True)

    kinds: dict[str, str]  # by column
    is_input: bool  # the others, such as ids and targets, only tell apart rows whose inputs are equal


class Layout(BaseModel):
    """What one run's hashes were made from."""

    model_config = ConfigDict(defer_build=True, frozen=True)

    run: str = ""  # empty in that run's own file, since a run can be moved
    header: list[str]
    bands: list[Band]
    fractions: dict[str, float]
    has_copies: bool  # whether rows with equal inputs are one example
    is_sealed: bool = False  # whether the hashes are those of `seal`

    @property
    def inputs(self) -> dict[str, str]:
        return {name: kind for band in self.bands if band.is_input for name, kind in band.kinds.items()}


@dataclass(frozen=True)
class Generation:
    """The rows of one run's data."""

    layout: Layout
    hashes: Array  # (bands, rows), uint32, unless they are sealed
    roles: Array  # of each row, in that run or an earlier one

    def of_run(self, run: RunDir) -> "Generation":
        """The same rows, under the name that messages give their run."""
        return replace(self, layout=self.layout.model_copy(update={"run": str(run)}))

    def sealed(self) -> "Generation":
        if self.layout.is_sealed:
            return self
        layout = self.layout.model_copy(update={"is_sealed": True})
        return Generation(layout, seal(self.layout.bands, list(self.hashes), len(self.roles)), self.roles)


def seal(bands: list[Band], hashes: list[Array], rows: int) -> Array:
    """A uint64 for all of a row's inputs together, and then one for them with each other band."""
    pairs = list(zip(bands, hashes, strict=True))
    others = [cells for band, cells in pairs if not band.is_input]
    sealed = np.empty((1 + len(others), rows), np.uint64)
    for start in range(0, rows, ROWS_AT_ONCE):
        part = slice(start, start + ROWS_AT_ONCE)
        zeros = np.zeros_like(sealed[0, part])
        inputs = combined([zeros, *(cells[part] for band, cells in pairs if band.is_input)])
        sealed[:, part] = [inputs, *(combined([inputs, cells[part]]) for cells in others)]
    return sealed


class _Contents(BaseModel):
    """The part of a run's file that is no array."""

    model_config = ConfigDict(defer_build=True, frozen=True)

    layouts: list[Layout]
    unchecked: list[str]


@dataclass(frozen=True)
class Ancestry:
    """A run's rows, then those of each ancestor that learnt from others."""

    generations: tuple[Generation, ...] = ()
    unchecked: tuple[str, ...] = ()  # why an ancestor's rows are not known

    def save(self, run: RunDir) -> None:
        sealed = replace(self, generations=tuple(each.sealed() for each in self.generations))
        with atomic(run.row_hashes) as draft:
            sealed.write_to(draft)
        cache.entry(_cache_key(run), ".npz", self.write_to)

    def write_to(self, path: Path) -> None:
        contents = _Contents(layouts=[each.layout for each in self.generations], unchecked=list(self.unchecked))
        arrays = {"contents": np.frombuffer(contents.model_dump_json().encode(), np.uint8)}
        for index, generation in enumerate(self.generations):
            arrays[f"hashes_{index}"] = generation.hashes
            arrays[f"roles_{index}"] = generation.roles
        with path.open("wb") as file:
            np.savez(file, allow_pickle=False, **arrays)

    @classmethod
    def load(cls, run: RunDir) -> Self:
        with run.reading(run.row_hashes) as file, np.load(cache.find(_cache_key(run), ".npz") or file) as saved:
            contents = _Contents.model_validate_json(saved["contents"].tobytes())
            generations = []
            for index, layout in enumerate(contents.layouts):
                generation = Generation(layout, saved[f"hashes_{index}"], saved[f"roles_{index}"])
                generations.append(generation if layout.run else generation.of_run(run))
        return cls(tuple(generations), tuple(contents.unchecked))


def _cache_key(run: RunDir) -> object:
    with zipfile.ZipFile(run.row_hashes) as archive:
        return "row hashes", [(member.filename, member.file_size, member.CRC) for member in archive.infolist()]


def roles_of(assignment: Array) -> Array:
    return np.where(assignment == UNUSED, NEW, assignment).astype(np.int8)


def hash_generation(
    hasher: RowHasher,
    inputs: dict[str, str],
    others: dict[str, str],
    roles: Array,
    fractions: dict[str, float],
    has_copies: bool,
    group: str | None,
) -> Generation:
    """`inputs` and `others` give the types of the columns that the model reads, and of the rest."""
    band_bytes = np.dtype(np.uint32).itemsize * len(roles)
    affordable = int(np.clip(HASH_BYTES // band_bytes, MIN_BANDS, MAX_BANDS))
    bands = _input_bands(hasher, inputs, len(roles), affordable)
    hashes = [hash_band(hasher, band.kinds) for band in bands]
    if hashes and (len(bands) < affordable or has_repeats(combined(hashes))):
        for name in hasher.ranked(others)[:MAX_TIE_BREAKERS]:
            bands.append(Band(kinds={name: others[name]}, is_input=False))
            hashes.append(hash_band(hasher, bands[-1].kinds))
    kinds = inputs | others
    if group and group in kinds and not any(list(band.kinds) == [group] for band in bands):
        bands.append(Band(kinds={group: kinds[group]}, is_input=False))
        hashes.append(hash_band(hasher, bands[-1].kinds))
    layout = Layout(header=hasher.table.names, bands=bands, fractions=fractions, has_copies=has_copies)
    return Generation(layout, np.array(hashes, np.uint32).reshape(len(bands), len(roles)), roles)


def _input_bands(hasher: RowHasher, inputs: dict[str, str], rows: int, max_bands: int) -> list[Band]:
    """Enough of the inputs to tell any two rows apart, dealt out among the bands."""
    ranked = hasher.ranked(inputs)
    bits = np.cumsum([hasher.information(name, inputs[name]) for name in ranked])
    needed = int(np.searchsorted(bits, 2 * np.log2(rows) + SPARE_BITS)) + 1
    chosen = ranked[: max(needed, max_bands)]
    return [
        Band(kinds={name: inputs[name] for name in chosen[start::max_bands]}, is_input=True)
        for start in range(min(max_bands, len(chosen)))
    ]


def hash_band(hasher: RowHasher, kinds: dict[str, str]) -> Array:
    return combined(hasher.cells(name, kind) for name, kind in kinds.items()).astype(np.uint32)
