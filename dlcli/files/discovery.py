"""Finds the columns of a training table that name files of data."""

from pathlib import Path

import pyarrow as pa

from dlcli.columns.infer import infer_type
from dlcli.columns.sample import Sample
from dlcli.config.schema import Data, Model
from dlcli.data.sources.reading import shown
from dlcli.data.table import Chunk, Values, is_binary
from dlcli.errors import listing
from dlcli.events import log
from dlcli.files.folders import (
    NEARLY_ALL,
    Folder,
    best_folders,
    file_suffixes,
    folders_beside,
    kinds_under,
    open_folder,
    words_in,
)
from dlcli.files.loading import sampled_cells
from dlcli.files.locations import Files
from dlcli.registry import COLUMN_TYPES

_DATA_WORDS = {"image", "img", "photo", "picture", "train", "text", "doc", "document", "array", "data", "file"}
FIRST_CELLS = 5  # of each column, in the quick look
MAX_SMALL_DIGITS = 6  # longer numbers do not fit a folder by chance


def find_files(data: Data, model: Model | None, first: Chunk) -> dict[str, Files]:
    """By the name of the column that they fill. The files that `data.id` names make a column of their own."""
    origin = first.origin
    files = {name: _stated(data, first, name) for name, column in data.columns.items() if column.options.get("folder")}
    if origin.is_folder or not origin.files or origin.folder is None:
        return files
    beside = folders_beside(origin.folder.absolute())
    split = data.split
    excluded = {*data.drop, *files, data.id, data.weight, split.column, split.group, *split.order_columns}
    candidates = [name for name in first.columns if name not in excluded]
    for column in candidates:
        if _could_name_files(first.columns[column], beside):
            files |= _named_by(data, first, column, beside)
    if data.id and data.id in first.columns and not files and not set(opened_columns(first)) - {data.id}:
        for each in _named_by(data, first, data.id, beside).values():
            if each.kind not in (*first.columns, *data.drop):
                files[each.kind] = each
    others = [name for name in candidates if name not in (*files, *data.target)]
    return _used_files(data, model, first, files, others)


def _used_files(
    data: Data, model: Model | None, first: Chunk, files: dict[str, Files], others: list[str]
) -> dict[str, Files]:
    """Those of the files that the model will read. The log says which they are."""
    used = {}
    for name, each in files.items():
        which = f"the files in {shown(Path(each.folder))} that '{each.column}' names"
        if name in (*data.columns, *data.target):
            log.info(f"{name} is read from {which}")
        elif _has_room_for(data, model, name, first, others):
            log.info(f"{name} is read from {which}. To train without them, add {name} to data.drop")
        else:
            log.info(f"The model has no input for {which}. To read them, set data.columns.{name}.folder")
            continue
        used[name] = each
    return used


def _has_room_for(data: Data, model: Model | None, name: str, first: Chunk, others: list[str]) -> bool:
    """Whether the model can read these files. One that was written for the `others` alone cannot."""
    if data.inputs:
        return any(name in columns for columns in data.inputs.values())
    if not model or any(name in layer.sources for layer in model.layers):
        return True
    return not any(_is_feature(first, other) for other in others)


def _is_feature(first: Chunk, name: str) -> bool:
    column = first[name]
    if column.is_nested or is_binary(column.values):
        return True
    if len(column.distinct()[0]) == 1:
        return False
    sample = Sample([column])
    return not COLUMN_TYPES[infer_type(sample)].is_row_id(sample, list(first.columns), sorted_by=None)


def _named_by(data: Data, first: Chunk, column: str, beside: list[Folder]) -> dict[str, Files]:
    base = first.origin.folder or Path()
    stated_type = data.column(column).type
    if stated_type and not COLUMN_TYPES[stated_type].file_type():
        return {}
    cells = sampled_cells(first.columns[column])
    kind = _kind_by_suffix(cells)
    if kind and sum((base / cell).is_file() for cell in cells) >= NEARLY_ALL * len(cells):
        if COLUMN_TYPES[kind].opens_files and column != data.id:
            return {}  # such a column reads whole paths by itself
        return {column: _files(kind, column, base, first)}
    if column in data.target and not (kind or stated_type):
        return {}
    folder = _folder_of(data, first, column, cells, beside)
    return {column: _files(folder.kind, column, folder.path, first)} if folder else {}


