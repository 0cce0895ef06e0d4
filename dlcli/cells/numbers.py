"""Numbers as people spell them: decimal commas, thousands separators, currencies, percentages and durations."""

import datetime
import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np

from .words import MAX_VALUE_LENGTH, as_text, is_blank, quoted, usual_width

FLOAT32_MAX = float(np.finfo(np.float32).max)
OTHER_MARK = {".": ",", ",": "."}
_GROUPS = r"([1-9][0-9]{{0,2}}({group}[0-9]{{2,3}})*{group}[0-9]{{3}}|[0-9]+)"
_NUMBER = r"[-+]?(" + _GROUPS + r"({point}[0-9]*)?|{point}[0-9]+)([eE][-+]?[0-9]+)?"
_SPELLINGS = {
    ".": re.compile(_NUMBER.format(group="[, ']", point=r"\.")),
    ",": re.compile(_NUMBER.format(group="[. ']", point=",")),
}
_TO_PYTHON = {".": str.maketrans("", "", ", '"), ",": str.maketrans(",", ".", ". '")}
_SIGNS = str.maketrans("−–’", "--'")
_SYMBOL = re.compile(r" ?([^\w .,'()+-]) ?")
_NEGATIVE = re.compile(r"\((.*)\)|([0-9][0-9., ']*)-")  # as accountants write it
_ACCOUNTING_ZERO = re.compile(r"[$£¥₹€] *[-–]|[-–] *€")
_WHOLE_DOLLARS = re.compile(r"[-(]?[$£¥₹] *-?\d+,\d{3}\)?")  # where these signs lead, a comma parts thousands
_PRINTED = re.compile(r"(?:np\.(?:float|u?int)\d+|Decimal|tensor|array)\('?([-+.\w]+)'?(?:, \w+=[^,]+)*\)")
_NOT_FINITE = re.compile(r"[-+]?(inf(inity)?|∞|nan)", re.IGNORECASE)
_BOOLEANS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
_SECONDS = r"(\d+(?:\.\d+)?)"
_DURATIONS = (  # each gives days, hours, minutes and seconds
    re.compile(rf"(?:(-?\d+) days?,? \+?)?(\d+):([0-5]\d)(?::{_SECONDS})?"),
    re.compile(r"(-?\d+) days?()()()"),
    re.compile(rf"P(?=T?-?\d)(?:(-?\d+)D)?(?:T(?:(\d+)H)?(?:(\d+)M)?(?:{_SECONDS}S)?)?"),
)


class AmbiguousNumber(ValueError):
    """Text such as 1,125, whose mark nothing settles."""


def readings(word: str) -> dict[str, float]:
    """The word's value under each decimal mark that explains it."""
    word = " ".join(usual_width(word).split()).translate(_SIGNS)
    divisor = 100 if word.endswith("%") else 1
    word = _SYMBOL.sub(_unless_currency, word.removesuffix("%").rstrip())
    if negative := _NEGATIVE.fullmatch(word):
        word = f"-{negative[1] or negative[2]}"
    return {
        mark: float(word.translate(_TO_PYTHON[mark])) / divisor
        for mark, spelling in _SPELLINGS.items()
        if spelling.fullmatch(word)
    }


def _unless_currency(match: re.Match[str]) -> str:
    return "" if unicodedata.category(match[1]) == "Sc" else match[0]


def decimal_marks(words: Iterable[str]) -> set[str]:
    """The marks that some of these words need as their decimal mark."""
    marked = (word for word in set(words) if len(word) < MAX_VALUE_LENGTH and ("." in word or "," in word))
    return {mark for values in map(readings, marked) if len(values) == 1 for mark in values}


def duration(word: str) -> float | None:
    """The seconds in 26:30:00, in pandas's 1 days 02:30:00, or in ISO 8601's P1DT2H30M."""
    for spelling in _DURATIONS:
        if match := spelling.fullmatch(word):
            days, hours, minutes, seconds = (float(part or 0) for part in match.groups())
            return ((days * 24 + hours) * 60 + minutes) * 60 + seconds
    return None


@dataclass(frozen=True)
class NumberReader:
    """Reads a number, in float64. What is missing or infinite is NaN."""

    decimal: str = "."  # the marks that are decimal ones, in text such as 1,125 that has two readings
    thousands: str = ""  # and those that part thousands there
    missing: Sequence[str] = ()
    strays: Sequence[str] = ()  # the words that training counted as missing
    has_booleans: bool = False
    is_duration: bool = False  # the numbers are seconds

    def __call__(self, cell: Any) -> float:
        number = self.parse(cell)
        if number is None:
            if as_text(cell) in self.strays:
                return math.nan
            raise ValueError(
                f"expected a number, found {quoted(cell)}. If it means missing, add it to data.read.missing."
            )
        if math.isinf(number) or number in self.sentinels:
            return math.nan
        if abs(number) > FLOAT32_MAX:
            raise ValueError(f"{quoted(cell)} is too large for float32. Correct it, or add it to data.read.missing.")
        return number

    @cached_property
    def sentinels(self) -> list[float]:
        """The numbers that stand for a missing value, such as -200."""
        return [float(word) for word in self.missing if re.fullmatch(r"-?\d+(\.\d+)?([eE][-+]?\d+)?", word)]

    def parse(self, cell: Any) -> float | None:
        """The cell's own value, or None if it holds no number."""
        if isinstance(cell, np.timedelta64):
            cell = cell.astype("timedelta64[us]").item()
        if isinstance(cell, float | Decimal | np.number | np.bool_ | bool):
            return float(cell)
        word = as_text(cell)
        if is_blank(word, self.missing):
            return math.nan
        if values := readings(word):
            return self._choose(word, values)
        if _ACCOUNTING_ZERO.fullmatch(word) and word not in self.strays:
            return 0.0
        if printed := _PRINTED.fullmatch(word):
            return NumberReader().parse(printed[1])
        if _NOT_FINITE.fullmatch(word):
            return float(word.replace("∞", "inf"))
        if self.is_duration and not isinstance(cell, datetime.date):
            return duration(word)
        return _BOOLEANS.get(word.lower()) if self.has_booleans else None

    def _choose(self, word: str, values: dict[str, float]) -> float:
        if len(set(values.values())) == 1:
            return next(iter(values.values()))
        mark = "." if "." in usual_width(word) else ","
        is_decimal = mark in self.decimal
        if is_decimal == (mark in self.thousands):
            if _WHOLE_DOLLARS.fullmatch(word):
                return values["."]
            raise AmbiguousNumber(
                f"{quoted(word)} is ambiguous: its mark could be a decimal or a thousands separator. Give a plain"
                " number, or set data.read.decimal to '.' or ',' (for new data: --read decimal=...)."
            )
        return values[mark if is_decimal else OTHER_MARK[mark]]
