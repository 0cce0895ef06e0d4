"""Which encoding some bytes are in."""

from charset_normalizer import from_bytes

MAX_CHAOS = 0.2  # the library's own limit for plausible text


def detect(raw: bytes, legacy: str = "cp1252") -> str | None:
    """Unicode, or else `legacy` if that gives plausible text. Valid UTF-8 is never taken for anything else."""
    matches = from_bytes(
        raw,
        threshold=1,
        cp_isolation=["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", legacy],
        preemptive_behaviour=False,
    )
    if b"\0" not in raw and any("utf_8" in match.could_be_from_charset for match in matches):
        return "utf-8-sig"
    return next(
        (
            match.encoding
            for match in matches
            if match.chaos < MAX_CHAOS and ("utf" in match.encoding) == (b"\0" in raw or match.bom)
        ),
        None,
    )
