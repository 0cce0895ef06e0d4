"""Dates and times of day as people spell them.

A cell is a day, a time of day, or a day and then a time. `_DAYS` lists the spellings of a day, and `_CLOCK` is that
of a time. Both are counted in whole microseconds, so that a column can read each once and add them up exactly.
"""

import datetime
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .words import as_text, is_blank, quoted, usual_width

DAY = 86_400  # seconds
MICROSECONDS = 1_000_000  # a second
EPOCH = datetime.datetime(1970, 1, 1)
SPREADSHEET_EPOCH = -25_569  # 30 December 1899, in days since 1970
USUAL_FIRST_YEAR = 1969  # POSIX's reading of a year of two digits
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")

_MICROSECOND = datetime.timedelta(microseconds=1)
_SHORT_MONTH = rf"(?P<month>(?i:{'|'.join(MONTHS)}))"
_MONTH_NAME = rf"{_SHORT_MONTH}[A-Za-z]*\.?"
_YEAR = r"(?P<year>(?:18|19|20)\d\d)"
_WEEKDAY = r"(?:[A-Za-z]{3,9},? )?"
_DAY = r"(?P<day>\d{1,2})(?:[a-z]{2}|\.)?"
_TIME = r"(?:(?:,? |T)(?P<time>\d.*))?"
# The day and the month, in an order that the cell may not show.
NUMERIC = re.compile(rf"(?P<first>\d\d?)[-/.] ?(?P<second>\d\d?)[-/.] ?(?P<year>\d{{4}}|\d\d){_TIME}")
_PLAIN_DAYS = (
    re.compile(rf"(?P<year>\d{{4}})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?){_TIME}"),
    re.compile(r"(?P<year>\d{4})-(?P<month>0[1-9]|1[0-2])"),  # 2012-13 is a season
    NUMERIC,
    re.compile(rf"{_WEEKDAY}{_DAY}[- ]{_MONTH_NAME},?[- ](?P<year>\d{{4}}|\d\d){_TIME}"),
    re.compile(rf"{_WEEKDAY}{_MONTH_NAME}[- ](?:{_DAY},? )?(?P<year>\d{{4}}){_TIME}"),
    # A month, a quarter or a week stands for its first day.
    re.compile(rf"{_SHORT_MONTH}-(?P<year>\d\d)"),
    re.compile(rf"{_YEAR}[- ]{_SHORT_MONTH}"),
    re.compile(rf"{_YEAR}[- ]?M(?P<month>0?[1-9]|1[0-2])"),
    re.compile(rf"(?P<month>0?[1-9]|1[0-2])/{_YEAR}"),
    re.compile(rf"{_YEAR}[- ]?[Qq](?P<quarter>[1-4])"),
    re.compile(rf"Q(?P<quarter>[1-4])[-/ ]?{_YEAR}"),
    re.compile(rf"{_YEAR}[- ]?W(?P<week>0?[1-9]|[1-4]\d|5[0-3])"),
)
# These could as well be numbers or codes, so they are only read in a column that is known to hold dates.
_COUNTS = (
    re.compile(r"(?P<spreadsheet_days>[1-9]\d{4}(?:\.\d+)?)"),
    re.compile(r"(?P<unix_seconds>[1-9]\d{8,9})(?P<milliseconds>\d{3})?"),  # pandas writes dates into JSON this way
)
_CODES = (
    re.compile(rf"(?P<year>\d{{4}})(?:[/.]?(?P<month>\d\d)(?P<day>\d\d)?)?{_TIME}"),
    re.compile(rf"(?P<year>\d{{4}})-W(?P<week>0[1-9]|[1-4]\d|5[0-3])(?:-(?P<weekday>[1-7]){_TIME})?"),
)
_DAYS = (*_COUNTS, *_PLAIN_DAYS, *_CODES)
_CLOCK = re.compile(
    r"(?P<hour>\d\d?)(?:[:.]?(?P<minute>[0-5]\d)(?:[:.]?(?P<second>[0-5]\d)(?:[.,](?P<fraction>\d+))?)?)?"
    r" ?(?:(?P<half>[AaPp])\.?[Mm]\.?)? ?(?:Z|[A-Z]{3,4})?(?P<offset>[-+]\d\d(?::?\d\d){0,2})?"
)
TIME_OF_DAY = re.compile(r"([01]?\d|2[0-3])(:[0-5]\d(:[0-5]\d(\.\d+)?)?|\.[0-5]\d\.[0-5]\d)( ?[AaPp][Mm])?")


def date_parts(word: str) -> dict[str, str] | None:
    """The year, month, day and time that the word spells, if it is plainly a date."""
    return _match(word, _PLAIN_DAYS)


def _match(word: str, spellings: Sequence[re.Pattern[str]]) -> dict[str, str] | None:
    for spelling in spellings:
        if match := spelling.fullmatch(word):
            return match.groupdict("")
    return None


def clock_microseconds(clock: str, with_zone: bool = False) -> int:
    """Since midnight, of a time such as 18:00, 6 pm or 18.00.00+02:00. `with_zone` gives it in UTC."""
    match = _CLOCK.fullmatch(clock)
    if not match:
        raise ValueError(clock)
    hour, minute, second, fraction, half, offset = match.groups("")
    hours = int(hour)
    if half:
        hours = hours % 12 + (12 if half in "Pp" else 0)
    if hours > 23:
        raise ValueError(clock)
    microseconds = (hours * 3600 + int(minute or 0) * 60 + int(second or 0)) * MICROSECONDS
    if fraction:
        microseconds += int(fraction[:6].ljust(6, "0"))
    if offset and with_zone:
        ahead = clock_microseconds(offset[1:])
        return microseconds - ahead if offset[0] == "+" else microseconds + ahead
    return microseconds