def opened_columns(first: Chunk) -> dict[str, str]:
    """The type of each column that holds files which its encoder would open, or their paths."""
    types = {name: _kind_of_cells(first, name) for name in first.columns}
    return {name: kind for name, kind in types.items() if kind and COLUMN_TYPES[kind].opens_files}


def _kind_of_cells(first: Chunk, name: str) -> str | None:
    values = first.columns[name]
    if is_binary(values):
        return infer_type(Sample([first[name]]))
    return _kind_by_suffix(sampled_cells(values)) if _is_string(values) else None


def _is_string(values: Values) -> bool:
    return isinstance(values, pa.Array) and pa.types.is_string(values.type)


def _could_name_files(values: Values, beside: list[Folder]) -> bool:
    """A quick look, since a table may have thousands of columns."""
    if beside:
        return isinstance(values, pa.Array) and not pa.types.is_floating(values.type)
    first_cells = values[:FIRST_CELLS].drop_null().to_pylist() if _is_string(values) else []
    loaded = tuple(suffix for each in COLUMN_TYPES.values() if not each.opens_files for suffix in each.file_suffixes)
    return any(cell.lower().endswith(loaded) for cell in first_cells)


def _kind_by_suffix(cells: list[str]) -> str | None:
    for kind, suffixes in file_suffixes().items():
        named = sum(cell.lower().endswith(suffixes) and "://" not in cell for cell in cells)
        if named > NEARLY_ALL * len(cells):
            return kind
    return None


def _folder_of(data: Data, first: Chunk, column: str, cells: list[str], beside: list[Folder]) -> Folder | None:
    if len(set(cells)) < max(2, len(cells) / 2) and not _kind_by_suffix(cells):
        return None  # classes with an icon each are still classes
    stated_type = data.column(column).type
    kinds = [COLUMN_TYPES[stated_type].file_type()] if stated_type else list(file_suffixes())
    table = first.origin.files[0].stem
    base = first.origin.files[0].absolute().parent
    likely = [folder for folder in beside if folder.kind in kinds and _is_no_accident(folder, cells, table, len(first))]
    hints = [column, table, "train", "image img photo picture"]
    best = best_folders(likely, cells, hints, base)
    if len(best) > 1:
        raise data.error(
            ("data",),
            f"'{column}' could name the files in any of {listing(shown(folder.path) for folder in best)}. Set"
            f" data.columns.{column}.folder, or add it to data.drop.",
        )
    return best[0] if best else None


def _is_no_accident(folder: Folder, cells: list[str], table: str, rows: int) -> bool:
    """Values column of small numbers fits any folder of numbered files."""
    if not all(cell.isdecimal() and len(cell) <= MAX_SMALL_DIGITS for cell in cells):
        return True
    is_named_for_it = not words_in(*folder.path.parts[-1:]).isdisjoint(_DATA_WORDS | words_in(table))
    are_ids = len(set(cells)) >= NEARLY_ALL * len(cells)
    return are_ids and (is_named_for_it or rows >= NEARLY_ALL * len(folder.files))


def _stated(data: Data, first: Chunk, name: str) -> Files:
    stated = data.column(name)
    key = ("data", "columns", name, "folder")
    folder = Path(stated.options["folder"])
    if not folder.is_dir() and first.origin.folder and (first.origin.folder / folder.name).is_dir():
        folder = first.origin.folder / folder.name  # it was meant from the table, not from the config
    kinds = [COLUMN_TYPES[stated.type].file_type() or ""] if stated.type else kinds_under(folder)
    if not folder.is_dir() or len(kinds) != 1 or kinds[0] not in file_suffixes():
        raise data.error(key, f"expected a folder of images, .npy files or .txt files, found {shown(folder)}.")
    column = name if name in first.columns or not data.id else data.id
    cells = sampled_cells(first.columns[column]) if column in first.columns else []
    if cells and not _kind_by_suffix(cells) and not open_folder(folder, kinds[0]).share(cells):
        raise data.error(key, f"{shown(folder)} has none of the files that '{column}' names, such as {cells[0]}.")
    return _files(kinds[0], column, folder, first)


def _files(kind: str, column: str, folder: Path, first: Chunk) -> Files:
    table = first.origin.files[0].absolute() if first.origin.files else folder
    are_all_used = len(first) >= len(open_folder(folder, kind).files)
    return Files(kind=kind, column=column, folder=str(folder.absolute()), table=str(table), are_all_used=are_all_used)
