"""A column of numbers: what `NumberReader` gives for each cell, with the plain cells read through Arrow."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dlcli.cells.numbers import FLOAT32_MAX, OTHER_MARK, AmbiguousNumber, NumberReader, decimal_marks
from dlcli.data.table import Array, Column, Origin, to_mask

_THREE_DIGITS = r"\d[{marks}]\d{{3}}(\D|$)"
_PLAINLY_A_DURATION = r"^(-?\d+ days?\b|P(-?\d+D)?T\d|(2[4-9]|[3-9]\d|\d{3,}):[0-5]\d:[0-5]\d)"
# Sums of money, which can be read in one way only, by their decimal mark.
_MONEY = {
    ".": r"^-?[$£€]?([1-9]\d{0,2}(,\d{3})+|\d+)\.\d\d$",
    ",": r"^-?([1-9]\d{0,2}(\.\d{3})+|\d+),\d\d( ?€)?$",
}
MIN_MONEY_SHARE = 0.1  # fewer cells are quicker to read one by one
_TICKS_A_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark, if the cells that only one mark explains all agree."""
    marks = decimal_marks(cells)
    return marks.pop() if len(marks) == 1 else None


def in_dialect(trained: NumberReader, origin: Origin) -> NumberReader:
    """A file's own decimal mark wins. Where it shows none, training's counts, unless the delimiter is against it."""
    decimal = trained.decimal
    thousands = trained.thousands
    if origin.decimal:
        decimal = origin.decimal
        thousands = OTHER_MARK[origin.decimal]
    elif origin.delimiter == ";":
        decimal = decimal.replace(".", "")
        thousands = thousands.replace(",", "")
    elif origin.delimiter == "," and "." not in decimal:
        decimal += "."
    if (decimal, thousands, origin.missing) == (trained.decimal, trained.thousands, trained.missing):
        return trained
    return replace(trained, decimal=decimal, thousands=thousands, missing=origin.missing)


def read_numbers(column: Column, reader: NumberReader) -> Array:
    """The reader's value for each row."""
    numbers, is_word = _parse(column, _with_decimal_mark(reader, column))
    is_unusual = is_word | (np.abs(numbers) > FLOAT32_MAX)  # the reader refuses these, or takes them as missing
    if not is_unusual.any():
        return numbers
    unusual = column.where(is_unusual)
    cells, rows = unusual.distinct_cells()
    numbers = numbers.copy()
    numbers[is_unusual] = np.array(unusual.read(reader, cells, rows))[rows]
    return numbers


def parse_numbers(column: Column) -> tuple[Array, Array]:
    """For a column with no encoder: float64 values, NaN where missing or infinite, and which cells hold a word."""
    numbers, is_word = _parse(column, _suggested_reader(column), is_sure=False)
    return np.where(np.isinf(numbers), np.nan, numbers), is_word


def stray_words(column: Column, is_word: Array) -> list[str]:
    return column.strings().filter(is_word).to_pylist() if is_word.any() else []


@dataclass
class NumberSpelling:
    """How the training rows spell a column of numbers, and what else they hold."""

    decimal: str = "."
    thousands: str = ""
    is_duration: bool = False
    cells: int = 0
    infinite: int = 0
    strays: Counter[str] = field(default_factory=Counter)
    _first_strays: Column | None = None

    def learn(self, column: Column) -> Array:
        """Take note of one more piece, and return its values."""
        reader = _suggested_reader(column, self.is_duration)
        numbers, is_word = _parse(column, reader)
        is_huge = np.isfinite(numbers) & (np.abs(numbers) > FLOAT32_MAX)
        if is_huge.any():
            read_numbers(column.where(is_huge), reader)  # which refuses them
        if is_word.any():
            self.strays.update(stray_words(column, is_word))
            self._first_strays = self._first_strays or column.where(is_word)
        if reader.thousands and _matches(column, _THREE_DIGITS.format(marks=reader.thousands), reader.thousands):
            self.thousands = reader.thousands
        self.decimal = reader.decimal
        self.is_duration = reader.is_duration
        self.cells += len(numbers)
        self.infinite += int(np.isinf(numbers).sum())
        return np.where(np.isinf(numbers), np.nan, numbers)

    def refuse_strays(self) -> None:
        if self._first_strays:
            read_numbers(self._first_strays, NumberReader())


def _suggested_reader(column: Column, is_duration: bool = False) -> NumberReader:
    """The reader that the cells themselves suggest."""
    values = column.scalars()
    if pa.types.is_duration(values.type):
        is_duration = True
    elif _is_text(column) and not is_duration:
        is_duration = _matches(column, _PLAINLY_A_DURATION, ":dT")
    return _with_decimal_mark(in_dialect(NumberReader(is_duration=is_duration), column.origin), column)


