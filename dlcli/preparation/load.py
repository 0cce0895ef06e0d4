"""Reads the data that a config names."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

from dlcli.config import schema
from dlcli.config.column_names import match_column_names
from dlcli.config.document import Key
from dlcli.config.schema import Config, Data
from dlcli.data import sources
from dlcli.data.sources.reading import Reading
from dlcli.data.table import Chunk, Table
from dlcli.encoding.encoding import Encoding
from dlcli.files.discovery import find_files, picture_columns
from dlcli.files.loading import with_files, without_damaged


def named_columns(data: Data) -> list[tuple[Key, str]]:
    """Each column that the config names, with the key that names it."""
    window = data.window or schema.Window(length=1)
    groups: dict[Key, Any] = {
        ("target",): data.target,
        ("id",): [data.id],
        ("drop",): data.drop,
        ("weight",): [data.weight],
        ("split", "group"): [data.split.group],
        ("split", "order"): data.split.order_columns,
        ("split", "column"): [data.split.column],
        ("window", "series"): [window.series],
        ("window", "known"): window.known,
        **{("columns", name): [name] for name in data.columns},
        **{("inputs", name): columns for name, columns in (data.inputs or {}).items()},
    }
    return [(("data", *key), name) for key, names in groups.items() for name in names if name]


def training_reading(config: Config) -> Reading:
    data = config.require_data()
    expected = frozenset(name for _, name in named_columns(data))
    return Reading(data.read, expected=expected, budget=config.runtime.memory_bytes)


def read_table(config: Config, encoding: Encoding | None = None) -> Table:
    """Given a run's `encoding`, the columns that name files are those of that run."""
    chunks = sources.read_data(config.require_data(), training_reading(config))
    chunks = encoding.with_files(chunks) if encoding else _with_discovered_files(config, chunks)
    return Table.collect(chunks, config.runtime.memory_bytes // 2)


def _with_discovered_files(config: Config, chunks: Iterator[Chunk]) -> Iterator[Chunk]:
    first = next(chunks)
    config = match_column_names(config, first.columns)
    data, files = config.require_data(), find_files(config, first)
    chunks = with_files(chain([first], chunks), files)
    if data.read.damaged != "skip":
        return chunks
    pictures = [name for name in picture_columns(first) if name not in (*data.drop, data.id)]
    return without_damaged(chunks, dict.fromkeys([*pictures, *files]))
