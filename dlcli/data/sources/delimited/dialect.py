"""How a delimited file is written, and its text in blocks of whole records.

Arrow's parser takes any quote as it comes, so one that never closes would silently swallow the rows after it. The
text is therefore held to the dialect's pattern for a record, which also tells where a block may end.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dlcli.data.sources.text import TextFile
from dlcli.errors import InputError

DELIMITERS = ",;\t|"
NO_DELIMITER = "\x1f"  # a single column, whatever its cells hold
CHECK_CHARACTERS = 1 << 20


class QuoteError(InputError):
    """A quote that does not close at the end of a value."""

    def __init__(self, label: str, line: int) -> None:
        super().__init__(
            f"{label}, line {line}: a quote opens here and does not close at the end of a value."
            " Fix the quote, or set data.read.quote to '' if no value is quoted."
        )


@dataclass(frozen=True)
class Block:
    """Whole records, each with its line end."""

    raw: bytes  # UTF-8
    first_line: int


@dataclass(frozen=True)
class Dialect:
    """What sets a file's cells apart, and how it quotes them."""

    delimiter: str
    quote: str  # '' if nothing is quoted
    is_multiline: bool = False  # a quoted value may hold line ends
    is_padded: bool = False  # spaces may stand around a quoted value
    has_backslashes: bool = False  # a quote within a value is \" and not ""

    def blocks(self, file: TextFile, size: int, first_line: int = 1) -> Iterator[Block]:
        """About `size` characters at a time, in plain CSV: with no padding or backslashes at the quotes."""
        is_plain = not (self.is_multiline or self.is_padded)  # then every line is a record, as `fits` has shown
        for block in self._blocks(file, size, first_line, checks_quotes=not is_plain):
            yield self._without_padding(block) if self.is_padded else block

    def fits(self, file: TextFile) -> bool:
        """Whether every quote of the file is as this dialect has them."""
        try:
            for _ in self._blocks(file, CHECK_CHARACTERS, first_line=1, checks_quotes=True):
                pass
        except QuoteError:
            return False
        return True

    def _blocks(self, file: TextFile, size: int, first_line: int, checks_quotes: bool) -> Iterator[Block]:
        line = first_line
        rest = ""  # a record whose quote is still open
        with file.open() as stream:
            for _ in islice(stream, first_line - 1):
                pass
            while text := stream.read(max(size, len(rest))) + stream.readline():
                if self.has_backslashes:
                    text = text.replace('\\"', '""')
                if not text.endswith("\n"):
                    text += "\n"
                text = rest + text
                rest = self._after_records(text) if checks_quotes else ""
                if raw := text.removesuffix(rest).encode():
                    yield Block(raw, line)
                    line += _count_lines(raw)
                if rest and not self._ends_within_quotes(rest):
                    break
        if rest:
            raise QuoteError(file.label, line)

    def _after_records(self, text: str) -> str:
        """What is left of the text after the well-formed records that it starts with."""
        if self.quote not in text:
            return ""
        delimiter = _escaped(self.delimiter)
        return _replace(text, rf"^(?:(?:{self._field}{delimiter})*{self._field}\n)*", "")

    def _ends_within_quotes(self, record: str) -> bool:
        pattern = rf"^(?:{self._field}{_escaped(self.delimiter)})*{self._padding}{self._open_value}$"
        return pc.match_substring_regex(pa.scalar(record, pa.large_string()), pattern).as_py()

    def _without_padding(self, block: Block) -> Block:
        """Each match is a whole field, so spaces and quotes within a value are left alone."""
        quoted = f" *({self._open_value}{_escaped(self.quote)}) *"
        unquoted = rf"([^{_escaped(self.delimiter)}\n]+)"
        text = _replace(block.raw.decode(), f"{quoted}|{unquoted}", r"\1\2")
        return Block(text.encode(), block.first_line)

    @property
    def _field(self) -> str:
        """The pattern of one field. A quote within an unquoted one, as in 5" nail, is an ordinary character."""
        quote = _escaped(self.quote)
        delimiter = _escaped(self.delimiter)
        quoted = f"{self._padding}{self._open_value}{quote}{self._padding}"
        indent = "" if self.delimiter == " " else " *"
        unquoted = rf"{indent}(?:[^ {quote}{delimiter}\n][^{delimiter}\n]*)?"
        return f"(?:{quoted}|{unquoted})"

    @property
    def _open_value(self) -> str:
        """The pattern of a quoted value, up to its closing quote."""
        quote = _escaped(self.quote)
        excluded = quote if self.is_multiline else rf"{quote}\n"
        return f"{quote}(?:[^{excluded}]|{quote}{quote})*"

    @property
    def _padding(self) -> str:
        return " *" if self.is_padded else ""


def _count_lines(raw: bytes) -> int:
    """Several times faster than `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(raw, np.uint8) == ord("\n")))


def _escaped(character: str) -> str:
    return rf"\x{{{ord(character):x}}}"


def _replace(text: str, pattern: str, replacement: str) -> str:
    """Arrow's regular expressions take linear time, and match a block many times faster than Python's."""
    return pc.replace_substring_regex(pa.scalar(text, pa.large_string()), pattern, replacement).as_py()
