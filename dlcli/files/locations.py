"""Where a column's files were in training, and where those of another table are."""

from pathlib import Path

from pydantic import BaseModel, ConfigDict

from dlcli.data.sources.reading import shown
from dlcli.data.table import Origin
from dlcli.errors import InputError, listing
from dlcli.events import log
from dlcli.files.folders import (
    Folder,
    best_folders,
    folders_beside,
    open_folder,
    words_in,
    words_of_path,
)
from dlcli.registry import COLUMN_TYPES

TEST_WORDS = words_in("test holdout submission solution unseen")
_FIX = "Write each one's path in the cell, or put the table into the folder of its files."


class Files(BaseModel):
    """Where the files of one column were in training."""

    model_config = ConfigDict(defer_build=True, frozen=True)

    kind: str  # the column type that reads them
    column: str  # whose cells name them
    folder: str
    table: str
    are_all_used: bool = False  # whether that table had a row for every file in the folder


def written_path(cell: str, kind: str, origin: Origin) -> Path | None:
    """The file, if the cell is its whole path."""
    path = (origin.folder or Path()) / cell.replace("\\", "/")
    return path if cell.lower().endswith(COLUMN_TYPES[kind].file_suffixes) and path.is_file() else None


def folder_for(files: Files, origin: Origin, cells: list[str]) -> Folder:
    """Another table may have a folder of its own, in which the same ids mean other files."""
    trained = open_folder(Path(files.folder), files.kind)
    training_table = Path(files.table)
    table = origin.files[0].absolute() if origin.files else training_table.with_name("rows")
    names = [cell for cell in cells if not written_path(cell, files.kind, origin)]
    if table == training_table or not names:
        return trained
    own_words = words_in(table.stem) - words_in(training_table.stem)
    if own_words & TEST_WORDS:
        own_words |= TEST_WORDS
    trained_words = words_of_path(trained.path, training_table.parent)
    candidates = _candidates(files.kind, names, table.parent, own_words, trained_words)
    if len(candidates) > 1:
        raise InputError(
            f"{origin.label}: the files that '{files.column}' names could be those in"
            f" {listing(shown(folder.path) for folder in candidates)}. {_FIX}"
        )
    if candidates:
        folder = candidates[0]
        words = words_of_path(folder.path, table.parent)
    else:
        folder = trained
        words = trained_words
    if own_words & TEST_WORDS and files.are_all_used and words == trained_words and "train" in words:
        raise InputError(
            f"{origin.label}: the files that '{files.column}' names are not beside it. Those in {shown(folder.path)}"
            f" belong to the training table. {_FIX}"
        )
    log.info(f"{origin.label}: reading the files in {shown(folder.path)} that '{files.column}' names")
    return folder


def _candidates(kind: str, names: list[str], base: Path, own_words: set[str], trained_words: set[str]) -> list[Folder]:
    """The folders in `base` that could be meant, by the words in the table's name and in training's folder's."""
    beside = [folder for folder in folders_beside(base) if folder.kind == kind]
    fitting = best_folders(beside, names, [" ".join(own_words)], base)
    likely = best_folders(fitting, names, [" ".join(trained_words)], base)
    if len(likely) != 1:
        return likely
    return likely + [other for other in fitting if other != likely[0] and not _is_twin(other, likely[0], base)]


def _is_twin(other: Folder, folder: Folder, base: Path) -> bool:
    """Whether it holds the same rows in another form, as masks/ does beside images/."""
    split_words = {"train", *TEST_WORDS}
    if words_of_path(other.path, base) & split_words != words_of_path(folder.path, base) & split_words:
        return False
    return {file.stem for file in other.files} == {file.stem for file in folder.files}
