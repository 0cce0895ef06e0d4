"""Hashes of what cells mean, so that a row is recognised in another file, order or format."""

import hashlib
import io
import math
import unicodedata
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dlcli.cells.categories import value_of, without_zeros
from dlcli.cells.tags import TagsReader
from dlcli.cells.words import MISSING
from dlcli.columns.array import as_array
from dlcli.columns.image import holds_pixels
from dlcli.columns.tags import commonest_separator
from dlcli.data import image_files
from dlcli.data.dates import learn_dates, read_dates
from dlcli.data.numbers import parse_numbers
from dlcli.data.table import Array, Column, Table, subsample
from dlcli.errors import InputError
from dlcli.machine import usable_cpus

FREE_FORM = ("text", "image", "array")  # their cells hardly ever coincide, and take longest to hash
SAMPLE_ROWS = 2000  # to rank columns by
FLOAT32_WHOLE = 2**24  # float32 holds every whole number up to here
MAX_DECODED_PIXELS = 256 * 256
BLOCK_CELLS = 4_000_000
BLOCK_ROWS = 65_536  # so that temporary arrays stay small
_TRUTH = {"true": "1", "false": "0"}


class RowHasher:
    """Hashes the cells of one table. A row's hash is the sum of its cells' hashes, each mixed with a salt."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self._whole_columns: dict[tuple[str, str], Array] = {}
        self._information: dict[tuple[str, str], float] = {}
        self._sample = table.select(subsample(np.ones(len(table), bool), SAMPLE_ROWS))

    def cells(self, name: str, kind: str, mask: Array | None = None) -> Array:
        """A uint64 for each row, or for those where `mask` is true."""
        if kind not in FREE_FORM:
            return _hash_pieces(self.table.column(name, mask), kind)
        if (name, kind) not in self._whole_columns:
            self._whole_columns[name, kind] = _hash_pieces(self.table.column(name), kind)
        cells = self._whole_columns[name, kind]
        return cells if mask is None else cells[mask]

    def information(self, name: str, kind: str) -> float:
        """How well the column tells rows apart, in bits: two rows agree on it with a chance of 2 ** -bits."""
        if (name, kind) not in self._information:
            cells = self.cells(name, kind) if kind in FREE_FORM else _hash_pieces(self._sample.column(name), kind)
            counts = np.unique(cells, return_counts=True)[1]
            equal_pairs = int(counts @ (counts - 1))
            self._information[name, kind] = -math.log2((equal_pairs + 1) / (len(cells) * (len(cells) - 1) + 1))
        return self._information[name, kind]

    def ranked(self, kinds: dict[str, str]) -> list[str]:
        """The columns, those that best tell rows apart first."""
        return sorted(kinds, key=lambda name: -self.information(name, kinds[name]))


def salted(hashes: Array, salt: int) -> Array:
    """SplitMix64's finaliser, so that a sum of these depends on which column each came from."""
    mixed = hashes.astype(np.uint64)
    for block in np.array_split(mixed, len(mixed) // BLOCK_ROWS + 1):  # each is a view, changed in place
        block += np.uint64((salt + 1) * 0x9E3779B97F4A7C15 % 2**64)
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
            block ^= block >> np.uint64(shift)
            block *= np.uint64(factor)
        block ^= block >> np.uint64(31)
    return mixed


def combined(columns: Iterable[Array]) -> Array:
    """One hash for each row of one or more columns of hashes."""
    first, *others = (salted(cells, salt) for salt, cells in enumerate(columns))
    return sum(others, first)


def _repeated_values(hashes: Array) -> Array:
    ordered = np.sort(hashes)
    return ordered[1:][ordered[1:] == ordered[:-1]]


def has_repeats(hashes: Array) -> bool:
    return len(_repeated_values(hashes)) > 0


def is_repeated(hashes: Array) -> Array:
    """Which values occur more than once."""
    repeated = np.unique(_repeated_values(hashes))
    return pc.is_in(pa.array(hashes), pa.array(repeated)).to_numpy(zero_copy_only=False)


def _hash_pieces(pieces: Iterable[Column], kind: str) -> Array:
    return np.concatenate([np.empty(0, np.uint64), *(_hash_column(column, kind) for column in pieces)])


def _hash_column(column: Column, kind: str) -> Array:
    try:
        if kind == "number":
            return _number_bits(parse_numbers(column)[0])
        if kind == "date":
            return _number_bits(read_dates(column, learn_dates([column])))
        if kind == "array" or column.is_array or (kind in ("image", "mask") and holds_pixels(column)):
            return _hash_arrays(as_array(column))
        if kind in ("image", "mask"):
            with ThreadPoolExecutor(usable_cpus()) as pool:
                return np.array(list(pool.map(_hash_picture, image_files.sources(column))), np.uint64)
        if kind == "tags":
            return _hash_tags(column)
        return _hash_words(column, _plain_text if kind == "text" else _plain_word)
    except (InputError, pa.ArrowException):  # the encoder reports a bad cell, if this column and row are used
        return np.array([_digest(repr(cell).encode()) for cell in column.values.tolist()], np.uint64)


def _number_bits(values: Array) -> Array:
    """Formats differ in the digits past float32's, except in large numbers, which may be ids or times."""
    is_small = np.abs(values) < FLOAT32_WHOLE
    rounded = np.where(is_small, values.clip(-FLOAT32_WHOLE, FLOAT32_WHOLE).astype(np.float32), values)
    rounded += 0.0  # -0 is 0
    rounded[np.isnan(rounded)] = np.nan  # it has many bit patterns
    return rounded.view(np.uint64)


def _hash_words(column: Column, plain: Callable[[str], str]) -> Array:
    words, rows = column.distinct()
    missing = {*MISSING, *column.origin.missing}
    return np.array([0 if word in missing else _digest(plain(word).encode()) for word in words], np.uint64)[rows]


def _hash_tags(column: Column) -> Array:
    cells, rows = column.distinct_cells()
    sets = column.read(TagsReader(commonest_separator(column), missing=column.origin.missing).tags, cells, rows)
    return np.array([_digest(repr(tags).encode()) for tags in sets], np.uint64)[rows]


def _plain_word(word: str) -> str:
    """Less what a change of format does to a category: 007 becomes 7 or 7.0, and True becomes true or 1."""
    word = value_of(word)
    return without_zeros(word) if word.isdecimal() else _TRUTH.get(word.lower(), word)


def _plain_text(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).lower().split())


