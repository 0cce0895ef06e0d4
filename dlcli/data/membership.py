"""Tells whether a path is part of a source of data, or would become so if it were written."""

import fnmatch
import glob
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from dlcli.data import sources
from dlcli.data.sources.arrays import IDX
from dlcli.data.sources.folders import files_under, is_example
from dlcli.data.sources.formats import IMAGE_SUFFIXES, PACKED_SUFFIXES
from dlcli.data.sources.reading import Reading
from dlcli.data.sources.selection import is_table, is_visible
from dlcli.errors import InputError
from dlcli.events import silenced

ROW_SUFFIXES = (*IMAGE_SUFFIXES, ".txt")  # in a folder of classes, each such file is a row


def is_same(first: Path, second: Path) -> bool:
    """Whether both exist and are one file or folder, under whatever names."""
    try:
        return first.samefile(second)
    except (OSError, ValueError):
        return False


@dataclass(frozen=True)
class Source:
    """A file, a folder or a glob. URLs and builtin sets have no files of the user's."""

    location: str
    reading: Reading
    may_name_files: bool = True  # in the cells of its tables

    def holds(self, path: Path) -> bool:
        if self.location.startswith("builtin:") or "://" in self.location:
            return False
        if _is_read(path, Path(self.location).expanduser().absolute()):
            return True
        return self.may_name_files and path.is_file() and _may_be_a_row(path) and _is_named_by_table(path, self)


def _is_read(path: Path, source: Path) -> bool:
    if source.is_dir():
        return _is_in_folder(path, source)
    if source.exists():
        return is_same(path, source)
    return _is_in_glob(path, source)


def _may_be_a_row(path: Path) -> bool:
    """Only then is it worth going through all the rows. A hard link has other names, with any suffix."""
    return path.resolve().suffix.lower() in ROW_SUFFIXES or (path.is_file() and path.stat().st_nlink > 1)


def _is_in_folder(path: Path, folder: Path) -> bool:
    entries = [entry for entry in folder.iterdir() if is_visible(entry.name)]
    if arrays := [entry for entry in entries if IDX.fullmatch(entry.name)]:
        return any(is_same(path, entry) for entry in arrays)
    tables = [entry for entry in entries if is_table(entry.name) or PACKED_SUFFIXES.search(entry.name)]
    if tables and not _has_more_rows_than(folder, len(tables)):
        parts = _visible_parts(path, folder)
        hides_the_tables = len(parts) > 1 or path.suffix.lower() in IMAGE_SUFFIXES  # it would be read for images
        is_new_member = bool(parts) and (is_table(path.name) or hides_the_tables)
        return is_new_member or any(is_same(path, table) for table in tables)
    if not _may_be_a_row(path):
        return False
    files = files_under(folder)
    if path.exists() and any(is_same(path, file) for file in files):
        return True
    folders = {folder, *(file.parent for file in files)}  # some may be links to other places
    return path.resolve().suffix.lower() in ROW_SUFFIXES and any(_visible_parts(path, each) for each in folders)


def _has_more_rows_than(folder: Path, tables: int) -> bool:
    """Whether it is a folder of images or texts, in which a table is only an extra."""
    rows = [file for file in files_under(folder) if is_example(file.name)]
    return sum(file.parent != folder or file.suffix.lower() != ".txt" for file in rows) > tables


def _visible_parts(path: Path, folder: Path) -> tuple[str, ...]:
    """The names that lead from the folder to the path; none if it is elsewhere, or hidden."""
    for spelling in (path.resolve(), Path(os.path.normpath(path.absolute()))):
        for parent in spelling.parents:
            parts = spelling.relative_to(parent).parts
            if is_same(parent, folder) and all(map(is_visible, parts)):
                return parts
    return ()


def _is_in_glob(path: Path, pattern: Path) -> bool:
    root = next(parent for parent in pattern.parents if parent.is_dir() or parent == parent.parent)
    if _matches(_visible_parts(path, root), pattern.relative_to(root).parts):
        return True
    if not path.exists() or (pattern.suffix.lower() in ROW_SUFFIXES and not _may_be_a_row(path)):
        return False
    return any(is_same(path, Path(match)) for match in glob.iglob(str(pattern), recursive=True))  # noqa: PTH207


def _matches(names: Sequence[str], patterns: Sequence[str]) -> bool:
    """As `glob` would, if the file existed."""
    if not names or not patterns:
        return False
    if patterns[0] == "**":
        return len(patterns) == 1 or _matches(names, patterns[1:]) or _matches(names[1:], patterns)
    is_last = len(names) == len(patterns) == 1
    return fnmatch.fnmatch(names[0], patterns[0]) and (is_last or _matches(names[1:], patterns[1:]))


def _is_named_by_table(path: Path, source: Source) -> bool:
    with suppress(InputError), silenced():  # data that cannot be read names nothing
        for folder, cells in _columns(source):
            paths = (folder / cell.replace("\\", "/") for cell in cells if cell.lower().endswith(ROW_SUFFIXES))
            if any(is_same(path, named) for named in paths) or _is_named_by_id(path.resolve(), cells):
                return True
    return False


def _is_named_by_id(file: Path, cells: set[str]) -> bool:
    """Cells may be the bare names or ids of a folder's files. One match could be chance, so most must match."""
    if not cells & {file.name, file.stem}:
        return False
    names = {name for sibling in file.parent.iterdir() for name in (sibling.name, sibling.stem)}
    return len(cells & names) > len(cells) / 2


def _columns(source: Source) -> Iterator[tuple[Path, set[str]]]:
    """The different cells of each column of words or whole numbers, with the folder that paths start from."""
    for chunk in sources.read(source.location, source.reading):
        if chunk.origin.is_folder or not chunk.origin.folder:
            return
        for name in chunk.columns:
            column = chunk[name]
            if column.is_array:
                continue
            if pa.types.is_string(column.values.type) or pa.types.is_integer(column.values.type):
                yield chunk.origin.folder, set(column.distinct()[0])
