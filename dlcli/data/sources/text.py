"""A data file as text."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import IO, Self

from dlcli import charset
from dlcli.data.sources.files import DataFile
from dlcli.data.sources.reading import Reading
from dlcli.errors import InputError
from dlcli.events import log

DETECTION_BYTES = 16 << 20  # the first letter that is not ASCII may come late
SEARCH_BYTES = 1 << 20
ENCODING_ADVICE = "data.read.encoding (for new data: --read encoding=...)"
Line = tuple[int, str]  # its number from 1, and its text


@dataclass(frozen=True)
class TextFile:
    """A file and its encoding."""

    data: DataFile
    encoding: str

    @classmethod
    def of(cls, data: DataFile, reading: Reading) -> Self:
        if reading.stated.encoding:
            return cls(data, reading.stated.encoding)
        head = data.head(DETECTION_BYTES)
        if len(head) == DETECTION_BYTES:
            head = head[: head.rfind(b"\n")]  # so that no character is cut in two
        return cls(data, encoding_of(head, data.label, reading))

    @property
    def label(self) -> str:
        return self.data.label

    @contextmanager
    def open(self) -> Iterator[IO[str]]:
        """Every kind of line end is read as \\n."""
        with decoding(self.label), io.TextIOWrapper(self.data.open(), self.encoding) as text:
            yield text

    def first_lines(self, count: int, skip: int = 0) -> list[Line]:
        """Those that are not blank, among the `count` lines after the first `skip`."""
        with self.open() as text:
            lines = enumerate(islice(text, skip, skip + count), skip + 1)
            return [(number, line.rstrip("\n")) for number, line in lines if line.strip()]

    def may_contain(self, character: str) -> bool:
        """A search of the bytes, which is several times faster than decoding them."""
        byte = character.encode(self.encoding)[-1:]
        with self.data.open() as stream:
            return any(byte in block for block in iter(lambda: stream.read(SEARCH_BYTES), b""))


def encoding_of(raw: bytes, label: str, reading: Reading) -> str:
    if reading.stated.encoding:
        return reading.stated.encoding
    encoding = charset.detect(raw, reading.usual.encoding or "cp1252")
    if encoding is None:
        raise InputError(f"{label}: this is not text in UTF-8, UTF-16 or cp1252. If it is text, set {ENCODING_ADVICE}.")
    if encoding == "cp1252":
        log.info(f"{label}: read as cp1252; if letters look wrong, set {ENCODING_ADVICE}")
    return encoding


@contextmanager
def decoding(label: str) -> Iterator[None]:
    """Turn bytes that do not fit the encoding, or an unknown encoding, into a message."""
    try:
        yield
    except (UnicodeError, LookupError) as error:
        raise InputError(f"{label}: cannot decode the text ({error}). Set {ENCODING_ADVICE}.") from error