def _digest(content: bytes) -> int:
    return int.from_bytes(hashlib.blake2b(content, digest_size=8).digest(), "little")


def _hash_arrays(values: Array) -> Array:
    flat = values.reshape(len(values), -1)
    hashes = []
    for block in np.array_split(flat, flat.size // BLOCK_CELLS + 1):
        bits = block.astype(np.float32).view(np.uint32)
        hashes.append(np.einsum("ij,j->i", bits, _multipliers(flat.shape[1])))
    return np.concatenate(hashes)


@cache
def _multipliers(width: int) -> Array:
    return salted(np.arange(width), 0) | np.uint64(1)


def _hash_picture(source: Path | bytes) -> int:
    """Small lossless images count by their pixels. Others count by their bytes, since decoding them twice is slow."""
    from PIL import Image

    try:
        content = source if isinstance(source, bytes) else source.read_bytes()
    except OSError:
        return _digest(str(source).encode(errors="replace"))
    try:
        with Image.open(io.BytesIO(content), formats=("PNG", "BMP", "TIFF", "PPM")) as image:
            if image.width * image.height <= MAX_DECODED_PIXELS:
                pixels = np.asarray(image.convert("RGBA") if image.mode == "P" else image)
                return int(_hash_arrays(pixels[None])[0])
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        pass
    return _digest(content)
