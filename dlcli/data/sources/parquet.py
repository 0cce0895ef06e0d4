"""Parquet files."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.parquet as pq

from dlcli.data.sources.files import DataFile
from dlcli.data.sources.reading import Reading, chunk_rows, shown
from dlcli.data.sources.typed import from_arrow
from dlcli.data.table import Chunk
from dlcli.errors import InputError

UNNAMED_INDEX = "__index_level_"  # as pandas saves it


def read(path: DataFile, reading: Reading) -> Iterator[Chunk]:
    origin, count = reading.origin(path), 0
    try:
        with pq.ParquetFile(path.open_seekable()) as file:
            names = [field.name for field in file.schema_arrow if _is_data(field)]
            for batch in file.iter_batches(min(chunk_rows(len(names)), 65_536), columns=names):
                columns = {name.strip(): from_arrow(batch[name]) for name in names}
                yield Chunk(columns, range(count, count + len(batch)), origin)
                count += len(batch)
    except pa.ArrowException as error:
        raise InputError(f"{shown(path)}: cannot read this as Parquet: {error}") from error


def _is_data(field: pa.Field) -> bool:
    """An unnamed index is none, unless it holds dates: those may be all that puts the rows in time order."""
    return not field.name.startswith(UNNAMED_INDEX) or pa.types.is_timestamp(field.type) or pa.types.is_date(field.type)
