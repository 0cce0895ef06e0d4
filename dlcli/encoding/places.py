"""Where a row of a run's own data came from, for the predictions that an id does not tell apart."""

from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dlcli.data.table import SPLITS, Array, Chunk, Table, Values
from dlcli.encoding.encoding import Encoding

ROW = "row"
FILE = "file"


def needed_places(encoding: Encoding, table: Table, assignment: Array) -> dict[str, list[str]]:
    """For each split, the columns that its predictions need to be joined back to the data."""
    id_column = encoding.id_column(table.chunks[0])
    if id_column and _is_unique(table, id_column):
        return {}
    places = {}
    for code, split in enumerate(SPLITS):
        origins = [chunk.origin for span, chunk in table.spans() if (assignment[span] == code).any()]
        is_one_file = all(origin.label == origins[0].label and not origin.first_row for origin in origins)
        places[split] = [ROW] if is_one_file else [ROW, FILE]
    return places


def _is_unique(table: Table, name: str) -> bool:
    pieces: list[Values] = [chunk.columns.get(name) for chunk in table.chunks]
    if not all(isinstance(piece, pa.Array) and piece.type == pieces[0].type for piece in pieces):
        return False
    try:
        return pc.count_distinct(pa.chunked_array(pieces)).as_py() == len(table)
    except pa.ArrowNotImplementedError:  # lists, and other types that Arrow cannot count
        return False


def place_columns(raw: Chunk, places: Sequence[str], row_name: str, taken: Collection[str]) -> dict[str, Values]:
    """The row counts from 0 in its own file, as in error messages. Neither column takes a name in `taken`."""
    columns: dict[str, Values] = {}
    if ROW in places:
        columns[_unused_name(row_name, taken)] = np.asarray(raw.rows) - raw.origin.first_row
    if FILE in places:
        columns[_unused_name(FILE, [*taken, *raw.columns])] = pa.repeat(raw.origin.label, len(raw))
    return columns


def _unused_name(name: str, taken: Collection[str]) -> str:
    while name in taken:
        name = f"source_{name}"
    return name
