"""Parquet files."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.parquet as pq

from dlcli.data.sources.files import DataFile
from dlcli.data.sources.reading import Reading, chunk_rows, shown
from dlcli.data.sources.typed import from_arrow
from dlcli.data.table import Chunk
from dlcli.errors import InputError


def read(path: DataFile, reading: Reading) -> Iterator[Chunk]:
    origin, count = reading.origin(path), 0
    try:
        with pq.ParquetFile(path.open_seekable()) as file:
            names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
            for batch in file.iter_batches(min(chunk_rows(len(names)), 65_536), columns=names):
                columns = {name.strip(): from_arrow(batch[name]) for name in names}
                yield Chunk(columns, range(count, count + len(batch)), origin)
                count += len(batch)
    except pa.ArrowException as error:
        raise InputError(f"{shown(path)}: cannot read this as Parquet: {error}") from error
