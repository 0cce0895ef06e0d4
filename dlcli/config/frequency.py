"""The spellings of `data.window.frequency`."""

import re
from typing import NamedTuple

ROWS = "rows"
MINUTE = 60
HOUR = 3600
DAY = 86_400
WEEK = 7 * DAY
# Each unit, longest first, with its length and its other names, which include pandas's.
_IN_MONTHS: dict[str, tuple[float, str]] = {
    "year": (12, "yearly|annual|b?[ya][se]?"),
    "quarter": (3, "quarterly|b?q[se]?"),
    "month": (1, "monthly|b?m[se]?"),
    "half month": (0.5, "semi ?monthly|sm[se]?"),
}
_IN_SECONDS: dict[str, tuple[float, str]] = {
    "week": (WEEK, "weekly|w"),
    "day": (DAY, "daily|d|business days?|b"),
    "hour": (HOUR, "hourly|h"),
    "minute": (MINUTE, "min|t"),
    "second": (1, "sec|s"),
}
_SPELLING = re.compile(r"(\d+\.?\d*(?:e-?\d+)?)? ?([a-z ]*)(?:-[a-z]{3})?")


class Frequency(NamedTuple):
    """The length of one step: in months, in seconds, or in the units of a column of numbers."""

    size: float
    unit: str  # months, seconds or numbers

    def __str__(self) -> str:
        units = {"months": _IN_MONTHS, "seconds": _IN_SECONDS}.get(self.unit, {})
        for name, (size, _) in units.items():
            if self.size % size == 0 or name == "second":
                return name if self.size == size else f"{self.size / size:.12g} {name}s"
        return f"{self.size:.12g}"


def parse_frequency(text: str) -> Frequency:
    """Of any spelling but `rows`."""
    match = _SPELLING.fullmatch(text.lower().replace("_", " "))
    if match and any(match.groups()) and float(match[1] or 1) > 0:
        count = float(match[1] or 1)
        if not match[2]:
            return Frequency(count, "numbers")
        for unit, names in (("months", _IN_MONTHS), ("seconds", _IN_SECONDS)):
            for name, (size, others) in names.items():
                is_whole = unit == "seconds" or count * size == 0.5 or (count * size).is_integer()
                if is_whole and re.fullmatch(f"{name}s?|{others}", match[2]):
                    return Frequency(count * size, unit)
    raise ValueError(f"expected a step such as month, day, 15 minutes or a number, or else {ROWS}; found {text!r}")
