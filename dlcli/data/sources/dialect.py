"""How a text file sets its cells apart: delimiters, quotes and row names."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc

from dlcli.data.sources.files import DataFile
from dlcli.data.sources.grid import Record, is_blank, is_figure
from dlcli.data.sources.reading import Reading
from dlcli.data.sources.spaces import Line, Spacing, find_spacing
from dlcli.errors import InputError
from dlcli.events import log

DELIMITERS = ",;\t|"
NO_DELIMITER = "\x1f"  # a single column, whatever its cells hold
BLOCK_BYTES = 16 << 20
SAMPLE_LINES = 60
ALIGNMENT_BYTES = 1 << 18  # a wide sample, since only the longest values show where a column ends
csv.field_size_limit(2**31 - 1)


class QuoteError(InputError):
    """A quote that does not close."""


@dataclass(frozen=True)
class TextFile:
    """A file, and how to split it into records."""

    data: DataFile
    encoding: str
    delimiter: str = ","
    quote: str = '"'
    escapes_quotes: bool = False  # as \\" and not as ""
    spacing: Spacing | None = None  # in place of the delimiter
    short_header_line: int = 0  # of a header that has no field for the row names

    def open(self) -> IO[str]:
        return io.TextIOWrapper(self.data.open(), self.encoding)

    def records(self) -> Iterator[Record]:
        with self.open() as file:
            records = self.spacing.records(file, self.data.label) if self.spacing else self._csv_records(file)
            if self.short_header_line:
                records = ((line, ["", *cells] if line == self.short_header_line else cells) for line, cells in records)
            yield from records

    def _csv_records(self, file: IO[str]) -> Iterator[Record]:
        quoting: Any = {"quotechar": self.quote} if self.quote else {"quoting": csv.QUOTE_NONE}
        at_end = f"(?={re.escape(self.delimiter)}|$)"
        after_quote = re.compile(f'(?<="") +{at_end}|(?<=[^"]") +{at_end}')
        lines = (after_quote.sub("", line) if '" ' in line else line for line in file)
        if self.escapes_quotes:
            lines = (line.replace('\\"', '""') for line in lines)
        reader = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True, strict=True, **quoting)
        line = 1
        try:
            for cells in reader:
                yield line, cells
                line = reader.line_num + 1
        except csv.Error as error:
            raise QuoteError(
                f"{self.data.label}, line {line}: a quote opens here and does not close at the end of a value "
                f"({error}). Fix the quote, or set data.read.quote to '' if no value is quoted."
            ) from error

    def blocks(self) -> Iterator[str]:
        """The text, in large pieces of whole lines."""
        with self.open() as file:
            while block := file.read(BLOCK_BYTES) + file.readline():
                yield block

    def is_regular(self) -> bool:
        """Whether each quote wraps a whole value on one line, so that every reader sees the same rows."""
        if not self.quote:
            return True
        quote, delimiter = (f"\\x{{{ord(mark):x}}}" for mark in (self.quote, self.delimiter))
        value = rf"({quote}([^{quote}\n]|{quote}{quote})*{quote}|[^{quote}{delimiter}\n]*)"
        pattern = rf"^({value}[{delimiter}\n])*{value}$"
        return all(
            self.quote not in block or pc.match_substring_regex(pa.scalar(block), pattern).as_py()
            for block in self.blocks()
        )

    def quotes_pair_up(self) -> bool:
        try:
            for _ in self.records():
                pass
        except QuoteError:
            return False
        return True


def find_dialect(file: TextFile, reading: Reading) -> TextFile:
    stated, usual = reading.stated, reading.usual
    lines = [text for _, text in _first_lines(file, stated.skip or 0, SAMPLE_LINES)]
    sample = "".join(line[:2000] + "\n" for line in lines)
    everywhere = [mark for mark in DELIMITERS if sum(mark in line for line in lines) > len(lines) / 2]
    if lines and (named := re.fullmatch(r'"?sep=(.)"?\s*', lines[0])):
        everywhere = [named[1]]
    if stated.delimiter or usual.delimiter in everywhere or (usual.delimiter or "\0") in sample[:200]:
        everywhere = [stated.delimiter or usual.delimiter or ","]
    alone = lines[0].strip().strip('"') if lines else ""
    if reading.expected_among([alone]) and not _names_again(alone, lines[1:5]):
        everywhere = [NO_DELIMITER]
    elif spacing := _spacing(file, lines, everywhere, reading):
        return replace(file, spacing=spacing)
    delimiter = everywhere[0] if everywhere else next((mark for mark in DELIMITERS if mark in sample), ",")
    quote = '"'
    if len(everywhere) > 1 or "'" in sample:
        from clevercsv import Sniffer

        if sniffed := Sniffer().sniff(sample, delimiters=everywhere or [delimiter]):
            delimiter = sniffed.delimiter or delimiter
            quote = "'" if sniffed.quotechar == "'" and '"' not in sample else '"'
    return replace(file, delimiter=delimiter, quote=quote if stated.quote is None else stated.quote)


def _first_lines(file: TextFile, skip: int, count: int | None) -> list[Line]:
    """The lines that are not blank, among `count` lines or else the first `ALIGNMENT_BYTES`."""
    with file.open() as text:
        rest = islice(text, skip, None if count is None else skip + count)
        lines = []
        size = 0
        for number, line in enumerate(rest, skip + 1):
            if line.strip():
                lines.append((number, line.rstrip("\n")))
            size += len(line)
            if count is None and size > ALIGNMENT_BYTES and len(lines) > 2:
                break
    return lines


def _names_again(name: str, lines: list[str]) -> bool:
    """Whether a header follows, so that the name above it was a title."""
    return any(name in (cell.strip(' "\n') for cell in re.split(f"[{DELIMITERS}]", line)) for line in lines)


def _spacing(file: TextFile, lines: list[str], everywhere: list[str], reading: Reading) -> Spacing | None:
    """How spaces or runs of tabs set the columns apart, if no delimiter explains the lines."""
    stated = reading.stated
    if not lines or stated.delimiter not in (None, " ") or stated.quote not in (None, '"'):
        return None
    marks = [mark for mark in everywhere if mark not in " \t"]
    if "\t" in everywhere and not _has_runs_of_tabs(lines, reading):
        return None
    if marks:  # they may be decimal commas, or within texts. Then the header has none, and holds the names
        is_delimited = any(
            reading.expected_among(re.split(f'[{DELIMITERS}"]', line)) for line in lines if marks[0] in line
        )
        if is_delimited or any(mark in lines[0] for mark in marks):
            return None
    return find_spacing(_first_lines(file, stated.skip or 0, None), reading, needs_names=bool(marks))


def _has_runs_of_tabs(lines: list[str], reading: Reading) -> bool:
    """Whether tabs only pad the values. In a file where each tab is a delimiter, every row has as many."""
    rows = [line.split("\t") for line in lines if "\t" in line]
    header = rows[0] if reading.expected_among(rows[0]) else None
    body = rows[1:] if header else rows
    if len({len(cells) for cells in body}) > 1:
        return len({"\t".join(cells).rstrip().count("\t") for cells in rows}) > 1
    is_padded = any(not all(cells) for cells in rows) and len({len(list(filter(None, cells))) for cells in rows}) == 1
    has_nameless_values = header and any(
        cell and (index >= len(header) or not header[index]) for cells in body for index, cell in enumerate(cells)
    )
    return is_padded and bool(has_nameless_values) and bool(header and header[0])


def settle_quotes(file: TextFile) -> TextFile:
    """Tell quoted values from stray quotes, which would swallow the rows between them."""
    if any('\\"' in block for block in file.blocks()) and not file.quotes_pair_up():
        escaped = replace(file, escapes_quotes=True)
        if escaped.quotes_pair_up():
            return escaped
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
    except QuoteError:
        if spans_lines and file.delimiter != NO_DELIMITER:
            raise
        log.info(f"{file.data.label}: its quotes do not pair up, so they are read as ordinary characters")
        return bare
    if merged and not spans_lines:
        raise InputError(
            f"{file.data.label}, line {merged}: a quoted value spans lines that each look like a whole row. "
            "Set data.read.quote to '' if they are rows, or to '\"' if they are one value."
        )
    return file


def with_row_names(file: TextFile, sample: list[Record], reading: Reading) -> TextFile:
    """R and pandas write a header that is one field short, over rows that start with their names."""
    rows = [
        (line, cells) for line, cells in sample if line > (reading.stated.skip or 0) and not all(map(is_blank, cells))
    ]
    if file.spacing:
        rows = [row for row in rows if row[0] >= file.spacing.first_line]
    if len(rows) < 2 or reading.stated.header is False:
        return file
    (line, head), *body = rows
    grid = [cells for _, cells in body]
    if len(grid[0]) != len(head) + 1 or all(is_blank(cells[-1]) for cells in grid):
        return file
    if reading.expected and (not reading.expected_among(head) or reading.expected_among(grid[0]) > 1):
        return file  # a title
    names = [cells[0].strip() for cells in grid]
    if not all(names) or len(set(names)) < len(names) or reading.expected_among(names[:1]):
        return file
    is_quoted = all(text.startswith('"') for _, text in _first_lines(file, line - 1, 2))
    counts = all(map(str.isdecimal, names))
    if not is_quoted and not (counts and "column_1" in reading.expected):
        # Otherwise, a delimiter in a value or an unnamed last column would shift every name by one.
        has_own_id = re.fullmatch(r"(?i)(.*[ _])?(id|index|no)", head[0].strip()) and not _are_distinct(grid, 1)
        rises = counts and all(int(a) < int(b) for a, b in pairwise(names))
        is_comma = file.delimiter == "," and not file.spacing
        is_plausible = rises if is_comma else counts or not any(map(is_figure, names))
        if has_own_id or not is_plausible or len(grid) < 3 or len(head) < 2:
            return file
    log.info(f"{file.data.label}: the header is one field short, so each row's first field is its name, column_1")
    return replace(file, short_header_line=line)


def _are_distinct(grid: list[list[str]], index: int) -> bool:
    return len({cells[index] for cells in grid if index < len(cells)}) == len(grid)
