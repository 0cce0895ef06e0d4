"""Objects inside cells become columns of their own: {"heat": 60} in `sensor` is the column sensor.heat."""

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from dlcli.cells.printed import printed_value
from dlcli.cells.words import MISSING
from dlcli.data.sources.typed import from_arrow, from_objects
from dlcli.data.table import Chunk, Values

FIRST_CELLS = 100  # that show whether a column of text holds printed objects
MAX_PRINTED_KEYS = 1000  # more are data, such as the words of a text, and no names of columns


def flat_chunks(chunks: Iterable[Chunk], expected: Collection[str]) -> Iterator[Chunk]:
    """An `expected` column stays whole. Later chunks get the columns that earlier ones had."""
    wanted = set(expected)
    for chunk in chunks:
        spare = chunk.columns.keys() - wanted
        if spare:
            columns: dict[str, Values] = {}
            for name, values in chunk.columns.items():
                parts = _flat(name, values, wanted) if name in spare else {name: values}
                columns |= {part: parts[part] for part in parts if part == name or part not in chunk.columns}
            chunk = replace(chunk, columns=columns)
            wanted.update(columns)
        yield chunk


def _flat(name: str, values: Values, wanted: set[str]) -> dict[str, Values]:
    is_known_by_place = re.fullmatch(r"column_\d+", name)  # a file with no header must keep its number of columns
    if isinstance(values, np.ndarray) or name in wanted or is_known_by_place:
        return {name: values}
    inside = sorted(other for other in wanted if other.startswith(f"{name}."))
    objects = _printed_objects(values, bool(inside)) if pa.types.is_string(values.type) else values
    parts: dict[str, Values] = {}
    if pa.types.is_struct(objects.type):
        for key, child in zip(objects.type.names, objects.flatten(), strict=True):
            parts |= _flat(f"{name}.{key.strip()}", from_arrow(child), wanted)
    elif not inside or objects.is_null(nan_is_null=True).false_count:  # nulls alone stand for empty objects
        return {name: values}
    return parts | {other: pa.nulls(len(values)) for other in inside if other not in parts}


def _printed_objects(values: Any, is_expected: bool) -> Any:
    """The maps that the cells spell, if all of them do; else the cells as they are."""
    first = next((cell for cell in _cells(values[:FIRST_CELLS]) if cell), "")
    may_be_objects = first.startswith("{") if first else is_expected
    if not may_be_objects:
        return values
    with suppress(ValueError):
        objects = [printed_value(cell) if cell else {} for cell in _cells(values)]
        maps = [each for each in objects if isinstance(each, dict)]
        if len(maps) == len(objects) and (is_expected or _has_column_names(maps)):
            return from_objects(maps)
    return values


def _has_column_names(maps: list[dict[str, Any]]) -> bool:
    keys = {key for each in maps for key in each}
    return len(keys) <= max(MAX_PRINTED_KEYS, *map(len, maps))


def _cells(values: Any) -> Iterator[str | None]:
    return (None if cell.as_py() in MISSING else cell.as_py() for cell in values)
