"""A column of dates: how it spells them, and what `DateReader` gives for each cell."""

import datetime
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dlcli.cells.dates import EPOCH, TIME_OF_DAY, USUAL_FIRST_YEAR, DateReader, date_parts, shown_day_first
from dlcli.data.table import Array, Column, Origin
from dlcli.errors import InputError

COMPACT_MONTH = r"(19|20)\d\d(0[1-9]|1[0-2])"
COMPACT_DAY = COMPACT_MONTH + r"(0[1-9]|[12]\d|3[01])"
# A date in figures, and then a plain time of day. The dates repeat, so they are far fewer to read than the cells.
_DAY_AND_TIME = (
    r"^(?P<day>\d{1,4}[-/.]\d\d?[-/.]\d{1,4}) (?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d))?$"
)
LATEST_MIDDLE_YEAR = 2035  # data lies mostly in the past, so years 30 to 60 are 1930 to 1960


def looks_like_date(word: str) -> bool:
    return len(word) < 50 and bool(date_parts(word) or TIME_OF_DAY.fullmatch(word))


def is_clock(words: list[str]) -> bool:
    """Whether these are times of day. 10.03.04 is a date, unless the column has values such as 18.00.00."""
    clocks = [word for word in words if TIME_OF_DAY.fullmatch(word)]
    return len(clocks) > len(words) / 2 and any(":" in word or ".00" in word for word in clocks)


def day_orders(words: list[str]) -> set[bool]:
    """True if some of these dates have the day first, and False if some have the month first."""
    return {shown for shown in map(shown_day_first, words) if shown is not None}


def learn_dates(pieces: Iterable[Column], pattern: str | None = None, day_first: bool | None = None) -> DateReader:
    """The reader that a column's cells imply, where `pattern` and `day_first` leave things open."""
    if day_first is None and pattern and "%d" in pattern and "%m" in pattern and pattern[:2] != "%Y":
        day_first = pattern.index("%d") < pattern.index("%m")
    orders, years = set[bool](), set[str]()
    has_clocks = False
    for column in pieces:
        words = _not_year_first(column)
        has_clocks = has_clocks or is_clock(words)
        if column.origin.day_first is not None:
            day_first = column.origin.day_first
        if not has_clocks:
            orders |= day_orders(words)
            years.update(parts["year"] for parts in map(date_parts, words) if parts)
    if day_first is None and orders:
        day_first = True in orders
    return DateReader(pattern, day_first, _first_year(years), has_clocks)


def _not_year_first(column: Column) -> list[str]:
    """The different cells that may leave the order of day and month, or the century, open."""
    if pa.types.is_temporal(column.scalars().type):
        return []
    texts = column.texts().drop_null().unique()
    texts = texts.filter(pc.invert(pc.match_substring_regex(texts, r"^\d{4}")))
    return _without_times(texts)[0].unique().to_pylist()


def _without_times(texts: Any) -> tuple[Any, Array]:
    """The cells with each plain time of day taken off its date, and those times in seconds."""
    day, *clock = pc.extract_regex(texts, _DAY_AND_TIME).flatten()
    seconds = np.zeros(len(texts))
    for digits, unit in zip(clock, (3600, 60, 1), strict=True):
        seconds += unit * pc.utf8_lpad(digits.fill_null(""), 1, "0").cast(pa.int32()).to_numpy()
    return pc.coalesce(day, texts), seconds


def _first_year(spelt: set[str]) -> int:
    """Of the hundred years around these. Those of two digits lie together: 98, 99 and 00 are three in a row."""
    if whole := [int(year) for year in spelt if len(year) == 4]:
        return _century_around(min(whole), max(whole))
    if not (years := sorted(map(int, spelt))):
        return USUAL_FIRST_YEAR
    gap_before = {year: (year - years[index - 1]) % 100 or 100 for index, year in enumerate(years)}
    start = max(years, key=lambda year: (gap_before[year], year == USUAL_FIRST_YEAR % 100))
    length = 100 - gap_before[start]
    start += (LATEST_MIDDLE_YEAR - start - length // 2) // 100 * 100
    return _century_around(start, start + length)


def _century_around(first: int, last: int) -> int:
    return max(first - (99 - (last - first)) // 2, last - 99)


def century_of(start: float, span: float) -> int | None:
    """The first of the hundred years around these seconds, if they fit in a hundred."""
    first, last = ((EPOCH + datetime.timedelta(seconds=seconds)).year for seconds in (start, start + span))
    return _century_around(first, last) if last - first < 100 else None


def in_dialect(trained: DateReader, origin: Origin) -> DateReader:
    if origin.day_first is None and not origin.missing:
        return trained
    day_first = trained.day_first if origin.day_first is None else origin.day_first
    return replace(trained, day_first=day_first, missing=origin.missing)


def read_dates(column: Column, reader: DateReader, with_zone: bool = False) -> Array:
    """The reader's seconds for each row."""
    values = column.scalars()
    if pa.types.is_timestamp(values.type) and values.type.tz and not with_zone:
        values = pc.local_timestamp(values)
    if pa.types.is_date(values.type) or pa.types.is_timestamp(values.type):
        return _seconds(values)
    if pa.types.is_string(values.type) and not reader.format:
        with suppress(pa.ArrowInvalid):
            return _seconds(column.texts().cast(pa.timestamp("us")))
    reader = in_dialect(reader, column.origin)
    if reader.day_first is None and not reader.is_clock and (words := _not_year_first(column)):
        orders = column.clues(words, day_orders) if any(map(date_parts, words)) else set()
        reader = replace(reader, day_first=orders.pop() if len(orders) == 1 else None)
    if pa.types.is_string(values.type) and not reader.format and not reader.is_clock:
        with suppress(InputError):  # the message is to quote the whole cell
            days, times = _without_times(column.texts())
            return _read_cells(replace(column, values=days), reader, with_zone) + times
    return _read_cells(column, reader, with_zone)


def _read_cells(column: Column, reader: DateReader, with_zone: bool) -> Array:
    cells, rows = column.distinct_cells()
    return np.array(column.read(lambda cell: reader.seconds(cell, with_zone), cells, rows))[rows]


def _seconds(stamps: Any) -> Array:
    microseconds = stamps.cast(pa.timestamp("us", getattr(stamps.type, "tz", None)), safe=False).cast(pa.int64())
    return microseconds.to_numpy(zero_copy_only=False) / 1e6
