"""How much work a request is, known before any of it is done."""

from dataclasses import dataclass

import numpy as np

from dlcli.data.table import Chunk, is_binary
from dlcli.encoding.encoding import Encoding
from dlcli.errors import InputError

MAX_ANSWER_VALUES = 1_200_000  # the most rows of a request, with ten classes: some 35 MB of JSON
MAX_CONTAINERS = 2_500_000  # JSON lists and objects, at 70 bytes each; the largest body of RGB pixels has fewer
PIECE_PIXELS = 16_000_000  # a request's images are decoded in pieces of no more, or else one at a time


@dataclass(frozen=True)
class Work:
    """A request's rows, in the pieces that are predicted together."""

    pieces: list[tuple[Chunk, int]]  # each with the pixels of its image files
    values: int  # in the answer

    @property
    def pixels(self) -> int:
        return sum(pixels for _, pixels in self.pieces)


def require_parsable(text: bytes | str) -> None:
    """Nothing but brackets would take 25 times its size once parsed."""
    content = text if isinstance(text, bytes) else text.encode(errors="replace")
    if content.count(b"[") + content.count(b"{") > MAX_CONTAINERS:
        raise InputError(f"A request may have {MAX_CONTAINERS:,} lists and objects. Send fewer rows at a time.")


def measure(encoding: Encoding, chunk: Chunk) -> Work:
    """Refuses a request whose answer would be too large. One row, or one series, is always answered."""
    if not len(chunk):
        return Work([], 0)
    count, unit, each = encoding.task.answer_size(encoding, chunk)
    if count > 1 and count * each > MAX_ANSWER_VALUES:
        raise InputError(
            f"An answer may have {MAX_ANSWER_VALUES:,} values, and this one would have {count * each:,}: {each:,} for"
            f" each of {count:,} {unit}. Send at most {max(MAX_ANSWER_VALUES // each, 1):,} at a time."
        )
    return Work(_pieces(encoding, chunk), count * each)


def _pieces(encoding: Encoding, chunk: Chunk) -> list[tuple[Chunk, int]]:
    uploads = [(encoding.columns[name], chunk.columns[name]) for name in encoding.upload_columns]
    files = [(column, values) for column, values in uploads if is_binary(values)]
    if not files:
        return [(chunk, 0)]
    row_pixels = [
        sum(column.decoded_size(values[row].as_py()) for column, values in files) for row in range(len(chunk))
    ]
    if sum(row_pixels) <= PIECE_PIXELS or not encoding.task.rows_are_examples:
        return [(chunk, sum(row_pixels))]
    pieces = []
    start = 0
    total = 0
    for row, pixels in enumerate(row_pixels):
        if total and total + pixels > PIECE_PIXELS:
            pieces.append((chunk.take(np.arange(start, row)), total))
            start = row
            total = 0
        total += pixels
    pieces.append((chunk.take(np.arange(start, len(chunk))), total))
    return pieces
