"""A column of dates: how it spells them, and what `DateReader` gives for each cell."""

import datetime
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dlcli.cells.dates import (
    EPOCH,
    MICROSECONDS,
    TIME_OF_DAY,
    USUAL_FIRST_YEAR,
    DateReader,
    clock_microseconds,
    date_parts,
    shown_day_first,
)
from dlcli.data.table import Array, Column, Origin

COMPACT_MONTH = r"(19|20)\d\d(0[1-9]|1[0-2])"
COMPACT_DAY = COMPACT_MONTH + r"(0[1-9]|[12]\d|3[01])"
# A day in figures, and then a time. Each of the two repeats far more often than the cells do.
_DAY_AND_TIME = r"^(?P<day>\d{1,4}[-/.]\d\d?[-/.]\d{1,4})[ T](?P<time>\d.*)$"
MAX_DATE_LENGTH = 50
LATEST_MIDDLE_YEAR = 2035  # data lies mostly in the past, so years 30 to 60 are 1930 to 1960


def looks_like_date(word: str) -> bool:
    return len(word) < MAX_DATE_LENGTH and bool(date_parts(word) or TIME_OF_DAY.fullmatch(word))


def is_clock(words: list[str]) -> bool:
    """Whether these are times of day. 10.03.04 is a date, unless the column has values such as 18.00.00."""
    clocks = [word for word in words if TIME_OF_DAY.fullmatch(word)]
    return len(clocks) > len(words) / 2 and any(":" in word or ".00" in word for word in clocks)


def day_orders(words: list[str]) -> set[bool]:
    """True if some of these dates have the day first, and False if some have the month first."""
    return {shown for shown in map(shown_day_first, words) if shown is not None}


def learn_dates(pieces: Iterable[Column], pattern: str | None = None, day_first: bool | None = None) -> DateReader:
    """The reader that a column's cells imply, where `pattern` and `day_first` leave things open."""
    if day_first is None and pattern:
        day_first = _day_first_in(pattern)
    orders: set[bool] = set()
    years: set[str] = set()
    has_clocks = False
    for column in pieces:
        days, has_times = _open_days(column)
        has_clocks = has_clocks or (not has_times and is_clock(days))
        if column.origin.day_first is not None:
            day_first = column.origin.day_first
        if not has_clocks:
            orders |= day_orders(days)
            years.update(parts["year"] for parts in map(date_parts, days) if parts)
    if day_first is None and orders:
        day_first = True in orders
    return DateReader(pattern, day_first, _first_year(years), has_clocks)


def _day_first_in(pattern: str) -> bool | None:
    if "%d" not in pattern or "%m" not in pattern or pattern.startswith("%Y"):
        return None
    return pattern.index("%d") < pattern.index("%m")


def _open_days(column: Column) -> tuple[list[str], bool]:
    """The different days that may leave their order or their century open, and whether times follow them."""
    if pa.types.is_temporal(column.scalars().type):
        return [], False
    texts = column.texts().drop_null()
    is_year_first = pc.match_substring_regex(texts, r"^\d{4}")
    days, times = _days_and_times(texts.filter(pc.invert(is_year_first)).unique())
    return days.unique().to_pylist(), times.null_count < len(times)


def _days_and_times(texts: Any) -> tuple[Any, Any]:
    """A cell of any other form stays whole among the days, and its time is null."""
    days, times = pc.extract_regex(texts, _DAY_AND_TIME).flatten()
    return pc.coalesce(days, texts), times


def _first_year(spelt: set[str]) -> int:
    """Of the hundred years around these. Those of two digits lie together: 98, 99 and 00 are three in a row."""
    full_years = [int(year) for year in spelt if len(year) == 4]
    if full_years:
        return _century_around(min(full_years), max(full_years))
    years = sorted(map(int, spelt))
    if not years:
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
    first = (EPOCH + datetime.timedelta(seconds=start)).year
    last = (EPOCH + datetime.timedelta(seconds=start + span)).year
    return _century_around(first, last) if last - first < 100 else None


def in_dialect(trained: DateReader, origin: Origin) -> DateReader:
    """The trained reader, with what a new file states of its own dates."""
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
    is_free_text = pa.types.is_string(values.type) and not reader.format
    if is_free_text:
        with suppress(pa.ArrowInvalid):  # Arrow casts plain ISO 8601 twenty times faster than it is read in parts
            return _seconds(column.texts().cast(pa.timestamp("us")))
    reader = _with_day_order(in_dialect(reader, column.origin), column)
    if is_free_text and not reader.is_clock:
        with suppress(ValueError):  # the message is to quote the whole cell
            return _read_in_parts(column, reader, with_zone)
    cells, rows = column.distinct_cells()
    return np.array(column.read(lambda cell: reader.seconds(cell, with_zone), cells, rows))[rows]


def _with_day_order(reader: DateReader, column: Column) -> DateReader:
    """Where nothing has settled whether the day comes first, the column's file may show it."""
    if reader.day_first is not None or reader.is_clock:
        return reader
    days, _ = _open_days(column)
    if not any(map(date_parts, days)):
        return reader
    orders = column.clues(days, day_orders)
    return replace(reader, day_first=orders.pop()) if len(orders) == 1 else reader


def _read_in_parts(column: Column, reader: DateReader, with_zone: bool) -> Array:
    """Read each different day and each different time once."""
    days, times = _days_and_times(column.texts())
    microseconds = _read_distinct(days, lambda day: reader.microseconds(day, with_zone))
    microseconds += _read_distinct(times.fill_null("00:00"), lambda time: clock_microseconds(time, with_zone))
    return microseconds / MICROSECONDS


def _read_distinct(texts: Any, read: Callable[[Any], int | None]) -> Array:
    """With NaN for None."""
    coded = texts.dictionary_encode(null_encoding="encode")
    values = np.array(list(map(read, coded.dictionary.to_pylist())), float)
    return values[coded.indices.to_numpy()]


def _seconds(stamps: Any) -> Array:
    zone = getattr(stamps.type, "tz", None)
    microseconds = stamps.cast(pa.timestamp("us", zone), safe=False).cast(pa.int64())
    return microseconds.to_numpy(zero_copy_only=False) / MICROSECONDS
