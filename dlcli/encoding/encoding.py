"""Everything fitted on the data: what `encoders.json` holds."""

import json
import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict

from dlcli.cells.rows import other_spellings
from dlcli.columns.base import Encoder
from dlcli.columns.inputs import ArraySpec, Input
from dlcli.config.schema import Read
from dlcli.data.sources.folders import PATH_COLUMN
from dlcli.data.sources.reading import Reading
from dlcli.data.table import Array, Chunk
from dlcli.files.loading import with_files, without_damaged
from dlcli.files.locations import Files
from dlcli.registry import COLUMN_TYPES
from dlcli.rundir.directory import RunDir
from dlcli.rundir.files import write_text
from dlcli.rundir.migration import upgrade_encoding
from dlcli.rundir.record import FORMAT
from dlcli.targets.base import SavedTarget, Target
from dlcli.tasks.base import SavedTask

PIECE_BYTES = 32 << 20


class UniqueNames:
    """Gives each of the user's names a distinct one that Keras and TensorFlow accept."""

    def __init__(self) -> None:
        self.taken: set[str] = set()

    def __call__(self, name: str) -> str:
        key = stem = re.sub(r"[^A-Za-z0-9_]+", "_", name).strip("_") or "column"
        number = 1
        while {key.lower(), f"{key}_ids".lower()} & self.taken:
            key = f"{stem}_{number}"
            number += 1
        self.taken |= {key.lower(), f"{key}_ids".lower()}
        return key