def shown_day_first(word: str) -> bool | None:
    """Whether the day comes first, if this date shows it."""
    match = NUMERIC.fullmatch(word)
    return _shown_order(int(match["first"]), int(match["second"])) if match else None


def _shown_order(first: int, second: int) -> bool | None:
    if (first > 12) == (second > 12):
        return None
    return first > 12


class DayOrderError(ValueError):
    """A date whose day and month nothing settles, or that has them the other way round."""


@dataclass(frozen=True)
class DateReader:
    """Reads a date, and gives its trend and its place in each cycle."""

    format: str | None = None
    day_first: bool | None = None
    first_year: int = USUAL_FIRST_YEAR  # of the hundred that two digits can mean
    is_clock: bool = False  # whether 10.03.04 is a time of day
    missing: Sequence[str] = ()
    start: float = 0.0
    span: float = 0.0
    periods: Sequence[float] = ()

    def __call__(self, cell: Any) -> NDArray[np.float32]:
        return self.vectors(np.array([self.seconds(cell)]))[0]

    def vectors(self, seconds: NDArray[np.float64]) -> NDArray[np.float32]:
        """Shape (rows, 1 + 2 × periods): the trend, then the sine and the cosine of each cycle."""
        trend = (seconds[:, None] - self.start) / (self.span or 1)
        angles = 2 * np.pi * (seconds[:, None] / np.array(self.periods) % 1)
        return np.concatenate([trend, np.sin(angles), np.cos(angles)], axis=1).astype(np.float32)

    def seconds(self, cell: Any, with_zone: bool = False) -> float:
        """Since 1970, on the clock as written unless `with_zone`; NaN if the cell is missing."""
        microseconds = self.microseconds(cell, with_zone)
        return math.nan if microseconds is None else microseconds / MICROSECONDS

    def microseconds(self, cell: Any, with_zone: bool = False) -> int | None:
        """The same, exactly; None if the cell is missing."""
        word = usual_width(as_text(cell))
        if is_blank(word, self.missing):
            return None
        if isinstance(cell, datetime.timedelta):
            return cell // _MICROSECOND
        stated = self._in_stated_format(word, with_zone)
        if stated is not None:
            return stated
        try:
            return self._parse(word, with_zone)
        except DayOrderError:
            raise
        except (ValueError, OverflowError):
            raise ValueError(
                f"expected a date, found {quoted(cell)}. Correct it, set the column's format, or add it to"
                " data.read.missing."
            ) from None

    def _in_stated_format(self, word: str, with_zone: bool) -> int | None:
        """None for any other spelling, such as that of a typed date or of another file."""
        if not self.format:
            return None
        try:
            moment = datetime.datetime.strptime(word, self.format)
            if "%y" in self.format:
                moment = moment.replace(year=self._year(f"{moment:%y}"))
        except ValueError:
            return None
        offset = moment.utcoffset()
        if offset is None:
            return (moment - EPOCH) // _MICROSECOND
        elapsed = moment.replace(tzinfo=None) - EPOCH
        return (elapsed - offset if with_zone else elapsed) // _MICROSECOND

    def _parse(self, word: str, with_zone: bool) -> int:
        if TIME_OF_DAY.fullmatch(word) and (self.is_clock or ":" in word):
            return clock_microseconds(word)
        parts = _match(word, _DAYS)
        if parts is None:
            raise ValueError(word)
        if "spreadsheet_days" in parts:
            return (SPREADSHEET_EPOCH * DAY + round(float(word) * DAY)) * MICROSECONDS
        if "unix_seconds" in parts:
            return int(parts["unix_seconds"]) * MICROSECONDS + int(parts["milliseconds"] or 0) * 1000
        midnight = (self._day(word, parts) - EPOCH).days * DAY * MICROSECONDS
        clock = parts.get("time")
        return midnight + clock_microseconds(clock, with_zone) if clock else midnight

    def _day(self, word: str, parts: dict[str, str]) -> datetime.datetime:
        year = self._year(parts["year"])
        if "quarter" in parts:
            return datetime.datetime(year, 3 * int(parts["quarter"]) - 2, 1)
        if "week" in parts:  # by ISO 8601, except that any year may have a 53rd
            in_first_week = datetime.datetime.fromisocalendar(year, 1, int(parts.get("weekday") or 1))
            return in_first_week + datetime.timedelta(weeks=int(parts["week"]) - 1)
        if "first" in parts:
            day, month = self._day_and_month(word, int(parts["first"]), int(parts["second"]))
            return datetime.datetime(year, month, day)
        name = parts["month"].lower() or "1"
        month = int(name) if name.isdecimal() else MONTHS.index(name) + 1
        return datetime.datetime(year, month, int(parts.get("day") or 1))

    def _year(self, digits: str) -> int:
        if len(digits) > 2:
            return int(digits)
        return self.first_year + (int(digits) - self.first_year) % 100

    def _day_and_month(self, word: str, first: int, second: int) -> tuple[int, int]:
        shown = _shown_order(first, second)
        fix = "Set data.read.day_first (for new data: --read day_first=...)."
        if shown is not None and self.day_first not in (None, shown):
            usual = "day" if self.day_first else "month"
            raise DayOrderError(f"'{word}' is the other way round from dates that have the {usual} first. {fix}")
        day_first = self.day_first if shown is None else shown
        if day_first is None and first != second and first <= 12:
            raise DayOrderError(f"'{word}' is ambiguous: the day or the month could come first. {fix}")
        return (first, second) if day_first else (second, first)
