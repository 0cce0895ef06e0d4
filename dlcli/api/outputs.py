"""Refuses an output that would destroy or change data, a config or a run. All that writes asks here first."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from dlcli.config import document
from dlcli.config.load import load_config
from dlcli.config.schema import Config, Read
from dlcli.data.membership import Source, is_same
from dlcli.data.sources.reading import Reading
from dlcli.errors import InputError
from dlcli.preparation.load import training_reading
from dlcli.registry import COLUMN_TYPES
from dlcli.rundir.directory import RunDir
from dlcli.rundir.lookup import is_config_file
from dlcli.rundir.owners import callback_paths, owner_of

# A file of each kind that goes into these folders, and that a source of data could take for its own.
RUN_CONTENTS = ("history.csv", "run.json", "splits.npz", "summary.txt", "plots/learning_curves.png")
EXPORT_CONTENTS = ("model.json", "example.py")
PICTURES_CONTENTS = ("predictions.csv", "0.png")
TENSORBOARD_CONTENTS = ("train/events",)


@dataclass(frozen=True)
class Protected:
    """The data and runs that a command reads. Configs, and the files of every other run, are protected too."""

    sources: tuple[Source, ...] = ()
    runs: tuple[RunDir, ...] = ()

    @classmethod
    def of_config(cls, config: Config) -> Self:
        return cls(tuple(_sources(config)))

    @classmethod
    def of_runs(cls, runs: Sequence[RunDir]) -> Self:
        sources: dict[str, Source] = {}
        for run in runs:
            with suppress(InputError):  # a damaged config names no data
                config = load_config(run.config, standalone=True)
                sources |= {source.location: source for source in _sources(config, _names_files(config))}
        return cls(tuple(sources.values()), tuple(runs))

    @classmethod
    def of_prediction(cls, run: RunDir, config: Config, data: object, read: Read) -> Self:
        """The run, its own data, and `data` if that is a path."""
        sources = _sources(config, _names_files(config))
        if isinstance(data, str | os.PathLike):
            sources.insert(0, Source(str(data), Reading(read), _names_files(config)))
        return cls(tuple(sources), (run,))

    def allow(self, output: str | os.PathLike[str], contents: Sequence[str] = ()) -> Path:
        """The path to write to. For a folder, `contents` are the kinds of file that it will get."""
        path = Path(output).expanduser()
        if path.is_char_device() or path.is_fifo():
            return path
        if whole := self._whole_of(path, contents):
            if path.is_file():
                raise InputError(f"{path} is {whole}, and writing there would destroy it. Choose another file.")
            raise InputError(f"{path} would become {whole}, and so change it. Choose a place outside it.")
        return path

    def _whole_of(self, path: Path, contents: Sequence[str]) -> str | None:
        """In words, what the path is, or is a part of."""
        if owner := owner_of(path.resolve()) or self._owner_by_hard_link(path):
            return f"part of {owner}"
        files = [path / name for name in contents] or [path]
        for source in self.sources:
            if any(map(source.holds, files)):
                return f"part of the data {source.location}"
        return "a config" if _is_config(path.resolve()) else None

    def _owner_by_hard_link(self, path: Path) -> str | None:
        if not path.is_file() or path.stat().st_nlink == 1:
            return None
        for run in self.runs:
            if any(is_same(path, file) and owner_of(file.resolve()) for file in run.path.rglob("*")):
                return f"the run {run}"
        return None


def _sources(config: Config, may_name_files: bool = True) -> list[Source]:
    data = config.require_data()
    locations = [place for place in (data.path, data.split.validation, data.split.test) if isinstance(place, str)]
    return [Source(location, training_reading(config), may_name_files) for location in locations]


def _names_files(run_config: Config) -> bool:
    """A run's config states the type of every column, and the folder of those that name files."""
    columns = run_config.require_data().columns.values()
    types = [COLUMN_TYPES[column.type] for column in columns if column.type]
    return any(column.options.get("folder") for column in columns) or any(each.opens_files for each in types)


def _is_config(path: Path) -> bool:
    """A config may be JSON, or have another name through a hard link."""
    if not path.is_file():
        return False
    if is_config_file(path):
        return True
    if path.suffix.lower() != ".json" and path.stat().st_nlink == 1:
        return False
    with suppress(InputError, OSError), path.open("rb") as file:
        if file.read(1) == b"[":  # earlier predictions, which would be slow to parse
            return False
        stated = document.read(path).value
        return isinstance(stated, dict) and bool(stated) and stated.keys() <= Config.model_fields.keys()
    return False


def check_training_outputs(config: Config, folder: Path, subfolder: str = "") -> None:
    """The folder that a job will fill, and its callbacks' files. `subfolder` is where it puts a run, if it has many."""
    protected = Protected.of_config(config)
    in_subfolder = [str(Path(subfolder, name)) for name in RUN_CONTENTS]
    try:
        protected.allow(folder, [*RUN_CONTENTS, *in_subfolder])
    except InputError as error:
        raise InputError(f"{error} --run-dir names the folder.") from None
    check_callback_outputs(config, folder / subfolder)


def check_callback_outputs(config: Config, run_folder: Path) -> None:
    protected = Protected.of_config(config)
    for key, written in callback_paths(config):
        path = (run_folder / written).resolve()
        if path.is_relative_to(run_folder.resolve()):
            continue  # the callbacks are kept off the run's own files when they are made
        contents = TENSORBOARD_CONTENTS if key[-1] == "log_dir" else ()
        try:
            protected.allow(path, contents)
        except InputError as error:
            raise config.error(key, str(error)) from None
