"""Which folder beside a table holds the files that its cells name."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import islice
from pathlib import Path

from dlcli.cells.categories import identity, without_zeros
from dlcli.data.sources.selection import is_visible
from dlcli.registry import COLUMN_TYPES

MAX_FOLDERS = 200  # that are looked into; a table may lie in a home folder
MAX_SUBFOLDERS = 10 * MAX_FOLDERS  # of one folder of files, such as one for each class
FIRST_ENTRIES = 50  # that show what kind of files a folder holds
FIRST_CELLS = 25  # a folder with none of their files needs no closer look
NEARLY_ALL = 0.9
MIN_KIND_SHARE = 0.25  # of the files of a folder's commonest kind; fewer are extras, such as a README.txt


@dataclass(frozen=True)
class Folder:
    """The files of one kind in a folder, or in the folders directly inside it."""

    path: Path
    kind: str
    files: tuple[Path, ...]

    def find(self, cell: str) -> list[Path]:
        """The files that the cell could mean, by path, name or id."""
        name = identity(cell).replace("\\", "/")
        if name.lower().endswith(COLUMN_TYPES[self.kind].file_suffixes) and (self.path / name).is_file():
            return [self.path / name]
        return self._by_name.get(name) or self._by_number.get(without_zeros(name), [])

    def share(self, cells: list[str]) -> float:
        """Of the cells, how many name exactly one file here."""
        return sum(len(self.find(cell)) == 1 for cell in cells) / max(len(cells), 1)

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        names: dict[str, list[Path]] = {}
        for file in self.files:
            for name in (file.name, file.stem, f"{file.parent.name}/{file.stem}"):
                names.setdefault(identity(name), []).append(file)
        return names

    @cached_property
    def _by_number(self) -> dict[str, list[Path]]:
        numbers: dict[str, list[Path]] = {}
        for file in self.files:
            if file.stem.isdecimal():
                numbers.setdefault(without_zeros(file.stem), []).append(file)
        return numbers


def file_suffixes() -> dict[str, tuple[str, ...]]:
    """For each column type whose cells can name files. A `kind` of file is such a type's name."""
    return {name: column_type.file_suffixes for name, column_type in COLUMN_TYPES.items() if column_type.file_suffixes}


def open_folder(path: Path, kind: str) -> Folder:
    holders = [path] if kind in _kinds_in(path) else list(islice(_folders_in(path), MAX_SUBFOLDERS))
    return _listed(path, kind, tuple((holder, holder.stat().st_mtime_ns) for holder in holders))


@lru_cache(maxsize=32)
def _listed(path: Path, kind: str, holders: tuple[tuple[Path, int], ...]) -> Folder:
    """A folder's time changes with its list of files, so that list is read once."""
    suffixes = COLUMN_TYPES[kind].file_suffixes
    names = ((holder, entry.name) for holder, _ in holders for entry in _entries(holder))
    return Folder(path, kind, tuple(holder / name for holder, name in names if name.lower().endswith(suffixes)))


def kinds_under(path: Path) -> list[str]:
    """The kinds of files in a folder, or else in its first sub-folder."""
    return _kinds_in(path) or _kinds_in(next(_folders_in(path), path))


def folders_beside(base: Path) -> list[Folder]:
    """Those that hold files of data: the table's own, and two levels below it."""
    children = list(islice(_folders_in(base), MAX_FOLDERS))
    grandchildren = islice((inner for child in children for inner in _folders_in(child)), MAX_FOLDERS)
    own = [open_folder(base, kind) for kind in _kinds_in(base)]
    return own + [open_folder(path, kind) for path in (*children, *grandchildren) for kind in kinds_under(path)]


def best_folders(folders: list[Folder], cells: list[str], hints: list[str], base: Path) -> list[Folder]:
    """Of those that hold the cells' files, the ones whose names are most like the first hint, then the next."""
    holding = [one for one in folders if one.share(cells[:FIRST_CELLS]) and one.share(cells) >= NEARLY_ALL]
    innermost = [one for one in holding if not any(_is_inside(other, one) for other in holding)]
    likeness = [[len(words_in(hint) & words_of_path(folder.path, base)) for hint in hints] for folder in innermost]
    return [folder for folder, score in zip(innermost, likeness, strict=True) if score == max(likeness)]


def _is_inside(inner: Folder, outer: Folder) -> bool:
    return inner.path.parent == outer.path and outer.files[0].parent != outer.path


def words_in(*names: str) -> set[str]:
    """Their stems, so that `mask` is in `train_masks`, and `train` in `training`."""
    return {word.removesuffix("s").removesuffix("ing") for word in re.findall("[a-z]+", " ".join(names).lower())}


def words_of_path(path: Path, base: Path) -> set[str]:
    """The words that tell a folder from the others beside the table in `base`."""
    return words_in(*path.relative_to(base).parts) if path.is_relative_to(base) else words_in(path.name)


def _entries(path: Path) -> Iterator[os.DirEntry[str]]:
    with suppress(OSError), os.scandir(path) as entries:  # a folder that may not be read holds nothing of ours
        yield from (entry for entry in entries if is_visible(entry.name))


def _folders_in(path: Path) -> Iterator[Path]:
    return iter(sorted(Path(entry.path) for entry in _entries(path) if entry.is_dir()))


def _kinds_in(path: Path) -> list[str]:
    names = [entry.name.lower() for entry in islice(_entries(path), FIRST_ENTRIES)]
    counts = {kind: sum(name.endswith(suffixes) for name in names) for kind, suffixes in file_suffixes().items()}
    return [kind for kind, count in counts.items() if count and count >= MIN_KIND_SHARE * max(counts.values())]
