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
from dlcli.columns import AnyEncoder
from dlcli.columns.inputs import Input
from dlcli.columns.text import Text
from dlcli.config.schema import Read, Window
from dlcli.data.sources.folders import PATH_COLUMN
from dlcli.data.sources.reading import Reading
from dlcli.data.table import Array, Chunk
from dlcli.files.loading import with_files, without_damaged
from dlcli.files.locations import Files
from dlcli.rundir.directory import RunDir
from dlcli.rundir.files import write_text
from dlcli.rundir.migration import upgraded
from dlcli.targets.base import Target, is_labelled

PIECE_BYTES = 32 << 20


class UniqueNames:
    """Gives each of the user's names a distinct one that Keras and TensorFlow accept."""

    def __init__(self) -> None:
        self.taken: set[str] = set()

    def __call__(self, name: str) -> str:
        key = stem = re.sub(r"[^A-Za-z0-9_]+", "_", name).strip("_") or "column"
        number = 1
        while {key.lower(), f"{key}_ids".lower()} & self.taken:
            key, number = f"{stem}_{number}", number + 1
        self.taken |= {key.lower(), f"{key}_ids".lower()}
        return key


class Encoding(BaseModel):
    model_config = ConfigDict(defer_build=True)

    inputs: list[Input]
    targets: list[Target]
    id: str | None = None
    file_columns: list[str]  # of the training data, in order
    read: Read
    files: dict[str, Files] = {}  # of the columns whose cells name files
    window: Window | None = None
    order: str | None = None
    order_day_first: bool | None = None

    @cached_property
    def columns(self) -> dict[str, AnyEncoder]:
        """The encoder of each column that the model reads."""
        return {column.name: column for item in self.inputs for column in item.columns}

    @property
    def pictures(self) -> list[str]:
        """The inputs and targets that are images or masks."""
        encoders = [*self.columns.values(), *(target.encoder for target in self.targets if target.encoder)]
        return [encoder.name for encoder in encoders if encoder.type in ("image", "mask")]

    def input(self, name: str) -> Input:
        return next(item for item in self.inputs if item.name == name)

    def specs(self) -> dict[str, tuple[tuple[int, ...], str]]:
        return {key: spec for item in self.inputs for key, spec in item.specs().items()}

    @cached_property
    def piece_rows(self) -> int:
        """How many rows to encode or predict at a time."""
        cells = sum(math.prod(shape) for shape, _ in self.specs().values()) + sum(
            math.prod(t.shape) for t in self.targets
        )
        return max(100, min(65_536, PIECE_BYTES // (2 * cells)))

    def reading(self, stated: Read | None = None) -> Reading:
        """How to read new data."""
        targets = {target.name for target in self.targets}
        added = {name for name, files in self.files.items() if files.column != name}  # by the files that the id names
        written = tuple(name for name in self.file_columns if name not in added)
        layouts = (tuple(name for name in written if name not in targets), written)
        return Reading(
            stated or Read(), self.read, frozenset(self.file_columns), layouts, keeps_empty_rows=self._takes_empty_rows
        )

    @property
    def _takes_empty_rows(self) -> bool:
        """Whether a row with nothing in it can be predicted."""
        return not self.window and all(column.type not in ("image", "array") for column in self.columns.values())

    def adopt(self, chunk: Chunk) -> Chunk:
        """Give the run's names to a folder's columns, and to those whose names differ only in letter case."""
        if not chunk.origin.is_folder:
            renamed = other_spellings(chunk.columns, self.file_columns)
            if not renamed:
                return chunk
            return replace(chunk, columns={ours: chunk.columns[name] for name, ours in renamed.items()} | chunk.columns)
        names = {"label": self.targets[0].name} if len(self.targets) == 1 and self.targets[0].has_classes else {}
        if len(self.columns) == 1:
            names |= dict.fromkeys(["image", "text", "x"], next(iter(self.columns)))
        renamed = {names[name]: values for name, values in chunk.columns.items() if name in names}
        return replace(chunk, columns=chunk.columns | renamed)

    def with_files(self, chunks: Iterable[Chunk], damaged: str | None = None) -> Iterator[Chunk]:
        """The chunks, with the files that their cells name. `damaged` replaces training's `data.read.damaged`."""
        chunks = with_files(chunks, self.files)
        if (damaged or self.read.damaged) != "skip":
            return chunks
        return without_damaged(chunks, dict.fromkeys([*self.pictures, *self.files]))

    def id_column(self, chunk: Chunk) -> str | None:
        """The column that tells rows apart in predictions."""
        images = [name for name, column in self.columns.items() if column.type == "image"]
        paths = [name for name in images if str(getattr(chunk.columns.get(name), "type", "")) == "string"]
        named = [files.column for name, files in self.files.items() if name in chunk.origin.loaders]
        candidates = [self.id, *named, *paths, *([PATH_COLUMN] if chunk.origin.is_folder else [])]
        return next((name for name in candidates if name in chunk.columns), None)

    def encode(self, chunk: Chunk) -> dict[str, Array]:
        chunk.require(self.columns)
        return {key: array for item in self.inputs for key, array in item.pack(chunk).items()}

    def labelled(self, chunk: Chunk) -> Array:
        known = [is_labelled(chunk[target.name], target.encoder) for target in self.targets if not target.source]
        return np.logical_and.reduce([np.ones(len(chunk), bool), *known])

    def labels(self, chunk: Chunk) -> dict[str, Array]:
        return {target.name: target.labels(chunk[target.name]) for target in self.targets if not target.source}

    def tokenizers(self, folder: Path) -> Iterator[tuple[Text, Path]]:
        texts = [column for item in self.inputs for column in item.columns if isinstance(column, Text)]
        for index, text in enumerate(texts):
            yield text, folder / (f"tokenizer_{index + 1}.json" if index else "tokenizer.json")

    def save(self, run: RunDir) -> None:
        for text, path in self.tokenizers(run.assets):
            write_text(path, text.definition)
        write_text(run.encoders, self.model_dump_json())

    @classmethod
    def load(cls, run: RunDir) -> Self:
        with run.reading(run.encoders) as file:
            encoding = cls.model_validate(upgraded(json.loads(file.read_bytes())))
        for text, path in encoding.tokenizers(run.assets):
            with run.reading(path):
                text.definition = path.read_text("utf-8")
                text.compiled.get_vocab_size()
        return encoding
