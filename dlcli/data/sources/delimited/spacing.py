"""Splits the lines of a table whose columns are set apart by spaces or runs of tabs."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar

from dlcli.data.sources.grid import Record
from dlcli.data.sources.text import TextFile
from dlcli.errors import InputError

_TOKEN = re.compile(r""""((?:\\"|""|[^"])*)"(?![^ \t])|([^ \t]+)""")


@dataclass(frozen=True)
class Spacing:
    """How to split a file's lines."""

    delimiter: ClassVar[str] = ","  # its numbers are read as in plain CSV

    width: int = 0
    first_line: int = 1  # those above it are titles
    only_tabs: bool = False  # so that values may hold spaces
    cuts: tuple[int, ...] = ()  # where columns start, if they are aligned
    header: Record | None = None  # one that stands in a comment, or on two lines
    ignored_line: int = 0

    def split(self, text: str) -> list[str]:
        if self.only_tabs:
            return [_unquoted(cell.strip()) for cell in text.split("\t") if cell.strip()]
        cells = _quoted_tokens(text) if '"' in text else text.split()
        if len(cells) < self.width:  # single spaces may stand around missing values
            with_missing = next(csv.reader([text], delimiter=" "), [])
            if len(with_missing) >= self.width and with_missing[self.width :] in ([], [""]):
                return with_missing[: self.width]
        return cells

    def records(self, file: TextFile) -> Iterator[Record]:
        with file.open() as lines:
            for line, text in enumerate(lines, 1):
                yield line, self._cells(line, text.rstrip("\n"), file.label)

    def _cells(self, line: int, text: str, label: str) -> list[str]:
        if self.header and line == self.header[0]:
            return self.header[1]
        if line < self.first_line:
            return [] if text.startswith("#") else [text]
        if line == self.ignored_line or is_comment(text):
            return []
        if not self.cuts:
            return self.split(text)
        if all(cut >= len(text) or " " in text[cut - 1 : cut + 1] for cut in self.cuts[1:]):
            return self.cut(text)
        raise InputError(f"{label}, line {line}: its values are not aligned with the columns above.")

    def cut(self, text: str) -> list[str]:
        return [text[start:stop].strip() for start, stop in pairwise((*self.cuts, len(text)))]


def is_comment(text: str) -> bool:
    """A blank line counts as one."""
    return text.startswith("# ") or not text.strip("# \t")


def _quoted_tokens(text: str) -> list[str]:
    return [bare or _unescaped(quoted) for quoted, bare in _TOKEN.findall(text)]


def _unescaped(text: str) -> str:
    return re.sub(r'\\"|""', '"', text)


def _unquoted(cell: str) -> str:
    return _unescaped(cell[1:-1]) if len(cell) > 1 and cell[0] == cell[-1] == '"' else cell
