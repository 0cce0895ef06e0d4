"""Parquet files."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from dlcli.data.sources.files import DataFile
from dlcli.data.sources.reading import Reading, chunk_rows
from dlcli.data.sources.typed import UNNAMED_INDEX, from_arrow, from_objects
from dlcli.data.table import Chunk, Values
from dlcli.errors import InputError

MAX_BATCH_ROWS = 65_536
STORED_INDEX = "__index_level_0__"  # where pandas saves an index that has no name


def read(data: DataFile, reading: Reading) -> Iterator[Chunk]:
    origin = reading.origin(data)
    count = 0
    try:
        with pq.ParquetFile(data.open_seekable()) as file:
            names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
            index_type = _type_of_time_index(file.schema_arrow)
            wanted = [STORED_INDEX, *names] if index_type else names
            for batch in file.iter_batches(min(chunk_rows(len(names)), MAX_BATCH_ROWS), columns=wanted):
                columns = {UNNAMED_INDEX: _times(batch[STORED_INDEX], index_type)} if index_type else {}
                columns |= {name.strip(): from_arrow(batch[name]) for name in names}
                yield Chunk(columns, range(count, count + len(batch)), origin)
                count += len(batch)
    except pa.ArrowException as error:
        raise InputError(f"{data.label}: cannot read this as Parquet: {error}") from error


def _type_of_time_index(schema: Any) -> str | None:
    """pandas's name for the type of an unnamed index of times. Any other unnamed index only labels the rows."""
    for column in (schema.pandas_metadata or {}).get("columns", ()):
        if column.get("field_name") == STORED_INDEX and STORED_INDEX in schema.names:
            types = (str(column["numpy_type"]), str(column["pandas_type"]))
            return next((name for name in types if name.startswith(("date", "period"))), None)
    return None


def _times(stored: Any, index_type: str) -> Values:
    values = from_arrow(stored)
    if not index_type.startswith("period"):
        return values
    import pandas as pd

    frequency = pd.PeriodDtype(index_type).freq
    return from_objects(pd.PeriodIndex.from_ordinals(values.tolist(), freq=frequency).tolist())
