"""A sheet's cells as text, and as columns that keep their types."""

import datetime
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from dlcli.cells.words import PADDING
from dlcli.data.sources.typed import from_objects
from dlcli.data.table import Values

DIGITS = 15  # what Excel keeps of a number; the rest is noise from its formulas


def cell_text(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:.{DIGITS}g}"
    if isinstance(cell, datetime.timedelta):
        return cell_text(cell.total_seconds())
    return cell.isoformat() if isinstance(cell, datetime.date | datetime.time) else str(cell)


def typed_column(cells: list[Any], texts: Values | None) -> Values:
    """`texts` are the same cells, trimmed and rounded, which saves a column of one type from doing that again."""
    kinds = set(map(type, cells))
    if len(kinds) > 1:
        kinds = {type(cell) for cell in cells if cell != ""}
    if texts is not None and kinds in ({str}, {float}):
        filled = pc.if_else(pc.equal(texts, ""), None, texts)
        if kinds == {str}:
            return filled
        with suppress(pa.ArrowInvalid):
            return filled.cast(pa.int64())
        numbers = filled.cast(pa.float64())
        if pc.max(pc.abs(numbers)).as_py() < 10**DIGITS:  # a longer whole number keeps every digit
            return numbers
    values = [_value(cell) for cell in cells]
    if any(isinstance(value, datetime.datetime) for value in values):  # a time of midnight comes as a bare date
        midnight = datetime.time()
        values = [datetime.datetime.combine(day, midnight) if type(day) is datetime.date else day for day in values]
    return from_objects(values)


def _value(cell: Any) -> Any:
    if isinstance(cell, str):
        return cell.strip(PADDING) or None
    if not isinstance(cell, float):
        return cell
    number = cell if cell.is_integer() else float(cell_text(cell))
    return int(number) if number.is_integer() and abs(number) < 2**63 else number
