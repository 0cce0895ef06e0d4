"""Splits delimited text into cells, with Arrow's parser, and keeps the line of every record."""

import statistics
from collections.abc import Iterator
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from dlcli.data.sources.delimited.dialect import NO_DELIMITER, Block, Dialect
from dlcli.data.sources.grid import Record
from dlcli.data.sources.grid.batches import Batch, records_of, rows_equal
from dlcli.data.sources.text import TextFile
from dlcli.data.table import Array


def first_records(file: TextFile, dialect: Dialect, count: int) -> list[Record]:
    lines = [text for _, text in file.first_lines(count)]
    likely_width = statistics.mode(text.count(dialect.delimiter) + 1 for text in lines) if lines else 1
    size = sum(map(len, lines)) + count  # with their line ends
    records: list[Record] = []
    for block in dialect.blocks(file, size):
        records += records_of(parse(block, dialect, likely_width))
        if len(records) >= count:
            break
    return records[:count]


def parse(block: Block, dialect: Dialect, likely_width: int) -> list[Batch]:
    """One batch for each number of fields. It is quickest where every record has the likely number."""
    columns, skipped = _read_csv(block.raw, dialect, likely_width)
    is_skipped = np.zeros(len(columns[0]) + len(skipped), bool)
    is_skipped[[row.number - 1 for row in skipped]] = True

    lines = np.arange(block.first_line, block.first_line + len(is_skipped))
    if dialect.is_multiline:
        line_ends = np.zeros(len(lines), int)  # within each record
        line_ends[is_skipped] = [row.text.count("\n") for row in skipped]
        line_ends[~is_skipped] = sum(pc.count_substring(values, "\n").to_numpy() for values in columns)
        lines += np.cumsum(line_ends) - line_ends

    parsed_lines = lines[~is_skipped]
    batch = Batch(columns, parsed_lines, _are_blank_lines(columns, parsed_lines, block))
    return [batch, *_parse_skipped(skipped, lines[is_skipped], dialect)]


def _read_csv(raw: bytes, dialect: Dialect, width: int) -> tuple[list[Any], list[Any]]:
    """The columns of text, and Arrow's account of each record that has another number of fields."""
    if not dialect.delimiter.isascii():  # Arrow's delimiter is one byte
        raw = raw.replace(dialect.delimiter.encode(), NO_DELIMITER.encode())
        columns, skipped = _read_csv(raw, replace(dialect, delimiter=NO_DELIMITER), width)
        return [pc.replace_substring(values, NO_DELIMITER, dialect.delimiter) for values in columns], skipped
    skipped = []

    def skip(row: Any) -> str:
        skipped.append(row)
        return "skip"

    names = [str(position) for position in range(width)]
    table = arrow_csv.read_csv(
        pa.BufferReader(raw),
        # Only on one thread does Arrow know the number of a row that it skips.
        arrow_csv.ReadOptions(use_threads=False, block_size=len(raw) + 1, column_names=names),
        arrow_csv.ParseOptions(
            delimiter=dialect.delimiter,
            quote_char=dialect.quote or False,
            newlines_in_values=dialect.is_multiline,
            ignore_empty_lines=False,
            invalid_row_handler=skip,
        ),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
    )
    columns = [values.chunk(0) if values.num_chunks == 1 else values.combine_chunks() for values in table.columns]
    return columns, skipped


def _are_blank_lines(columns: list[Any], lines: Array, block: Block) -> Array:
    """Arrow gives empty cells for a blank line, just as for a line of delimiters."""
    is_empty = rows_equal(columns, [""] * len(columns))
    if not is_empty.any():
        return is_empty
    is_blank = np.array([not text for text in block.raw.split(b"\n")])
    return is_blank[lines - block.first_line]


def _parse_skipped(skipped: list[Any], lines: Array, dialect: Dialect) -> Iterator[Batch]:
    widths = np.array([row.actual_columns for row in skipped], int)
    for width in set(widths.tolist()):
        has_width = widths == width
        text = "".join(f"{row.text}\n" for row in compress(skipped, has_width))
        columns, _ = _read_csv(text.encode(), dialect, width)
        yield Batch(columns, lines[has_width], is_blank_line=np.zeros(has_width.sum(), bool))
