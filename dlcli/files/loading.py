"""Puts the files that a column names in the place of its cells, and leaves out the rows whose files are damaged."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from dlcli.data import image_files
from dlcli.data.sources.reading import shown
from dlcli.data.sources.typed import from_objects
from dlcli.data.table import CellError, Chunk, Column, Origin, Values, is_binary
from dlcli.errors import InputError, listing
from dlcli.events import log
from dlcli.files.folders import Folder
from dlcli.files.locations import Files, folder_for, written_path
from dlcli.registry import COLUMN_TYPES

SAMPLED_CELLS = 200
LISTED_FILES = 20
NAME_LIMIT = 250  # letters; file systems allow little more


@dataclass(frozen=True)
class Loader:
    """Turns names into the paths of images, or into the texts or arrays themselves."""

    files: Files
    folder: Folder

    @property
    def column_type(self) -> str:
        return self.files.kind

    def __call__(self, column: Column) -> Column:
        contents = self.attempts(column)
        image_files.raise_unreadable(column, [content for content in contents if isinstance(content, CellError)])
        return replace(column, values=from_objects(contents))

    def attempts(self, column: Column) -> list[Any]:
        """Each cell's content, or the CellError that says why it has none."""
        load_file = COLUMN_TYPES[self.column_type].load_file
        contents: list[Any] = []
        for index, cell in enumerate(column.texts().to_pylist()):
            try:
                contents.append(load_file(self._path(cell, column.origin)) if cell else cell)
            except (OSError, ValueError, EOFError) as error:
                cause = getattr(error, "strerror", None) or error
                contents.append(column.error(index, f"cannot read {cell}: {cause}."))
        return contents

    def _path(self, cell: str, origin: Origin) -> Path:
        if path := written_path(cell, self.files.kind, origin):
            return path
        paths = self.folder.find(cell)
        if len(paths) > 1:
            raise ValueError(f"it could be any of {listing(map(shown, paths), 3)}")
        if not paths:
            raise ValueError(f"{shown(self.folder.path)} has no such file")
        return paths[0]


def sampled_cells(values: Values) -> list[str]:
    """Some of the cells, if they could be names or ids."""
    if isinstance(values, np.ndarray) or is_binary(values):
        return []
    some = values.take(np.arange(0, len(values), len(values) // SAMPLED_CELLS + 1))
    column = Column("", some, range(len(some)), Origin(""))
    cells = [] if column.is_nested else column.texts().drop_null().to_pylist()
    return [cell for cell in cells if len(cell) < NAME_LIMIT and cell[0] != "[" and "\0" not in cell]


def with_files(chunks: Iterable[Chunk], files: Mapping[str, Files]) -> Iterator[Chunk]:
    """The chunks, with each of those columns giving its files. A request holds the files themselves."""
    loaders: dict[tuple[Path, ...], dict[str, Loader]] = {}
    for chunk in chunks:
        origin = chunk.origin
        if not files or origin.folder is None or origin.is_folder:
            yield chunk
            continue
        named = {name: each for name, each in files.items() if name in chunk.columns or each.column in chunk.columns}
        added = {name: chunk.columns[named[name].column] for name in named.keys() - chunk.columns}
        columns = chunk.columns | added
        if origin.files not in loaders:
            loaders[origin.files] = _loaders(named, columns, origin)
        yield replace(chunk, columns=columns, origin=replace(origin, loaders=loaders[origin.files]))


def _loaders(files: Mapping[str, Files], columns: Mapping[str, Values], origin: Origin) -> dict[str, Loader]:
    """One for each of those columns whose cells could be names or ids."""
    loaders = {}
    for name, each in files.items():
        if cells := sampled_cells(columns[name]):
            loaders[name] = Loader(each, folder_for(each, origin, cells))
    return loaders


def without_damaged(chunks: Iterable[Chunk], columns: Mapping[str, str]) -> Iterator[Chunk]:
    """Leave out, and list, the rows in which one of these columns has a file that cannot be read.

    `columns` has the type of each.
    """
    errors: list[CellError] = []
    is_empty = True
    for chunk in chunks:
        present = [name for name in columns if name in chunk.columns]
        damaged = [error for name in present for error in _damage(chunk, name, columns[name])]
        errors += damaged
        kept = chunk.where(~np.isin(chunk.rows, [error.row for error in damaged]))
        if len(kept):
            is_empty = False
            yield kept
    lines = [str(error) for error in errors[:LISTED_FILES]]
    if is_empty:
        raise InputError("None of the files can be read.", *lines)
    if len(errors) > LISTED_FILES:
        lines.append(f"... and {len(errors) - LISTED_FILES:,} more")
    if errors:
        log.warning("\n".join([f"Left out {len(errors):,} file(s) that cannot be read:", *lines]))


def _damage(chunk: Chunk, name: str, type_name: str) -> list[CellError]:
    column = Column(name, chunk.columns[name], chunk.rows, chunk.origin)
    if column.is_nested:
        return []
    loader = chunk.origin.loaders.get(name)
    results = loader.attempts(column) if isinstance(loader, Loader) else []
    errors = [result for result in results if isinstance(result, CellError)]
    column_type = COLUMN_TYPES[type_name]
    if not column_type.opens_files:
        return errors
    present = chunk.only(name).where(~np.isin(chunk.rows, [error.row for error in errors]))
    return errors + column_type.damaged_cells(present[name])


def named_files(origin: Origin) -> dict[str, Files]:
    return {name: loader.files for name, loader in origin.loaders.items() if isinstance(loader, Loader)}
