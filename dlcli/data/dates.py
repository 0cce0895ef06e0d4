"""Dates and times of day as people spell them."""

import re
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from dlcli.data.numbers import BLANKS
from dlcli.data.table import MISSING, Array, Column

_CLOCK = r"([01]?\d|2[0-3])(:[0-5]\d(:[0-5]\d(\.\d+)?)?|\.[0-5]\d\.[0-5]\d)( ?[AaPp][Mm])?"
_NUMERIC = re.compile(r"(\d{1,2})[-/.] ?(\d{1,2})[-/.] ?(\d{4}|\d{2})(?!\d)(.*)")
_YEAR_FIRST = r"\d{4}([-/.]\d{1,2}[-/.]\d{1,2}([T ].*)?|-\d\d)"
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_NAMED = (
    rf"([A-Za-z]{{3,9}},? )?(\d{{1,2}}\w{{0,2}}[- ]{_MONTH},?[- ]\d{{2,4}}|{_MONTH}[- ](\d{{1,2}}\w{{0,2}},?"
    r" )?\d{4})(,? \d.*)?"
)
_DATE = re.compile(rf"{_YEAR_FIRST}|{_NAMED}|\d{{1,2}}[-/.] ?\d{{1,2}}[-/.] ?(\d{{4}}|\d{{2}})(,? \d.*)?")


COMPACT_MONTH = r"(19|20)\d\d(0[1-9]|1[0-2])"
COMPACT_DAY = COMPACT_MONTH + r"(0[1-9]|[12]\d|3[01])"


def looks_like_date(word: str) -> bool:
    return len(word) < 50 and bool(_DATE.fullmatch(word) or re.fullmatch(_CLOCK, word))


def is_clock(words: list[str]) -> bool:
    """Whether these are times of day. 10.03.04 is a date, unless the column has values such as 18.00.00."""
    clocks = [word for word in words if re.fullmatch(_CLOCK, word)]
    return len(clocks) > len(words) / 2 and any(":" in word or ".00" in word for word in clocks)


def day_order(words: list[str]) -> bool | None:
    """Whether days come first, if the dates themselves show it."""
    parts = [match for word in words if (match := _NUMERIC.fullmatch(word))]
    if any(int(match[1]) > 12 for match in parts):
        return True
    return False if any(int(match[2]) > 12 for match in parts) else None


def parse_dates(
    column: Column, pattern: str | None = None, usual_day_first: bool | None = None, with_zone: bool = False
) -> tuple[Array, Array]:
    """Seconds since 1970 on the clock as written (NaN where missing), and which cells hold no date.

    `with_zone` takes any UTC offset into account.
    """
    values = column.scalars()
    if pa.types.is_date(values.type) or (pa.types.is_timestamp(values.type) and not values.type.tz):
        return _seconds(values.cast(pa.timestamp("us"), safe=False)), np.zeros(len(column), bool)
    with suppress(pa.ArrowInvalid):
        if not pattern:
            return _seconds(column.texts().cast(pa.timestamp("us"))), np.zeros(len(column), bool)
    words, rows = column.distinct()
    blank = np.array([word in MISSING or word in column.origin.missing or word.lower() in BLANKS for word in words])
    seconds = _convert(words, pattern) if pattern else np.full(len(words), np.nan)
    if np.isnan(seconds[~blank]).all():
        day_first = column.origin.day_first
        if (
            day_first is None
        ):  # where the dates contradict the training data, one mistyped row could flip all the others
            shown = day_order(words)
            day_first = usual_day_first if shown is None else shown if usual_day_first in (None, shown) else None
        seconds = _convert(_standard(column, words, rows, day_first, with_zone), "ISO8601")
        named = [index for index, word in enumerate(words) if np.isnan(seconds[index]) and re.fullmatch(_NAMED, word)]
        seconds[named] = _convert([words[index] for index in named], "mixed")
    return seconds[rows], (np.isnan(seconds) & ~blank)[rows]


def _standard(column: Column, words: list[str], rows: Array, day_first: bool | None, with_zone: bool) -> list[str]:
    """Each spelling as ISO 8601."""
    if is_clock([word for word in words if word]):
        return [f"1970-01-01 {_clock(word)}" if word else "" for word in words]
    result = []
    for index, word in enumerate(words):
        if match := _NUMERIC.fullmatch(word):
            first, second, year = (int(part) for part in match.groups()[:3])
            if day_first is None and first != second and max(first, second) <= 12:
                raise column.error(
                    np.argmax(rows == index),
                    f"'{word}' is ambiguous: the day or the month could come first. Set data.read.day_first.",
                )
            day, month = (first, second) if day_first or (day_first is None and first > 12) else (second, first)
            year += 0 if len(match[3]) == 4 else 2000 if year < 69 else 1900
            word = f"{year:04}-{month:02}-{day:02} {_clock(match[4].strip(', T'))}"
        elif re.fullmatch(r"[1-9]\d{4}(\.\d+)?", word):  # a spreadsheet's count of days
            word = str(np.datetime64("1899-12-30") + np.timedelta64(round(float(word) * 86_400), "s"))
        elif match := re.fullmatch(r"(\d{4})[-/.](\d{1,2})[-/.](\d{1,2})[T ]?(.*?) ?(Z|UTC|[-+]\d\d:?(\d\d)?)?", word):
            word = (
                f"{match[1]}-{match[2]:0>2}-{match[3]:0>2}"
                f" {_clock(match[4])}{(match[5] or '').replace('UTC', 'Z') * with_zone}"
            )
        elif re.fullmatch(COMPACT_MONTH + r"(\d\d)?", word):
            word = f"{word[:4]}-{word[4:6]}-{word[6:] or '01'}"
        result.append(word.strip())
    return result


def _clock(text: str) -> str:
    if not (match := re.fullmatch(r"(\d\d?)[:.](\d\d)(?:[:.](\d\d(?:\.\d+)?))? ?([AaPp][Mm])?", text)):
        return text
    hour = int(match[1]) % 12 + 12 * (match[4].lower() == "pm") if match[4] else int(match[1])
    return f"{hour:02}:{match[2]}:{match[3] or '00'}"


def _convert(words: list[str], pattern: str) -> Array:
    import pandas as pd

    stamps = pd.to_datetime(pd.Series(words, dtype=object), format=pattern, errors="coerce", utc=True)
    return _seconds(pa.array(stamps.dt.tz_localize(None)).cast(pa.timestamp("us"), safe=False))


def _seconds(stamps: Any) -> Array:
    return stamps.cast(pa.int64()).to_numpy(zero_copy_only=False) / 1e6
