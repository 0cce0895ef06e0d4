"""CSV and its dialects, and tables that are set out with spaces.

Python's csv module is the reference reader: it is strict and knows line numbers. Arrow reads the same rows many times
faster, so it takes the files whose quoting is regular, for as long as every row has the same number of fields.
"""

import codecs
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv

from dlcli import charset
from dlcli.data.numbers import decimal_mark
from dlcli.data.sources.delimited.dialect import BLOCK_BYTES, TextFile, find_dialect, settle_quotes
from dlcli.data.sources.delimited.row_names import with_row_names
from dlcli.data.sources.files import DataFile
from dlcli.data.sources.grid import Layout, Record, is_blank, rows
from dlcli.data.sources.grid.layout import find_layout
from dlcli.data.sources.reading import Reading
from dlcli.data.table import Chunk
from dlcli.errors import InputError
from dlcli.events import log

ARROW_BYTES = 4 << 20
ARROW_BYTES_A_FIELD = 16_000  # so that a block of a very wide table still has many rows
SAMPLE_CELLS = 20_000
MIN_SAMPLE_ROWS = 50


def encoding_of(file: DataFile, reading: Reading) -> str:
    if reading.stated.encoding:
        return reading.stated.encoding
    head = file.head(BLOCK_BYTES)
    return detect_encoding(head if len(head) < BLOCK_BYTES else head[: head.rfind(b"\n")], file.label, reading)


def detect_encoding(raw: bytes, label: str, reading: Reading) -> str:
    if reading.stated.encoding:
        return reading.stated.encoding
    encoding = charset.detect(raw, reading.usual.encoding or "cp1252")
    if encoding is None:
        raise InputError(
            f"{label}: this is not text in UTF-8, UTF-16 or cp1252. If it is text, set data.read.encoding."
        )
    if encoding == "cp1252":
        log.info(f"{label}: read as cp1252; if letters look wrong, set data.read.encoding")
    return encoding


def read(data: DataFile, reading: Reading) -> Iterator[Chunk]:
    try:
        file = find_dialect(TextFile(data, encoding_of(data, reading)), reading)
        is_regular = not file.spacing and file.is_regular()
        if not is_regular and not file.spacing and reading.stated.quote is None:
            file = settle_quotes(file)
        file = with_row_names(file, list(islice(file.records(), MIN_SAMPLE_ROWS)), reading)
        sample = _sample(file)
        layout = find_layout(sample, reading, data.label)
        body = [cells for line, cells in sample if line >= layout.first_line]
        index = rows.LineIndex()
        origin = reading.origin(
            data,
            decimal=decimal_mark(cell.strip() for cells in body for cell in cells) or reading.usual.decimal,
            delimiter=file.delimiter,
            line_of=index.line_of,
        )
        fields = next((len(cells) for cells in body if cells), 0)
        if (is_regular or not file.quote) and layout.width <= fields:
            batches = _fast_batches(file, layout, fields)
        else:
            batches = rows.batches(file.records(), layout, data.label)
        yield from rows.to_chunks(batches, layout, origin, index, reading)
    except (UnicodeError, LookupError) as error:
        raise InputError(f"{data.label}: cannot decode the text ({error}). Set data.read.encoding.") from error


def _sample(file: TextFile) -> list[Record]:
    records = file.records()
    sample = list(islice(records, MIN_SAMPLE_ROWS))
    width = max((len(cells) for _, cells in sample), default=1)
    return sample + list(islice(records, max(SAMPLE_CELLS // max(width, 1) - len(sample), 0)))


def _fast_batches(file: TextFile, layout: Layout, fields: int) -> Iterator[rows.Batch]:
    """Arrow's, and the strict reader's from the first block that Arrow cannot take."""
    line = layout.first_line
    try:
        for block in _blocks(file, max(ARROW_BYTES, ARROW_BYTES_A_FIELD * fields), skip=line - 1):
            batch = _parsed(block, file, layout, fields, line)
            yield batch
            line += len(batch)
    except pa.ArrowInvalid:
        yield from rows.batches(file.records(), replace(layout, first_line=line), file.data.label)


def _blocks(file: TextFile, size: int, skip: int) -> Iterator[bytes]:
    """Whole lines in UTF-8, from after the first `skip`."""
    with file.data.open() as raw:
        is_utf8 = codecs.lookup(file.encoding).name.startswith("utf-8")
        stream = raw if is_utf8 else pa.transcoding_input_stream(pa.PythonFile(raw, "r"), file.encoding, "utf8")
        rest = b""
        for part, following in pairwise(chain(iter(lambda: stream.read(size), b""), [b""])):
            end = _last_line_end(part) if following else len(part)
            if not end:
                rest += part
                continue
            block = b"".join([rest, memoryview(part)[:end]])
            rest = part[end:]
            if skip:
                block = _after_lines(block, skip)
                skip = 0
            if block:
                yield block


def _last_line_end(part: bytes) -> int:
    """A \\r at the very end may be half of \\r\\n."""
    end = part.rfind(b"\n") + 1
    return max(end, part.rfind(b"\r", end, -1) + 1)


def _after_lines(block: bytes, count: int) -> bytes:
    ends = list(islice(re.finditer(rb"\r\n?|\n", block), count))
    if len(ends) < count:
        raise pa.ArrowInvalid("more than a block lies above the table")
    return block[ends[-1].end() :]


def _parsed(block: bytes, file: TextFile, layout: Layout, fields: int, line: int) -> rows.Batch:
    """In a regular file each line is one record, and Arrow gives a blank line as a row of empty cells."""
    names = [str(index) for index in range(fields)]
    table = arrow_csv.read_csv(
        pa.BufferReader(block),
        arrow_csv.ReadOptions(use_threads=False, block_size=len(block) + 1, column_names=names),
        arrow_csv.ParseOptions(delimiter=file.delimiter, quote_char=file.quote or False, ignore_empty_lines=False),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    columns = [values.chunk(0) if values.num_chunks == 1 else values.combine_chunks() for values in table.columns]
    for index in set(range(fields)) - set(layout.names):
        if not all(map(is_blank, columns[index].unique().to_pylist())):
            raise pa.ArrowInvalid("a value in a column with no name")
    is_blank_line = rows.rows_equal(columns, [""] * fields)
    if is_blank_line.any():
        is_blank_line = np.array([not text for text in block.splitlines()])
    return rows.Batch([columns[index] for index in layout.names], np.arange(line, line + len(table)), is_blank_line)
