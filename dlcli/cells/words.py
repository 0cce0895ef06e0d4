"""A cell as text, and the spellings of a missing value."""

import datetime
import re
import unicodedata
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np

PADDING = " \t\r\n\u00a0\u200b\u202f\u3000\ufeff"
MISSING = (
    "", "NA", "N/A", "n/a", "#N/A", "#NA", "<NA>", "NaN", "nan", "NAN", "NaT", "NULL", "null", "Null", "\\N", "?",
)  # fmt: skip
# Words that are missing in a column of numbers or dates, though they could be a category.
BLANKS = ("-", "--", "–", "—", ".", "na", "n.a.", "n/a", "nan", "none", "null", "nil", "missing", "#div/0!", "#value!")
MAX_VALUE_LENGTH = 40  # longer text is no number or date
LARGEST_EXACT_FLOAT = 2**53
_OTHER_WIDTHS = re.compile("[\u3000\uff01-\uffee]+")


def as_text(cell: Any) -> str:
    """The cell as a table would spell it: '' for no value, and 7 for 7.0."""
    if isinstance(cell, str):
        return cell.strip(PADDING)
    if cell is None:
        return ""
    if isinstance(cell, bool | np.bool_):
        return "true" if cell else "false"
    if isinstance(cell, float | np.floating) and float(cell).is_integer() and abs(float(cell)) < LARGEST_EXACT_FLOAT:
        return str(int(cell))
    if isinstance(cell, Decimal):
        return format(cell, "f")
    if isinstance(cell, bytes):
        return cell.decode(errors="replace").strip(PADDING)
    if isinstance(cell, datetime.timedelta):
        return f"{cell.days} days {datetime.timedelta(seconds=cell.seconds, microseconds=cell.microseconds)}"
    return str(cell)


def is_blank(word: str, missing: Sequence[str]) -> bool:
    """Whether the word stands for no value, in a column that cannot hold words."""
    return word in MISSING or word in missing or word.lower() in BLANKS


def usual_width(word: str) -> str:
    """Full-width letters and half-width kana in their usual form, with accents composed. m² stays as it is."""
    if word.isascii():
        return word
    narrowed = _OTHER_WIDTHS.sub(lambda match: unicodedata.normalize("NFKC", match[0]), word)
    return unicodedata.normalize("NFC", narrowed)


def quoted(cell: Any) -> str:
    """For messages."""
    return repr(cell)[:60]
