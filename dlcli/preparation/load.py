"""Reads the data that a config names."""

from collections.abc import Iterator
from itertools import chain

from dlcli.config.column_names import match_column_names
from dlcli.config.schema import Config
from dlcli.data import sources
from dlcli.data.sources.reading import Reading
from dlcli.data.table import Chunk, Table
from dlcli.encoding.encoding import Encoding
from dlcli.files.discovery import find_files, opened_columns
from dlcli.files.loading import with_files, without_damaged


def training_reading(config: Config) -> Reading:
    data = config.require_data()
    expected = frozenset(name for _, name in data.named_columns())
    return Reading(data.read, expected=expected, budget=config.runtime.memory_bytes)


def read_table(config: Config, encoding: Encoding | None = None) -> Table:
    """Given a run's `encoding`, the columns that name files are those of that run."""
    chunks = sources.read_data(config.require_data(), training_reading(config))
    chunks = encoding.with_files(chunks) if encoding else _with_discovered_files(config, chunks)
    return Table.collect(chunks, config.runtime.memory_bytes // 2)


def _with_discovered_files(config: Config, chunks: Iterator[Chunk]) -> Iterator[Chunk]:
    first = next(chunks)
    config = match_column_names(config, first.columns)
    data = config.require_data()
    files = find_files(data, config.model, first)
    chunks = with_files(chain([first], chunks), files)
    if data.read.damaged != "skip":
        return chunks
    opened = {name: kind for name, kind in opened_columns(first).items() if name not in (*data.drop, data.id)}
    return without_damaged(chunks, opened | {name: each.kind for name, each in files.items()})
