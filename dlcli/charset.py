"""Which encoding some bytes are in."""

import math

from charset_normalizer import from_bytes


def detect(raw: bytes, legacy: str = "cp1252") -> str | None:
    """The encoding that a byte order mark names, or else UTF-8, or else `legacy`. None if none of them fits."""
    match = from_bytes(
        raw,
        cp_isolation=["utf_8", "utf_16", "utf_32", legacy],
        preemptive_behaviour=False,
        # Every byte must be valid, but the text need not look like prose. Tables do not, and scoring them as prose
        # takes valid UTF-8 for cp1252.
        threshold=math.inf,
        steps=1,
        chunk_size=1,
    ).best()
    if match is None:
        return None
    return "utf-8-sig" if match.encoding == "utf_8" else match.encoding  # Python's codec that drops the mark
