"""A file's dialect belongs to the file: where some rows leave it open, the rest of the column settles it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from dlcli.cells.rows import other_spellings
from dlcli.data.table import Chunk, Clues
from dlcli.events import silenced


@dataclass(frozen=True)
class FileClues:
    """Reads a file again to answer a question about one column. Few files ever need it."""

    read_again: Callable[[], Iterable[Chunk]]
    _answers: dict[tuple[str, Clues], set[Any]] = field(default_factory=dict)

    def __call__(self, name: str, find_clues: Clues) -> set[Any]:
        if (name, find_clues) not in self._answers:
            with silenced():
                self._answers[name, find_clues] = self._search(name, find_clues)
        return set(self._answers[name, find_clues])

    def _search(self, name: str, find_clues: Clues) -> set[Any]:
        for chunk in self.read_again():
            own_name = next(iter(other_spellings(chunk.columns, [name])), name)
            if own_name not in chunk.columns or chunk[own_name].is_nested:
                continue
            cells, _ = chunk[own_name].distinct_cells()
            clues = find_clues([cell for cell in cells if isinstance(cell, str)])
            if clues:
                return clues
        return set()
