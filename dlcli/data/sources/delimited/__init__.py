"""CSV in any dialect, and tables that are set out with spaces.

`sniffing` finds how the cells are set apart, `parser` or `spacing` splits the text, and `grid` finds the table in it.
"""

from collections.abc import Iterator
from itertools import islice

from dlcli.data.numbers import decimal_mark
from dlcli.data.sources.delimited import parser
from dlcli.data.sources.delimited.dialect import Dialect
from dlcli.data.sources.delimited.row_names import with_row_names
from dlcli.data.sources.delimited.sniffing import sniff
from dlcli.data.sources.delimited.spacing import Spacing
from dlcli.data.sources.files import DataFile
from dlcli.data.sources.grid import Layout, Record, common_width
from dlcli.data.sources.grid.batches import Batch, merge_batches, to_batches
from dlcli.data.sources.grid.chunks import LineIndex, to_chunks
from dlcli.data.sources.grid.layout import find_layout
from dlcli.data.sources.reading import Reading
from dlcli.data.sources.text import TextFile
from dlcli.data.table import Chunk

ARROW_BYTES = 4 << 20  # of text, parsed at a time
ARROW_BYTES_A_FIELD = 16_000  # so that a block of a very wide table still has many rows
SAMPLE_CELLS = 20_000  # that show the header and the decimal mark
MIN_SAMPLE_ROWS = 50


def read(data: DataFile, reading: Reading) -> Iterator[Chunk]:
    file = TextFile.of(data, reading)
    dialect = sniff(file, reading)
    sample = with_row_names(_sample(file, dialect), file, dialect, reading)
    layout = find_layout(sample, reading, file.label)
    body = [cells for line, cells in sample if line >= layout.first_line]
    decimal = decimal_mark(cell.strip() for cells in body for cell in cells)
    index = LineIndex()
    origin = reading.origin(
        data, decimal=decimal or reading.usual.decimal, delimiter=dialect.delimiter, line_of=index.line_of
    )
    if isinstance(dialect, Spacing):
        batches = to_batches(dialect.records(file), layout, file.label)
    else:
        # Every row may end with more delimiters than the table has columns.
        width = common_width(body) if body else 0
        batches = _batches(file, dialect, layout, max(width, layout.width))
    yield from to_chunks(batches, layout, origin, index, reading)


def _sample(file: TextFile, dialect: Dialect | Spacing) -> list[Record]:
    """The first records: many of a narrow table, and few of a wide one."""
    sample = _first_records(file, dialect, MIN_SAMPLE_ROWS)
    if len(sample) < MIN_SAMPLE_ROWS:
        return sample
    width = max(len(cells) for _, cells in sample)
    count = SAMPLE_CELLS // max(width, 1)
    return _first_records(file, dialect, count) if count > len(sample) else sample


def _first_records(file: TextFile, dialect: Dialect | Spacing, count: int) -> list[Record]:
    if isinstance(dialect, Spacing):
        return list(islice(dialect.records(file), count))
    return parser.first_records(file, dialect, count)


def _batches(file: TextFile, dialect: Dialect, layout: Layout, width: int) -> Iterator[Batch]:
    size = max(ARROW_BYTES, ARROW_BYTES_A_FIELD * width)
    for block in dialect.blocks(file, size, layout.first_line):
        yield merge_batches(parser.parse(block, dialect, width), layout, file.label)
