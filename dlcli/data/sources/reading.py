"""What a source is told about the file it reads."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from dlcli.cells.rows import folded
from dlcli.config.schema import Read
from dlcli.data.sources.files import DataFile
from dlcli.data.table import Origin

CELLS_PER_CHUNK = 2_000_000
MIN_CHUNK_ROWS = 4096


@dataclass(frozen=True)
class Reading:
    """What the config states about a file, and what the job expects of it."""

    stated: Read = field(default_factory=Read)  # binds this file
    usual: Read = field(default_factory=Read)  # how the training file was read: settles what this one leaves open
    expected: frozenset[str] = frozenset()  # column names that reveal the header
    layouts: tuple[tuple[str, ...], ...] = ()  # the columns that a file without a header may have
    budget: int = 4 * 10**9
    keeps_empty_rows: bool = False  # otherwise they are left out, though later rows keep their numbers
    takes_digests: bool = False  # of the files, as they are read

    @property
    def is_new_data(self) -> bool:
        """Whether the rows are for a trained model."""
        return bool(self.layouts)

    @property
    def skips_damaged(self) -> bool:
        return (self.stated.damaged or self.usual.damaged) == "skip"

    def expected_among(self, cells: Iterable[str]) -> int:
        """How many of the expected names are among these cells, in any letter case."""
        return len(set(map(folded, self.expected)) & set(map(folded, cells)))

    @property
    def expects_no_header(self) -> bool:
        """Whether the names are those that the columns of a file without a header get."""
        return bool(self.expected) and all(re.fullmatch(r"column_\d+", name) for name in self.expected)

    def origin(self, file: DataFile, **fields: Any) -> Origin:
        """That of rows from one file."""
        digests = (file.disk.digest,) if file.disk.digest else ()
        defaults: dict[str, Any] = {
            "label": file.label,
            "folder": file.path.parent,
            "files": (file.path,),
            "digests": digests,
        }
        return self.spelling(**defaults | fields)

    def spelling(self, decimal: str | None = None, **fields: Any) -> Origin:
        """An origin with these fields, and with what the config states of how cells are spelt."""
        return Origin(
            decimal=self.stated.decimal or decimal,
            day_first=self.stated.day_first,
            missing=(*self.stated.missing, *self.usual.missing),
            **fields,
        )


def shown(path: Path) -> str:
    """For messages: relative to the working folder, if it lies within."""
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def chunk_rows(width: int) -> int:
    return max(MIN_CHUNK_ROWS, CELLS_PER_CHUNK // max(width, 1))
