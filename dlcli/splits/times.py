"""Reads the column that puts rows in time order."""

import re

import numpy as np

from dlcli.config.columns import ColumnConfig
from dlcli.data.dates import COMPACT_DAY, COMPACT_MONTH, is_clock, learn_dates, looks_like_date, read_dates
from dlcli.data.numbers import parse_numbers
from dlcli.data.table import Array, Column, Table

FIRST_CELLS = 500  # that show whether a column holds dates


def date_format(stated: ColumnConfig) -> str | None:
    return stated.options.get("format")


def learn_day_first(table: Table, name: str, pattern: str | None) -> bool | None:
    return learn_dates(table.column(name), pattern).day_first if holds_dates(table, name) else None


def holds_dates(table: Table, name: str) -> bool:
    words = table.chunks[0][name].strings()[:FIRST_CELLS].drop_null().to_pylist()
    if any(map(looks_like_date, words)):
        return True
    return all(re.fullmatch(f"{COMPACT_DAY}|{COMPACT_MONTH}", word) for word in words)


def read_times(
    table: Table, name: str, day_first: bool | None, pattern: str | None = None, with_zone: bool = True
) -> Array:
    """Each row's place in time: seconds for dates (plus a Time column beside them), else the column's numbers."""
    if not (pattern or holds_dates(table, name)):
        return table.map(name, lambda column: require_times(column, parse_numbers(column)[0]))

    def seconds(name: str, pattern: str | None) -> Array:
        reader = learn_dates(table.column(name), pattern, day_first)
        return table.map(name, lambda column: require_times(column, read_dates(column, reader, with_zone)))

    times = seconds(name, pattern)
    for other in table.names:
        if other != name and other.lower() == "time" and is_clock(table.chunks[0][other].distinct()[0]):
            times = times + seconds(other, None)
    return times


def require_times(column: Column, times: Array, wanted: str = "a date or a number") -> Array:
    unknown = np.isnan(times)
    if unknown.any():
        index = np.argmax(unknown)
        raise column.error(index, f"this column orders the rows, so it needs {wanted}, but found {column.cell(index)}.")
    return times