class Encoding(BaseModel):
    """The task, the inputs and the targets: all that turns rows into arrays, and outputs into predictions."""

    model_config = ConfigDict(defer_build=True, frozen=True)

    format: int = FORMAT
    task: SavedTask
    inputs: list[Input]
    targets: list[SavedTarget]
    id: str | None = None
    order: str | None = None  # the column by which the rows were split in time
    file_columns: list[str]  # of the training data, in order
    read: Read
    files: dict[str, Files] = {}  # of the columns whose cells name files

    def with_targets(self, targets: Iterable[Target]) -> Self:
        return self.model_copy(update={"targets": list(targets)})

    @cached_property
    def columns(self) -> dict[str, Encoder]:
        """The encoder of each column that the model reads."""
        return {column.name: column for item in self.inputs for column in item.columns}

    @property
    def opened_columns(self) -> dict[str, str]:
        """The type of each input and target whose encoder opens files itself."""
        encoders = [*self.columns.values(), *(target.encoder for target in self.targets if target.encoder)]
        return {encoder.name: encoder.type for encoder in encoders if encoder.opens_files}

    @property
    def upload_columns(self) -> list[str]:
        """The inputs whose cells a request sends as files."""
        return [name for name, column in self.columns.items() if column.opens_files]

    @property
    def target_keys(self) -> list[str]:
        return [target.key for target in self.targets]

    def input(self, name: str) -> Input:
        return next(item for item in self.inputs if item.name == name)

    def specs(self) -> dict[str, ArraySpec]:
        return {key: spec for item in self.inputs for key, spec in item.specs().items()}

    def free_name(self, name: str) -> str:
        """For a column that predictions add, such as `row`."""
        is_taken = name in (self.order, *(target.name for target in self.targets))
        return f"{name}_number" if is_taken else name

    @cached_property
    def piece_rows(self) -> int:
        """How many rows to encode or predict at a time."""
        shapes = [*(spec.shape for spec in self.specs().values()), *(target.shape for target in self.targets)]
        cells = sum(map(math.prod, shapes))
        return max(100, min(65_536, PIECE_BYTES // (2 * cells)))

    def reading(self, stated: Read | None = None) -> Reading:
        """How to read new data."""
        targets = {target.name for target in self.targets}
        added = {name for name, files in self.files.items() if files.column != name}  # by the files that the id names
        written = tuple(name for name in self.file_columns if name not in added)
        layouts = (tuple(name for name in written if name not in targets), written)
        takes_empty_rows = self.task.rows_are_examples and not any(each.is_tensor for each in self.columns.values())
        return Reading(
            stated or Read(), self.read, frozenset(self.file_columns), layouts, keeps_empty_rows=takes_empty_rows
        )

    def adopt(self, chunk: Chunk) -> Chunk:
        """Give the run's names to a folder's columns, and to those whose names differ only in letter case."""
        if not chunk.origin.is_folder:
            renamed = other_spellings(chunk.columns, self.file_columns)
            if not renamed:
                return chunk
            return replace(chunk, columns={ours: chunk.columns[name] for name, ours in renamed.items()} | chunk.columns)
        names = {"label": self.targets[0].name} if len(self.targets) == 1 and self.targets[0].class_names else {}
        if len(self.columns) == 1:
            names |= dict.fromkeys([*COLUMN_TYPES, "x"], next(iter(self.columns)))
        renamed = {names[name]: values for name, values in chunk.columns.items() if name in names}
        return replace(chunk, columns=chunk.columns | renamed)

    def with_files(self, chunks: Iterable[Chunk], damaged: str | None = None) -> Iterator[Chunk]:
        """The chunks, with the files that their cells name. `damaged` replaces training's `data.read.damaged`."""
        chunks = with_files(chunks, self.files)
        if (damaged or self.read.damaged) != "skip":
            return chunks
        return without_damaged(chunks, self.opened_columns | {name: each.kind for name, each in self.files.items()})

    def id_column(self, chunk: Chunk) -> str | None:
        """The column that tells rows apart in predictions."""
        named = [files.column for name, files in self.files.items() if name in chunk.origin.loaders]
        paths = [name for name in self.upload_columns if str(getattr(chunk.columns.get(name), "type", "")) == "string"]
        candidates = [self.id, *named, *paths, PATH_COLUMN if chunk.origin.is_folder else None]
        return next((name for name in candidates if name in chunk.columns), None)

    def encode(self, chunk: Chunk) -> dict[str, Array]:
        chunk.require(self.columns)
        return {key: array for item in self.inputs if not item.lookup for key, array in item.pack(chunk).items()}

    @property
    def column_targets(self) -> list[Target]:
        """Those whose labels are in a column of their own."""
        return [target for target in self.targets if not target.source]

    def labelled(self, chunk: Chunk) -> Array:
        known = [target.raw_labels.is_labelled(chunk[target.name]) for target in self.column_targets]
        return np.logical_and.reduce([np.ones(len(chunk), bool), *known])

    def labels(self, chunk: Chunk) -> dict[str, Array]:
        return {target.name: target.labels(chunk[target.name]) for target in self.column_targets}

    def asset_files(self) -> dict[str, str]:
        """For each column that has an asset, the name of its file: tokenizer.json, tokenizer_2.json, ..."""
        counts: dict[str, int] = {}
        files = {}
        for column in (column for item in self.inputs for column in item.columns):
            if stem := column.asset_name:
                counts[stem] = counts.get(stem, 0) + 1
                files[column.name] = f"{stem}.json" if counts[stem] == 1 else f"{stem}_{counts[stem]}.json"
        return files

    def write_assets(self, folder: Path) -> None:
        for name, file in self.asset_files().items():
            write_text(folder / file, self.columns[name].asset)

    def save(self, run: RunDir) -> None:
        self.write_assets(run.assets)
        write_text(run.encoders, self.model_dump_json())

    @classmethod
    def load(cls, run: RunDir) -> Self:
        with run.reading(run.encoders) as file:
            saved = cls.model_validate(upgrade_encoding(json.loads(file.read_bytes())))
        files = saved.asset_files()

        def with_asset(column: Encoder) -> Encoder:
            if column.name not in files:
                return column
            with run.reading(run.assets / files[column.name]) as path:
                return column.with_asset(path.read_text("utf-8"))

        inputs = [item.model_copy(update={"columns": list(map(with_asset, item.columns))}) for item in saved.inputs]
        return saved.model_copy(update={"inputs": inputs})
