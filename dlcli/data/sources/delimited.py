"""CSV and its dialects, plain or gzipped.

Python's csv module is the reference reader: it is strict and knows line numbers. Arrow reads the same rows many times
faster, so it takes the files whose quoting is regular, for as long as every row has the same number of fields.
"""

import csv
import gzip
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import IO, Any, cast

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from dlcli import charset
from dlcli.data.numbers import decimal_mark
from dlcli.data.sources import grid
from dlcli.data.sources.reading import Reading, shown
from dlcli.data.table import Chunk
from dlcli.errors import InputError
from dlcli.events import log

DELIMITERS = ",;\t|"
BLOCK_BYTES = 16 << 20
ARROW_BYTES = 4 << 20  # Arrow reads up to 32 blocks ahead
csv.field_size_limit(2**31 - 1)


def open_bytes(path: Path) -> IO[bytes]:
    return cast(IO[bytes], gzip.open(path)) if path.suffix.lower() == ".gz" else path.open("rb")


def encoding_of(path: Path, reading: Reading) -> str:
    if reading.stated.encoding:
        return reading.stated.encoding
    with open_bytes(path) as file:
        head = file.read(BLOCK_BYTES)
    encoding = charset.detect(
        head if len(head) < BLOCK_BYTES else head[: head.rfind(b"\n")], reading.usual.encoding or "cp1252"
    )
    if encoding is None:
        raise InputError(
            f"{shown(path)}: this is not text in UTF-8, UTF-16 or cp1252. If it is text, set data.read.encoding."
        )
    if encoding == "cp1252":
        log.info(f"{shown(path)}: read as cp1252; if letters look wrong, set data.read.encoding")
    return encoding


@dataclass(frozen=True)
class _File:
    path: Path
    encoding: str
    delimiter: str = ","
    quote: str = '"'

    def open(self, newline: str | None = None) -> IO[str]:
        return io.TextIOWrapper(open_bytes(self.path), self.encoding, newline=newline)

    def records(self) -> Iterator[grid.Record]:
        with self.open() as file:
            quoting: Any = {"quotechar": self.quote} if self.quote else {"quoting": csv.QUOTE_NONE}
            after_quote = re.compile(
                f'(?<="") +(?={re.escape(self.delimiter)}|$)|(?<=[^"]") +(?={re.escape(self.delimiter)}|$)'
            )
            lines = (after_quote.sub("", line) if '" ' in line else line for line in file)
            reader = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True, strict=True, **quoting)
            line = 1
            try:
                for cells in reader:
                    yield line, cells
                    line = reader.line_num + 1
            except csv.Error as error:
                raise _QuoteError(
                    f"{shown(self.path)}, line {line}: a quote opens here and does not close at the end of a value "
                    f"({error}). Fix the quote, or set data.read.quote to '' if no value is quoted."
                ) from error

    def is_regular(self) -> bool:
        """Whether each quote wraps a whole value on one line, so that every reader sees the same rows."""
        quote, delimiter = (f"\\x{{{ord(mark):x}}}" for mark in (self.quote or '"', self.delimiter))
        value = rf"({quote}([^{quote}\n]|{quote}{quote})*{quote}|[^{quote}{delimiter}\n]*)"
        with self.open() as file:
            while self.quote and (block := file.read(BLOCK_BYTES) + file.readline()):
                pattern = rf"^({value}[{delimiter}\n])*{value}$"
                if self.quote in block and not pc.match_substring_regex(pa.scalar(block), pattern).as_py():
                    return False
        return True


class _QuoteError(InputError):
    pass


