"""Hashes of what cells mean, from which column types make their `hash_cells`."""

import hashlib
from collections.abc import Callable
from functools import cache

import numpy as np

from dlcli.cells.categories import value_of, without_zeros
from dlcli.cells.words import MISSING
from dlcli.data.table import Array, Column

FLOAT32_WHOLE = 2**24  # float32 holds every whole number up to here
BLOCK_CELLS = 4_000_000
BLOCK_ROWS = 65_536  # so that temporary arrays stay small
# SplitMix64's constants.
_INCREMENT = 0x9E3779B97F4A7C15
_ROUNDS = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB))  # a shift and a factor
_LAST_SHIFT = 31
_TRUTH = {"true": "1", "false": "0"}


def salted(hashes: Array, salt: int) -> Array:
    """SplitMix64's finaliser, so that a sum of these depends on which column each came from."""
    mixed = hashes.astype(np.uint64)
    for block in np.array_split(mixed, len(mixed) // BLOCK_ROWS + 1):  # each is a view, changed in place
        block += np.uint64((salt + 1) * _INCREMENT % 2**64)
        for shift, factor in _ROUNDS:
            block ^= block >> np.uint64(shift)
            block *= np.uint64(factor)
        block ^= block >> np.uint64(_LAST_SHIFT)
    return mixed


def hash_numbers(values: Array) -> Array:
    """Formats differ in the digits past float32's, except in large numbers, which may be ids or times."""
    is_small = np.abs(values) < FLOAT32_WHOLE
    rounded = np.where(is_small, values.clip(-FLOAT32_WHOLE, FLOAT32_WHOLE).astype(np.float32), values)
    rounded += 0.0  # -0 is 0
    rounded[np.isnan(rounded)] = np.nan  # it has many bit patterns
    return rounded.view(np.uint64)


def hash_words(column: Column, plain: Callable[[str], str]) -> Array:
    words, rows = column.distinct()
    missing = {*MISSING, *column.origin.missing}
    hashes = [0 if word in missing else digest(plain(word).encode()) for word in words]
    return np.array(hashes, np.uint64)[rows]


def plain_word(word: str) -> str:
    """Less what a change of format does to a category: 007 becomes 7 or 7.0, and True becomes true or 1."""
    word = value_of(word)
    return without_zeros(word) if word.isdecimal() else _TRUTH.get(word.lower(), word)


def digest(content: bytes) -> int:
    return int.from_bytes(hashlib.blake2b(content, digest_size=8).digest(), "little")


def hash_arrays(values: Array) -> Array:
    flat = values.reshape(len(values), -1)
    hashes = []
    for block in np.array_split(flat, flat.size // BLOCK_CELLS + 1):
        bits = block.astype(np.float32).view(np.uint32)
        hashes.append(np.einsum("ij,j->i", bits, _multipliers(flat.shape[1])))
    return np.concatenate(hashes)


@cache
def _multipliers(width: int) -> Array:
    return salted(np.arange(width), 0) | np.uint64(1)
