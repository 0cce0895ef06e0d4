"""Weka's ARFF files, dense or sparse."""

import datetime
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pyarrow as pa

from dlcli.data.sources.files import DataFile
from dlcli.data.sources.grid.chunks import LineIndex
from dlcli.data.sources.reading import Reading, chunk_rows
from dlcli.data.sources.text import Line, TextFile
from dlcli.data.table import Chunk
from dlcli.errors import InputError

Lines = Iterator[Line]
_QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
_VALUE = re.compile(rf"""[ \t]*((?:\d+\s+)?(?:{_QUOTED})|[^,]*?)[ \t]*(,|(?:(?<![^\s'"])%.*)?$)""")
_ATTRIBUTE = re.compile(rf"(?i)@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\{{.*\}}|\w+)\s*({_QUOTED}|[^\s%]*)")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
# Java's date patterns, as strptime's.
_DATE_FIELDS = {"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "EEEE": "%A", "EEE": "%a"}
_DATE_LETTERS = dict(zip("yMdHhmsSaZX", "YmdHIMSfpzz", strict=True))


@dataclass(frozen=True)
class Attribute:
    """A column, as the header declares it."""

    name: str
    is_nominal: bool = False
    omitted: str = "0"  # its value in a sparse row that leaves it out
    date_format: str | None = None


def read(file: DataFile, reading: Reading) -> Iterator[Chunk]:
    with TextFile.of(file, reading).open() as stream:
        stripped = enumerate(map(str.strip, stream), 1)
        lines = ((line, text) for line, text in stripped if text and not text.startswith("%"))
        yield from _chunks(lines, file, reading)


def _chunks(lines: Lines, file: DataFile, reading: Reading) -> Iterator[Chunk]:
    attributes = _header(lines, file.label)
    names = [attribute.name for attribute in attributes]
    index = LineIndex()
    nominal = frozenset(attribute.name for attribute in attributes if attribute.is_nominal)
    origin = reading.origin(file, decimal=".", line_of=index.line_of, categories=nominal)
    count = 0
    while part := list(islice(lines, chunk_rows(len(attributes)))):
        rows = range(count, count + len(part))
        index.add(np.asarray(rows), np.array([line for line, _ in part]))
        cells = zip(*(_row(text, attributes, f"{file.label}, line {line}") for line, text in part), strict=True)
        columns = {name: pa.array(values, pa.string()) for name, values in zip(names, cells, strict=True)}
        yield Chunk(columns, rows, origin)
        count = rows.stop


def _header(lines: Lines, label: str) -> list[Attribute]:
    attributes: dict[str, Attribute] = {}
    for line, text in lines:
        if text.lower().startswith("@data") and attributes:
            return list(attributes.values())
        if not text.lower().startswith("@relation"):
            attribute = _attribute(text, f"{label}, line {line}")
            if attribute.name in attributes:
                raise InputError(f"{label}, line {line}: two attributes are called '{attribute.name}'. Rename one.")
            attributes[attribute.name] = attribute
    raise InputError(f"{label}: this ARFF file has no @data line, so it is cut short or has no rows.")


def _attribute(text: str, place: str) -> Attribute:
    match = _ATTRIBUTE.match(text)
    if not match:
        raise InputError(f"{place}: expected '@attribute NAME TYPE' in this ARFF header, found {text[:40]!r}.")
    name = _unquoted(match[1]).strip()
    kind = match[2].lower()
    if kind.startswith("{"):
        return Attribute(name, is_nominal=True, omitted=_unquoted(_values(match[2][1:-1])[0]))
    if kind == "date":
        return Attribute(name, omitted="", date_format=_date_format(_unquoted(match[3])) or None)
    if kind not in ("numeric", "real", "integer", "string"):
        raise InputError(f"{place}: '{name}' is of the type {kind}, which is not read. Save the table as CSV.")
    return Attribute(name, omitted="" if kind == "string" else "0")


def _date_format(pattern: str) -> str:
    def translate(match: re.Match[str]) -> str:
        field = match[0]
        if field.startswith("'"):
            return field.strip("'")
        return _DATE_FIELDS.get(field) or f"%{_DATE_LETTERS.get(field[0], '!')}"

    return re.sub(r"'[^']*'|([A-Za-z])\1*", translate, pattern)


def _values(text: str) -> list[str]:
    """The values between commas, still quoted, up to any comment."""
    if not any(mark in text for mark in "'\"%"):
        return [value.strip() for value in text.split(",")]
    values = []
    for match in _VALUE.finditer(text):
        values.append(match[1])
        if match[2] != ",":
            break
    return values


def _unquoted(value: str) -> str:
    if len(value) < 2 or value[0] not in "'\"" or value[-1] != value[0]:
        return value
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), value[1:-1])


def _row(text: str, attributes: list[Attribute], place: str) -> list[str]:
    if re.search(r",\s*\{[\d.]+\}$", text):
        raise InputError(f"{place}: a row's weight in braces is not read. Make it an attribute, for data.weight.")
    values = _sparse_values(text, attributes, place) if text.startswith("{") else _values(text)
    if len(values) == 1 < len(attributes):  # Weka also takes tabs and spaces
        values = re.findall(rf"{_QUOTED}|\S+", text)
    if len(values) == len(attributes) + 1 and not values[-1]:
        values.pop()
    if len(values) != len(attributes):
        raise InputError(f"{place}: expected {len(attributes)} values, found {len(values)}. Quote those with a comma.")
    return [_cell(value, attribute, place) for value, attribute in zip(values, attributes, strict=True)]


def _sparse_values(text: str, attributes: list[Attribute], place: str) -> list[str]:
    values = [attribute.omitted for attribute in attributes]
    inner, brace, _ = text[1:].rpartition("}")
    for entry in filter(None, _values(inner if brace else "?")):
        match = re.fullmatch(r"(\d+)\s+(.+)", entry)
        if not match or int(match[1]) >= len(values):
            raise InputError(f"{place}: expected a sparse row, {{INDEX VALUE, ...}}, with indices below {len(values)}.")
        values[int(match[1])] = match[2]
    return values


def _cell(value: str, attribute: Attribute, place: str) -> str:
    cell = "" if value == "?" else _unquoted(value).strip()
    if not cell or not attribute.date_format:
        return cell
    try:
        return datetime.datetime.strptime(cell, attribute.date_format).isoformat()
    except (ValueError, re.error) as error:
        raise InputError(f"{place}, column '{attribute.name}': {cell!r} is no date in its declared format.") from error
