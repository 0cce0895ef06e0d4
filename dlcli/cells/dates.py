"""Dates and times of day as people spell them."""

import datetime
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .words import as_text, is_blank, quoted, usual_width

DAY = 86_400  # seconds
EPOCH = datetime.datetime(1970, 1, 1)
SPREADSHEET_EPOCH = datetime.datetime(1899, 12, 30)
USUAL_FIRST_YEAR = 1969  # POSIX's reading of a year of two digits
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")

_SHORT_MONTH = rf"(?P<month>(?i:{'|'.join(MONTHS)}))"
_MONTH_NAME = rf"{_SHORT_MONTH}[A-Za-z]*\.?"
_YEAR = r"(?P<year>(?:18|19|20)\d\d)"
_WEEKDAY = r"(?:[A-Za-z]{3,9},? )?"
_DAY = r"(?P<day>\d{1,2})(?:[a-z]{2}|\.)?"
_TIME = r"(?:(?:,? |T)(?P<time>\d.*))?"
# The day and the month, in an order that the cell may not show.
NUMERIC = re.compile(rf"(?P<first>\d\d?)[-/.] ?(?P<second>\d\d?)[-/.] ?(?P<year>\d{{4}}|\d\d){_TIME}")
_SPELLINGS = (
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
# These could as well be numbers, so they are only read in a column that is known to hold dates.
_BARE = re.compile(rf"(?P<year>\d{{4}})(?:[/.]?(?P<month>\d\d)(?P<day>\d\d)?)?{_TIME}")
_SPREADSHEET_DAYS = re.compile(r"[1-9]\d{4}(\.\d+)?")
_UNIX_TIME = re.compile(r"[1-9]\d{8,9}(?P<milliseconds>\d{3})?")
_CLOCK = re.compile(
    r"(?P<hour>\d\d?)(?:[:.]?(?P<minute>\d\d)(?:[:.]?(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?)?"
    r" ?(?:(?P<half>[AaPp])\.?[Mm]\.?)? ?(?:Z|[A-Z]{3,4})?(?P<offset>[-+]\d\d(?::?\d\d)?)?"
)
TIME_OF_DAY = re.compile(r"([01]?\d|2[0-3])(:[0-5]\d(:[0-5]\d(\.\d+)?)?|\.[0-5]\d\.[0-5]\d)( ?[AaPp][Mm])?")


def date_parts(word: str) -> dict[str, str] | None:
    """The year, month, day and time that the word spells, if it is plainly a date."""
    for spelling in _SPELLINGS:
        if match := spelling.fullmatch(word):
            return match.groupdict("")
    return None


def shown_day_first(word: str) -> bool | None:
    """Whether the day comes first, if this date shows it."""
    if not (match := NUMERIC.fullmatch(word)):
        return None
    is_day = [int(match[place]) > 12 for place in ("first", "second")]
    return is_day[0] if is_day[0] != is_day[1] else None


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
        trend = (seconds[:, None] - self.start) / (self.span or 1)
        angles = 2 * np.pi * (seconds[:, None] / np.array(self.periods) % 1)
        return np.hstack([trend, np.sin(angles), np.cos(angles)]).astype(np.float32)

    def seconds(self, cell: Any, with_zone: bool = False) -> float:
        """Since 1970, on the clock as written unless `with_zone`; NaN if the cell is missing."""
        word = usual_width(as_text(cell))
        if is_blank(word, self.missing):
            return math.nan
        try:
            moment = self._moment(word) if not isinstance(cell, datetime.timedelta) else EPOCH + cell
        except DayOrderError:
            raise
        except (ValueError, OverflowError):
            raise ValueError(
                f"expected a date, found {quoted(cell)}. Correct it, set the column's format, or add it to"
                " data.read.missing."
            ) from None
        offset = moment.utcoffset() if with_zone else None
        return (moment.replace(tzinfo=None) - EPOCH - (offset or datetime.timedelta())).total_seconds()

    def _moment(self, word: str) -> datetime.datetime:
        if self.format:
            with suppress(ValueError):  # typed dates, and those of another file, have a spelling of their own
                moment = datetime.datetime.strptime(word, self.format)
                return moment.replace(year=self._year(f"{moment:%y}")) if "%y" in self.format else moment
        if word[4:5] == "-" and word[10:11] in ("", " ", "T"):
            with suppress(ValueError):
                return datetime.datetime.fromisoformat(word)
        if TIME_OF_DAY.fullmatch(word) and (self.is_clock or ":" in word):
            return _at(EPOCH, word)
        if _SPREADSHEET_DAYS.fullmatch(word):
            return SPREADSHEET_EPOCH + datetime.timedelta(seconds=round(float(word) * DAY))
        if match := _UNIX_TIME.fullmatch(word):  # pandas writes dates into JSON this way
            return EPOCH + datetime.timedelta(milliseconds=int(word) * (1 if match["milliseconds"] else 1000))
        if parts := date_parts(word):
            return self._from_parts(word, parts)
        if match := _BARE.fullmatch(word):
            return self._from_parts(word, match.groupdict(""))
        raise ValueError(word)

    def _from_parts(self, word: str, parts: dict[str, str]) -> datetime.datetime:
        if "quarter" in parts:
            return datetime.datetime(int(parts["year"]), 3 * int(parts["quarter"]) - 2, 1)
        if "week" in parts:  # by ISO 8601, except that any year may have a 53rd
            first_week = datetime.datetime.fromisocalendar(int(parts["year"]), 1, 1)
            return first_week + datetime.timedelta(weeks=int(parts["week"]) - 1)
        if "first" in parts:
            day, month = self._day_and_month(word, int(parts["first"]), int(parts["second"]))
        else:
            day = int(parts.get("day") or 1)
            name = parts["month"].lower() or "1"
            month = MONTHS.index(name) + 1 if name in MONTHS else int(name)
        return _at(datetime.datetime(self._year(parts["year"]), month, day), parts.get("time", ""))

    def _year(self, digits: str) -> int:
        if len(digits) > 2:
            return int(digits)
        return self.first_year + (int(digits) - self.first_year) % 100

    def _day_and_month(self, word: str, first: int, second: int) -> tuple[int, int]:
        shown = shown_day_first(word)
        fix = "Set data.read.day_first (for new data: --read day_first=...)."
        if shown is not None and self.day_first not in (None, shown):
            usual = "day" if self.day_first else "month"
            raise DayOrderError(f"'{word}' is the other way round from dates that have the {usual} first. {fix}")
        day_first = self.day_first if shown is None else shown
        if day_first is None and first != second and first <= 12:
            raise DayOrderError(f"'{word}' is ambiguous: the day or the month could come first. {fix}")
        return (first, second) if day_first else (second, first)


def _at(day: datetime.datetime, clock: str) -> datetime.datetime:
    """The day at that time, such as 18:00, 6 pm or 18.00.00+02:00."""
    if not clock:
        return day
    if not (match := _CLOCK.fullmatch(clock)):
        raise ValueError(clock)
    parts = match.groupdict("0")
    hour = int(parts["hour"])
    if match["half"]:
        hour = hour % 12 + (12 if match["half"] in "Pp" else 0)
    zone = datetime.time.fromisoformat(f"00:00{match['offset']}").tzinfo if match["offset"] else None
    microseconds = int(parts["fraction"][:6].ljust(6, "0"))
    time = datetime.time(hour, int(parts["minute"]), int(parts["second"]), microseconds, zone)
    return datetime.datetime.combine(day, time)
