"""Tells quoted values from stray quotes, which would swallow the rows between them.

A sniffer sees only the first lines, and the first stray quote may come anywhere. So this reads the whole file.
"""

from dataclasses import replace

from dlcli.data.sources.delimited import parser
from dlcli.data.sources.delimited.dialect import CHECK_CHARACTERS, NO_DELIMITER, Dialect
from dlcli.data.sources.grid.batches import records_of
from dlcli.data.sources.text import TextFile
from dlcli.errors import InputError
from dlcli.events import log

TITLE_LINES = 5  # these need no delimiter


def check_quotes(file: TextFile, dialect: Dialect, is_stated: bool) -> Dialect:
    """The simplest form of the dialect that fits the file. If none does, one whose blocks name the faulty line."""
    if not dialect.quote or not file.may_contain(dialect.quote):
        return dialect
    lenient = replace(dialect, is_multiline=True, is_padded=dialect.delimiter != " ")
    forms = [dialect, replace(lenient, is_multiline=False), replace(lenient, is_padded=False), lenient]
    if is_stated:
        return next((form for form in forms if form.fits(file)), lenient)
    for form in forms:
        if form.fits(file):
            _refuse_merged_rows(file, form)
            return form
    escaped = replace(lenient, has_backslashes=True)
    if escaped.fits(file):
        return escaped
    if _is_each_line_a_row(file, dialect.delimiter):
        log.info(f"{file.label}: its quotes do not pair up, so they are read as ordinary characters")
        return replace(dialect, quote="")
    return lenient


def _is_each_line_a_row(file: TextFile, delimiter: str) -> bool:
    """Whether the lines have one number of delimiters, so that the table needs no quotes."""
    if delimiter == NO_DELIMITER:
        return True
    counts = set()
    with file.open() as text:
        for number, line in enumerate(text, 1):
            if delimiter in line:
                counts.add(line.count(delimiter))
            elif number > TITLE_LINES and line.strip():
                return False
            if len(counts) > 1:
                return False
    return True


def _refuse_merged_rows(file: TextFile, dialect: Dialect) -> None:
    """Two stray quotes pair up, and make one value of the rows between them."""
    if not dialect.is_multiline or dialect.delimiter == NO_DELIMITER:
        return
    if not _is_each_line_a_row(file, dialect.delimiter):
        return
    for block in dialect.blocks(file, CHECK_CHARACTERS):
        for line, cells in records_of(parser.parse(block, dialect, likely_width=1)):
            if any("\n" in cell and dialect.delimiter in cell for cell in cells):
                raise InputError(
                    f"{file.label}, line {line}: a quoted value spans lines that each look like a whole row. "
                    "Set data.read.quote to '' if they are rows, or to '\"' if they are one value."
                )
