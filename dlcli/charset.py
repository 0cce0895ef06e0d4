"""Which encoding some bytes are in.

Detectors score text as prose, and a table is not prose. Given a free choice, they take valid UTF-8 for cp1252, and
short cp1252 for UTF-16. So the library chooses only among the encodings that the bytes leave open.
"""

import math

from charset_normalizer import from_bytes

MAX_CHAOS = 0.2  # the library's own limit for plausible text
# The library averages over samples, and the few bytes left over at the end count as one. Among its default of 5, a last
# "€" outweighs the rest. These cover as many bytes as its default does.
SAMPLES = 32
SAMPLE_BYTES = 80
UNICODE = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "utf_32_le", "utf_32_be"]


def detect(raw: bytes, legacy: str = "cp1252") -> str | None:
    """Unicode, or else `legacy` if that gives plausible text. Otherwise None."""
    has_nul = b"\0" in raw  # every digit, space and line end of UTF-16 has one, and may still be valid UTF-8
    if not has_nul and _is_utf_8(raw):
        return "utf-8-sig"  # which drops a byte order mark
    match = from_bytes(
        raw,
        steps=SAMPLES,
        chunk_size=SAMPLE_BYTES,
        cp_isolation=UNICODE if has_nul else ["utf_16", legacy],  # "utf_16" is tried only after a byte order mark
        threshold=math.inf,  # with a limit here, two odd stretches would rule out a whole table
        preemptive_behaviour=False,
    ).best()
    if match is None or (match.chaos >= MAX_CHAOS and not match.bom):
        return None
    return "utf-8-sig" if match.encoding == "utf_8" else match.encoding


def _is_utf_8(raw: bytes) -> bool:
    try:
        raw.decode()
    except UnicodeDecodeError:
        return False
    return True