def read(path: Path, reading: Reading) -> Iterator[Chunk]:
    label = shown(path)
    try:
        file = _dialect(_File(path, encoding_of(path, reading)), reading)
        regular = file.is_regular()
        if not regular and reading.stated.quote is None:
            file = _settle_quotes(file)
        sample = list(islice(file.records(), 50))
        sample = list(islice(file.records(), max(50, 20_000 // max((len(cells) for _, cells in sample), default=1))))
        layout = grid.find_layout(sample, reading, label)

        def body() -> Iterator[grid.Record]:
            return grid.body_records(file.records(), layout, label)

        cells = (cell.strip() for line, row in sample if line >= layout.first_line for cell in row)
        origin = reading.origin(
            path,
            decimal=decimal_mark(cells) or reading.usual.decimal,
            point_is_usual=file.delimiter != ";",
            line_of=lambda row: grid.line_of(body(), layout, row),
        )
        fields = next(len(cells) for line, cells in sample if line == layout.first_line)
        fast = _arrow_batches(file, layout, fields) if (regular or not file.quote) and layout.width > 1 else None
        yield from grid.to_chunks(_batches(fast, body(), layout), layout, origin)
    except (UnicodeError, LookupError) as error:
        raise InputError(f"{label}: cannot decode the text ({error}). Set data.read.encoding.") from error


def _dialect(file: _File, reading: Reading) -> _File:
    stated = reading.stated
    with file.open() as text:
        lines = [line for line in islice(text, stated.skip or 0, (stated.skip or 0) + 60) if line.strip()]
    sample = "".join(line[:2000].rstrip("\n") + "\n" for line in lines)
    everywhere = [mark for mark in DELIMITERS if sum(mark in line for line in lines) > len(lines) / 2]
    if lines and (named := re.fullmatch(r'"?sep=(.)"?\s*', lines[0])):
        everywhere = [named[1]]
    if stated.delimiter or reading.usual.delimiter in everywhere or (reading.usual.delimiter or "\0") in sample[:200]:
        everywhere = [stated.delimiter or reading.usual.delimiter or ","]
    if lines and (alone := lines[0].strip().strip('"')) in reading.expected and not _names_again(alone, lines[1:5]):
        everywhere = ["\x1f"]  # a single column, whatever its cells hold
    delimiter, quote = everywhere[0] if everywhere else next((mark for mark in DELIMITERS if mark in sample), ","), '"'
    if len(everywhere) > 1 or "'" in sample:
        from clevercsv import Sniffer

        if found := Sniffer().sniff(sample, delimiters=everywhere or [delimiter]):
            delimiter = found.delimiter or delimiter
            quote = "'" if found.quotechar == "'" and '"' not in sample else '"'
    return replace(file, delimiter=delimiter, quote=quote if stated.quote is None else stated.quote)


def _names_again(name: str, lines: list[str]) -> bool:
    """Whether a header follows, so that the name above it was a title."""
    return any(name in (cell.strip(' "\n') for cell in re.split(f"[{DELIMITERS}]", line)) for line in lines)


def _settle_quotes(file: _File) -> _File:
    """Tell quoted values from stray quotes, which would swallow the rows between them."""
    bare = replace(file, quote="")
    if len({len(cells) for _, cells in bare.records() if len(cells) > 1}) > 1:
        return file  # some values hold the delimiter, so quotes matter
    spans_lines = any(len(cells) == 1 and cells[0].strip() for _, cells in islice(bare.records(), 5, None))
    try:
        merged = next(
            (line for line, cells in file.records() if any("\n" in cell and file.delimiter in cell for cell in cells)),
            0,
        )
        list(map(len, file.records()))
    except _QuoteError:
        if spans_lines and file.delimiter != "\x1f":
            raise
        log.info(f"{shown(file.path)}: its quotes do not pair up, so they are read as ordinary characters")
        return bare
    if merged and not spans_lines:
        raise InputError(
            f"{shown(file.path)}, line {merged}: a quoted value spans lines that each look like a whole row. "
            "Set data.read.quote to '' if they are rows, or to '\"' if they are one value."
        )
    return file


def _batches(
    fast: Iterator[list[Any]] | None, records: Iterator[grid.Record], layout: grid.Layout
) -> Iterator[list[Any]]:
    done = 0
    if fast:
        try:
            for columns in fast:
                yield columns
                done += len(columns[0])
            return
        except pa.ArrowInvalid:
            records = islice(records, done, None)
    yield from grid.batches(records, layout)


def _arrow_batches(file: _File, layout: grid.Layout, fields: int) -> Iterator[list[Any]]:
    if fields < layout.width:
        raise pa.ArrowInvalid("a short row")
    names = [str(index) for index in range(fields)]
    encoding = "utf8" if file.encoding == "utf-8-sig" else file.encoding
    with pa.input_stream(file.path, "gzip" if file.path.suffix.lower() == ".gz" else None) as stream:
        for batch in arrow_csv.open_csv(
            stream,
            arrow_csv.ReadOptions(
                use_threads=False,
                block_size=max(ARROW_BYTES, 16_000 * fields),
                skip_rows=layout.first_line - 1,
                column_names=names,
                encoding=encoding,
            ),
            arrow_csv.ParseOptions(delimiter=file.delimiter, quote_char=file.quote or False, ignore_empty_lines=False),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        ):
            columns = batch.columns
            for index in set(range(fields)) - set(layout.names):
                if not all(map(grid.is_blank, columns[index].unique().to_pylist())):
                    raise pa.ArrowInvalid("a value in a column with no name")
            yield [columns[index] for index in layout.names]
