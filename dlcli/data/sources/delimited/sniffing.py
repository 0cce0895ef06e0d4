"""Finds a file's dialect: what the config and the expected names leave open, CleverCSV's sniffer decides."""

import re

from dlcli.data.sources.delimited.dialect import DELIMITERS, NO_DELIMITER, Dialect
from dlcli.data.sources.delimited.quotes import check_quotes
from dlcli.data.sources.delimited.spaced_tables import find_spacing
from dlcli.data.sources.delimited.spacing import Spacing
from dlcli.data.sources.reading import Reading
from dlcli.data.sources.text import TextFile
from dlcli.errors import InputError

SAMPLE_LINES = 60
MAX_LINE_CHARACTERS = 2000  # the sniffer's time grows with its sample
FIRST_CHARACTERS = 200  # where the training file's delimiter counts, even if few lines have it
HEADER_LINES = 4  # how far under a title its header may be
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\s*')
_SINGLE_QUOTED = re.compile(rf"(^|[{DELIMITERS}]) *'", re.MULTILINE)


def sniff(file: TextFile, reading: Reading) -> Dialect | Spacing:
    stated = reading.stated
    lines = [text for _, text in file.first_lines(SAMPLE_LINES, stated.skip or 0)]
    sample = "".join(line[:MAX_LINE_CHARACTERS] + "\n" for line in lines)
    delimiters = _possible_delimiters(lines, sample, reading)
    if lines and _is_one_column(lines, reading):
        delimiters = [NO_DELIMITER]
    elif spacing := find_spacing(file, lines, delimiters, reading):
        return spacing
    delimiter, quote = _delimiter_and_quote(sample, _by_expected_names(delimiters, lines, reading))
    if stated.quote is not None:
        quote = stated.quote
    if delimiter in (quote, "\r", "\n") or not quote.isascii():
        raise InputError(
            f"{file.label}: cannot read with the delimiter {delimiter!r} and the quote {quote!r}."
            " Set data.read.delimiter or data.read.quote."
        )
    return check_quotes(file, Dialect(delimiter, quote), is_stated=stated.quote is not None)


def _possible_delimiters(lines: list[str], sample: str, reading: Reading) -> list[str]:
    if reading.stated.delimiter:
        return [reading.stated.delimiter]
    delimiters = [mark for mark in DELIMITERS if sum(mark in line for line in lines) > len(lines) / 2]
    if lines and (hint := _EXCEL_HINT.fullmatch(lines[0])):
        delimiters = [hint[1]]
    usual = reading.usual.delimiter
    if usual and (usual in delimiters or usual in sample[:FIRST_CHARACTERS]):
        return [usual]
    return delimiters


def _is_one_column(lines: list[str], reading: Reading) -> bool:
    """Whether the first line is an expected name, and not a title above a header that has the name again."""
    name = lines[0].strip().strip('"')
    if not reading.expected_among([name]):
        return False
    later = [[cell.strip(' "') for cell in re.split(f"[{DELIMITERS}]", line)] for line in lines[1:]]
    if name in reading.expected:
        return not any(name in cells for cells in later[:HEADER_LINES])
    return not any(map(reading.expected_among, later))


def _by_expected_names(delimiters: list[str], lines: list[str], reading: Reading) -> list[str]:
    """Of several delimiters, those that part the most of the expected names from each other."""
    if len(delimiters) < 2:
        return delimiters
    unquoted = [line.replace('"', "") for line in lines]
    hits = {mark: max(reading.expected_among(line.split(mark)) for line in unquoted) for mark in delimiters}
    return [mark for mark in delimiters if hits[mark] == max(hits.values())]


def _delimiter_and_quote(sample: str, delimiters: list[str]) -> tuple[str, str]:
    if not delimiters:
        delimiters = [next((mark for mark in DELIMITERS if mark in sample), ",")]
    may_quote_singly = '"' not in sample and _SINGLE_QUOTED.search(sample)
    if len(delimiters) == 1 and not may_quote_singly:
        return delimiters[0], '"'  # there is nothing to choose, and importing the sniffer would slow a small job
    from clevercsv import Sniffer

    sniffed = Sniffer().sniff(sample.replace("\0", ""), delimiters=delimiters)  # it refuses NUL
    if sniffed is None:
        return delimiters[0], '"'
    quote = "'" if may_quote_singly and sniffed.quotechar == "'" else '"'
    return sniffed.delimiter or delimiters[0], quote
