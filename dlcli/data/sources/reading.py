"""What a source is told about the file it reads."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from dlcli.config.schema import Read
from dlcli.data.table import Origin

CELLS_PER_CHUNK = 2_000_000


@dataclass(frozen=True)
class Reading:
    stated: Read = field(default_factory=Read)  # binds this file
    usual: Read = field(default_factory=Read)  # how the training file was read: settles what this one leaves open
    expected: frozenset[str] = frozenset()  # column names that reveal the header
    layouts: tuple[tuple[str, ...], ...] = ()  # the columns that a file without a header may have
    budget: int = 4 * 10**9

    def expected_among(self, cells: list[str]) -> int:
        """How many of the expected names these cells hold, in any letter case."""
        return len({name.casefold() for name in self.expected} & {cell.casefold() for cell in cells})

    def origin(self, path: Path, **fields: Any) -> Origin:
        usual: dict[str, Any] = {"label": shown(path), "folder": path.parent, "files": (path,)}
        return self.spelling(**usual | fields)

    def spelling(self, decimal: str | None = None, **fields: Any) -> Origin:
        return Origin(
            decimal=self.stated.decimal or decimal,
            day_first=self.stated.day_first,
            missing=(*self.stated.missing, *self.usual.missing),
            **fields,
        )


def shown(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def chunk_rows(width: int) -> int:
    return max(4096, CELLS_PER_CHUNK // max(width, 1))
