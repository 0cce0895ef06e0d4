"""How a text file sets its cells apart: delimiters and quotes."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc

from dlcli.data.sources.delimited.spaces import Line, Spacing, find_spacing, has_spaced_figures
from dlcli.data.sources.files import DataFile
from dlcli.data.sources.grid import Record
from dlcli.data.sources.reading import Reading
from dlcli.errors import InputError
from dlcli.events import log

DELIMITERS = ",;\t|"
NO_DELIMITER = "\x1f"  # a single column, whatever its cells hold
BLOCK_BYTES = 16 << 20
SEARCH_BYTES = 1 << 20
SAMPLE_LINES = 60
ALIGNMENT_CHARACTERS = 1 << 17  # a wide sample, since only the longest values show where a column ends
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
        lines = _without_padding(file, self.delimiter)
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

    def may_hold(self, character: str) -> bool:
        """A search of the bytes, which is several times faster than decoding them."""
        mark = character.encode(self.encoding)[-1:]
        with self.data.open() as stream:
            return any(mark in block for block in iter(lambda: stream.read(SEARCH_BYTES), b""))

    def is_regular(self) -> bool:
        """Whether each quote wraps a whole value on one line, so that every reader sees the same rows."""
        if not self.quote or not self.may_hold(self.quote):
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


def _without_padding(file: IO[str], delimiter: str) -> Iterator[str]:
    """Its lines, less the spaces between a closing quote and the delimiter, which the csv module would refuse."""
    quoted = re.compile(rf'("(?:[^"]|"")*+(?:"|\Z))(?: +(?={re.escape(delimiter)}|$))?')
    opening = ""  # a quote, while a value goes on from the line above
    for line in file:
        yield quoted.sub(r"\1", opening + line)[len(opening) :] if '" ' in line else line
        if line.count('"') % 2:
            opening = "" if opening else '"'


def _by_expected_names(marks: list[str], lines: list[str], reading: Reading) -> list[str]:
    """Of several marks, those that part the most of the expected names from each other."""
    if len(marks) < 2:
        return marks
    hits = {mark: max(reading.expected_among(line.replace('"', "").split(mark)) for line in lines) for mark in marks}
    return [mark for mark in marks if hits[mark] == max(hits.values())]


def find_dialect(file: TextFile, reading: Reading) -> TextFile:
    stated, usual = reading.stated, reading.usual
    lines = [text for _, text in first_lines(file, stated.skip or 0, SAMPLE_LINES)]
    sample = "".join(line[:2000] + "\n" for line in lines)
    everywhere = [mark for mark in DELIMITERS if sum(mark in line for line in lines) > len(lines) / 2]
    if lines and (named := re.fullmatch(r'"?sep=(.)"?\s*', lines[0])):
        everywhere = [named[1]]
    if stated.delimiter or usual.delimiter in everywhere or (usual.delimiter or "\0") in sample[:200]:
        everywhere = [stated.delimiter or usual.delimiter or ","]
    if lines and _is_one_column(lines, reading):
        everywhere = [NO_DELIMITER]
    elif spacing := _spacing(file, lines, everywhere, reading):
        return replace(file, spacing=spacing)
    everywhere = _by_expected_names(everywhere, lines, reading)
    delimiter = everywhere[0] if everywhere else next((mark for mark in DELIMITERS if mark in sample), ",")
    quote = '"'
    if len(everywhere) > 1 or "'" in sample:
        from clevercsv import Sniffer

        if sniffed := Sniffer().sniff(sample, delimiters=everywhere or [delimiter]):
            delimiter = sniffed.delimiter or delimiter
            quote = "'" if sniffed.quotechar == "'" and '"' not in sample else '"'
    return replace(file, delimiter=delimiter, quote=quote if stated.quote is None else stated.quote)


def first_lines(file: TextFile, skip: int, count: int) -> list[Line]:
    """Those that are not blank, among the `count` lines after the first `skip`."""
    with file.open() as text:
        lines = enumerate(islice(text, skip, skip + count), skip + 1)
        return [(number, line.rstrip("\n")) for number, line in lines if line.strip()]


def _is_one_column(lines: list[str], reading: Reading) -> bool:
    """Whether the first line is an expected name, and not a title above a header that has the name again."""
    name = lines[0].strip().strip('"')
    if not reading.expected_among([name]):
        return False
    later = [[cell.strip(' "') for cell in re.split(f"[{DELIMITERS}]", line)] for line in lines[1:]]
    if name in reading.expected:
        return not any(name in cells for cells in later[:4])
    return not any(map(reading.expected_among, later))


def _spacing(file: TextFile, lines: list[str], everywhere: list[str], reading: Reading) -> Spacing | None:
    """How spaces or runs of tabs set the columns apart, if no delimiter explains the lines."""
    stated = reading.stated
    if stated.delimiter not in (None, " ") or stated.quote not in (None, '"'):
        return None
    if not any(len(line.split()) > 1 for line in lines):
        return None
    if "\t" in everywhere and not (_has_runs_of_tabs(lines, reading) or has_spaced_figures(lines)):
        return None
    # Other delimiters may be decimal commas, or lie within texts. Then they are in no line that holds the names.
    marks = [mark for mark in everywhere if not mark.isspace()]
    headers = [line for line in lines if reading.expected_among(re.split(f'[{DELIMITERS}"]', line))]
    if any(mark in line for mark in marks for line in (lines[0], *headers)):
        return None
    count = max(ALIGNMENT_CHARACTERS // max(map(len, lines)), SAMPLE_LINES)
    return find_spacing(first_lines(file, stated.skip or 0, count), reading, needs_names=bool(marks))


def _has_runs_of_tabs(lines: list[str], reading: Reading) -> bool:
    """Whether tabs only pad the values. In a file where each tab is a delimiter, every row has as many."""
    rows = [line.split("\t") for line in lines if "\t" in line.strip()]
    start = next((index for index, cells in enumerate(rows) if reading.expected_among(cells)), None)
    body = rows if start is None else rows[start + 1 :]
    if len({len(cells) for cells in body}) > 1:
        return len({"\t".join(cells).rstrip().count("\t") for cells in rows[start:]}) > 1
    if start is None or not rows[start][0]:
        return False
    named = {index for index, name in enumerate(rows[start]) if name}
    filled = [{index for index, cell in enumerate(cells) if cell} for cells in body]
    return all(len(places) == len(named) for places in filled) and any(places != named for places in filled)


def settle_quotes(file: TextFile) -> TextFile:
    """Tell quoted values from stray quotes, which would swallow the rows between them."""
    has_escapes = file.may_hold("\\") and any('\\"' in block for block in file.blocks())
    if has_escapes and not file.quotes_pair_up():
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
