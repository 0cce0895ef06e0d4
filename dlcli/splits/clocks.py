"""The columns that could put a table's rows in time order, and each row's time by them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dlcli.cells.dates import MONTHS
from dlcli.cells.words import BLANKS, MISSING
from dlcli.columns.base import Encoder
from dlcli.columns.codes import UNIX_SECONDS
from dlcli.columns.identifiers import snake_case
from dlcli.columns.sample import Sample
from dlcli.data.numbers import parse_numbers
from dlcli.data.table import Array, Column, Table, to_mask
from dlcli.registry import COLUMN_TYPES
from dlcli.splits.times import holds_dates, read_times, require_times

MAX_UNDATED_SHARE = 0.05
IN_ORDER_SHARE = 0.9  # of the steps from row to row, so that several series may be stacked
UNIX_UNITS = (1, 1e3, 1e6, 1e9)  # seconds to nanoseconds
MIN_UNIX_DIGITS = 9
FIRST_CELLS = 10  # a look at them spares parsing every column
# The parts of a time, longest first, with the names that they go by.
_PARTS = {
    "year": "year|yr|yyyy|yy|jahr|jaar|ann[eé]e|a[nñ]o|anno",
    "quarter": "quarter|qtr|quartal|trimestre",
    "month": "month|mnth|mon|mo|mm|monat|maand|mois|m[eê]s|mese",
    "week": "week|wk|week_?of_?year|woche|semaine|semana",
    "day": "day|dy|dd|day_?of_?(month|year)|doy|tag|dag|jour|d[ií]a|giorno",
    "hour": "hour|hr|hh|stunde|uur|heure|h?ora",
    "minute": "minute|min",
    "second": "second|sec",
}
# An hr or a min with larger values is something else, such as a heart rate.
_LARGEST = {"quarter": 4, "month": 12, "week": 53, "day": 366, "hour": 24, "minute": 60, "second": 60}
_FOLLOWS = {"minute": "hour", "second": "minute"}  # without which they put nothing in order
_COUNTER_NAME = re.compile(
    r"(t|ts|elapsed|(unix_?|epoch_?|elapsed_?)?(time|date)_?(stamp|step|idx|index|id)?)(_(s|secs?|seconds|ms|us|ns))?"
    r"|seconds|ym|yyyymm|year_?month|step|tick|period|cycle|frame|instant"
    r"|epoch|unix|year|yr|(quarter|month|week|day|hour|minute|second)(_(no|num|number|index|idx))?"
)
_ROW_COUNTER_NAME = re.compile("t|step|tick|cycle|frame|instant|epoch")  # those of them that name no time
# When a person or a thing began says how old it is, and seldom when the row was recorded.
_BEGINNING = re.compile(r"birth|born|(^|_)dob($|_)|sign_?up|signed|join|regist|enrol|hire|since|opened|built|founded")


@dataclass(frozen=True)
class Clock:
    """The column, or the parts such as year and month, that `split.order` would name."""

    columns: list[str]
    is_counter: bool = False  # plain numbers, and no dates

    @property
    def may_count_rows(self) -> bool:
        return bool(_ROW_COUNTER_NAME.fullmatch(snake_case(self.columns[0])))

    @property
    def is_beginning(self) -> bool:
        return bool(_BEGINNING.search(snake_case(self.columns[0])))


def candidate_clocks(sample: Table, kinds: dict[str, str]) -> Iterator[Clock]:
    """The likeliest first. `kinds` has the type of each column that is no target."""
    names = {name: snake_case(name) for name in kinds}
    types = {name: COLUMN_TYPES[kind] for name, kind in kinds.items()}
    parts = _parts(sample, names, types)
    time_of_day = [parts[part] for part in ("hour", "minute", "second") if part in parts]
    for name in names:
        if types[name].is_time:
            if time_of_day:
                yield Clock([name, *time_of_day])
            yield Clock([name])
    numbers = [name for name in names if types[name].is_quantity]
    for name in numbers:
        if _is_unix_time(list(sample.column(name))):
            yield Clock([name])
    calendar = [name for name in parts.values() if "day" in parts or name not in time_of_day]
    columns = calendar or time_of_day
    for count in range(len(columns), 1, -1):
        yield Clock(columns[:count])
    for name in numbers:
        if _COUNTER_NAME.fullmatch(names[name]):
            yield Clock([name], is_counter=True)


def _parts(sample: Table, names: dict[str, str], types: dict[str, type[Encoder]]) -> dict[str, str]:
    """The column that holds each part of the time."""
    parts = {}
    plain = [name for name in names if types[name].is_quantity or types[name].is_label]  # 01 and Jan are categories
    for part, pattern in _PARTS.items():
        for name in plain:
            if re.fullmatch(pattern, names[name]) and _could_be(part, list(sample.column(name))):
                parts[part] = name
        if part in _FOLLOWS and _FOLLOWS[part] not in parts:
            parts.pop(part, None)
    if "month" in parts:
        parts.pop("quarter", None)
    if "month" in parts and "day" in parts:
        parts.pop("week", None)
    return parts


def _could_be(part: str, pieces: list[Column]) -> bool:
    return part not in _LARGEST or Sample(pieces).numbers.max(initial=0) <= _LARGEST[part]


def _is_unix_time(pieces: list[Column]) -> bool:
    starts = [str(cell)[:MIN_UNIX_DIGITS] for cell in pieces[0].values[:FIRST_CELLS].to_pylist()]
    if not any(start.isdigit() and len(start) == MIN_UNIX_DIGITS for start in starts):
        return False
    values = Sample(pieces).numbers
    low, high = UNIX_SECONDS
    return any(((values > low * unit) & (values < high * unit)).all() for unit in UNIX_UNITS)


def read_clock(table: Table, columns: list[str], pattern: str | None) -> Array:
    """Each row's time. A few rows may have none: they follow the row above, or are NaN in a file in no order.

    `pattern` is the date format of the first column.
    """
    is_dated = np.logical_and.reduce([table.map(name, _is_filled) for name in columns])
    if np.mean(~is_dated) > MAX_UNDATED_SHARE:
        is_dated[:] = True  # so that reading them names the first
    dated = table.select(is_dated)
    times = np.full(len(table), np.nan)
    times[is_dated] = _read_parts(dated, columns, pattern)
    if not is_dated.all() and is_in_order(times[is_dated]):
        first_dated = np.argmax(is_dated)
        above = np.maximum.accumulate(np.where(is_dated, np.arange(len(table)), first_dated))
        return times[above]
    return times


def is_in_order(times: Array) -> bool:
    steps = np.diff(times)
    return bool(max(np.sum(steps > 0), np.sum(steps < 0)) >= IN_ORDER_SHARE * np.count_nonzero(steps))


def _is_filled(column: Column) -> Array:
    cells = column.scalars()
    if not pa.types.is_string(cells.type):
        return ~to_mask(cells.is_null(nan_is_null=True))
    return ~to_mask(pc.is_in(cells.fill_null(""), pa.array(MISSING + BLANKS + column.origin.missing)))


def _read_parts(table: Table, columns: list[str], pattern: str | None) -> Array:
    first = columns[0]
    if len(columns) == 1:
        return read_times(table, first, day_first=None, pattern=pattern)
    if pattern or holds_dates(table, first):
        days = _read_parts(table, [first], pattern)
        times = np.unique(days, return_inverse=True)[1].astype(float)
    else:
        times = table.map(first, _part_numbers)
    for name in columns[1:]:  # each part is one digit of the time, in a base of as many values as it has
        values, digits = np.unique(table.map(name, _part_numbers), return_inverse=True)
        times = times * len(values) + digits
    return times


def _part_numbers(column: Column) -> Array:
    values, bad = parse_numbers(column)
    if bad.any():
        words, rows = column.distinct()
        months = np.array([_month_number(word) for word in words])
        values = np.where(bad, months[rows], values)
    return require_times(column, values, "a number")


def _month_number(word: str) -> float:
    abbreviation = word[:3].lower()
    return MONTHS.index(abbreviation) + 1 if abbreviation in MONTHS else np.nan