def _is_text(column: Column) -> bool:
    kind = column.scalars().type
    return pa.types.is_string(kind) or pa.types.is_union(kind)


def _matches(column: Column, pattern: str, letters: str) -> bool:
    """Whether some cell matches. A match needs one of `letters`, and searching the raw bytes for those is quick."""
    if not _is_text(column):
        return False
    strings = column.strings()
    raw = bytes(strings.buffers()[2] or b"")
    if not any(letter in raw for letter in letters.encode()):
        return False
    return bool(pc.any(pc.match_substring_regex(strings, pattern)).as_py())


def _with_decimal_mark(reader: NumberReader, column: Column) -> NumberReader:
    """Where the file as a whole shows no decimal mark, this column of it may."""
    origin = column.origin
    if origin.decimal or not origin.files or not _is_text(column):
        return reader
    if reader.decimal == "." and not _matches(column, ",", ","):
        return reader
    if not _matches(column, _THREE_DIGITS.format(marks=".,"), ".,"):
        return reader
    cells, _ = column.distinct_cells()
    marks = column.clues([cell for cell in cells if isinstance(cell, str)], decimal_marks)
    if len(marks) == 1:
        return in_dialect(reader, replace(origin, decimal=marks.pop()))
    return replace(reader, decimal="", thousands="") if marks else reader


def _parse(column: Column, reader: NumberReader, is_sure: bool = True) -> tuple[Array, Array]:
    """Each cell's own value, and which cells hold a word. `is_sure` says that this is a column of numbers."""
    numbers = _cast(column, reader)
    is_word = np.zeros(len(column), bool)
    if numbers is None:
        numbers, is_word = _parse_cells(column, reader, is_sure)
    if reader.sentinels:
        numbers = np.where(np.isin(numbers, reader.sentinels), np.nan, numbers)
    return numbers, is_word


def _cast(column: Column, reader: NumberReader) -> Array | None:
    """The values, if Arrow can give them all."""
    values = column.scalars()
    kind = values.type
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind) or pa.types.is_null(kind):
        return values.to_numpy(zero_copy_only=False).astype(float)
    if pa.types.is_decimal(kind):  # Arrow's own cast to a float does not round to the nearest
        return values.cast(pa.string()).cast(pa.float64()).to_numpy(zero_copy_only=False)
    if pa.types.is_duration(kind) and reader.is_duration:
        return values.cast(pa.int64()).to_numpy(zero_copy_only=False) / _TICKS_A_SECOND[kind.unit]
    if pa.types.is_string(kind) and "." in reader.decimal and "." not in reader.thousands:
        for cells in (column.strings, column.texts):
            with suppress(pa.ArrowInvalid):
                return cells().cast(pa.float64()).to_numpy(zero_copy_only=False)
    return None


def _parse_cells(column: Column, reader: NumberReader, is_sure: bool) -> tuple[Array, Array]:
    numbers = _parse_plain(column, reader)
    rest = np.isnan(numbers)
    is_word = np.zeros(len(column), bool)
    if not rest.any():
        return numbers, is_word
    others = column.where(rest)
    cells, rows = others.distinct_cells()
    ambiguous = []

    def parse(cell: object) -> float | None:
        try:
            return reader.parse(cell)
        except AmbiguousNumber:
            ambiguous.append(cell)
            return None

    parsed = list(map(parse, cells))
    numbers[rest] = np.array(parsed, float)[rows]
    is_word[rest] = np.array([number is None for number in parsed])[rows]
    words = parsed.count(None) - len(ambiguous)
    if ambiguous and (is_sure or words <= len(cells) / 2):
        others.read(reader.parse, cells, rows)  # which refuses the first of them
    return numbers, is_word


def _parse_plain(column: Column, reader: NumberReader) -> Array:
    """The cells that are only digits around a decimal mark, or sums of money; NaN for the others."""
    if not pa.types.is_string(column.values.type):
        return np.full(len(column), np.nan)
    marks = set(reader.decimal) - set(reader.thousands)
    fraction = rf"([{''.join(marks)}]\d+)?" if marks else ""
    is_plain = to_mask(pc.match_substring_regex(column.values, rf"^-?\d+{fraction}$"))
    plain = pc.replace_substring(pc.if_else(is_plain, column.values, None), ",", ".")
    if plain.null_count > MIN_MONEY_SHARE * len(plain):
        for mark, pattern in _MONEY.items():
            sums = pc.if_else(pc.match_substring_regex(column.values, pattern), column.values, None)
            digits = pc.replace_substring_regex(sums, rf"[^-\d{mark}]", "")
            plain = pc.coalesce(plain, pc.replace_substring(digits, ",", "."))
    return plain.cast(pa.float64()).to_numpy(zero_copy_only=False, writable=True)
