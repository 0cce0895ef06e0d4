"""The user's cache of downloads and slow encodings: bounded in size, least recently used out first."""

import hashlib
import os
import re
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import platformdirs

DEFAULT_LIMIT_GB = 10
ABANDONED_SECONDS = 24 * 3600  # a draft that has not been written to for this long was left by a killed process
_NAME_LENGTH = 32  # hexadecimal digits
_ENTRY = re.compile(rf"[0-9a-f]{{{_NAME_LENGTH}}}(\..*)?")


def folder() -> Path:
    path = Path(os.environ.get("DLCLI_CACHE") or platformdirs.user_cache_path("dlcli")) / "entries"
    path.mkdir(parents=True, exist_ok=True, mode=0o700)
    return path


def scratch() -> IO[bytes]:
    """A nameless file on disk (the system's temporary folder may be memory), gone however the process ends."""
    return tempfile.TemporaryFile(dir=folder())


def reserve(file: IO[bytes], size: int) -> None:
    """Size a file that will be mapped. A full disk must fail here: later, it would kill the process."""
    if hasattr(os, "posix_fallocate"):
        os.posix_fallocate(file.fileno(), 0, size)
    else:
        file.truncate(size)


def entry(key: object, suffix: str, make: Callable[[Path], object]) -> Path:
    """The file for `key`, which `make` writes if the cache lacks it."""
    if existing := find(key, suffix):
        return existing
    with draft(suffix) as path:
        make(path)
        return store(path, key, suffix)


def find(key: object, suffix: str) -> Path | None:
    """The file for `key`, marked as just used. An empty file is no entry."""
    path = _path(key, suffix)
    with suppress(OSError):  # it is absent, or Windows has it locked
        os.utime(path)
    try:
        return path if path.stat().st_size else None
    except FileNotFoundError:
        return None


@contextmanager
def draft(suffix: str) -> Iterator[Path]:
    """A path to write an entry to, which no other thread or process uses or evicts."""
    path = folder() / f"draft-{uuid.uuid4().hex}{suffix}"
    try:
        yield path
    finally:
        discard(path)


def store(written: Path, key: object, suffix: str) -> Path:
    """Make a draft the file for `key`."""
    path = _path(key, suffix)
    try:
        written.replace(path)
    except PermissionError:  # Windows: another process made the same entry, and has it open
        if not find(key, suffix):
            raise
    _evict(keep=path)
    return path


def discard(path: Path) -> None:
    """Windows deletes no file that is open or mapped. Such a one stays until a later eviction."""
    with suppress(FileNotFoundError, PermissionError):
        path.unlink()


def _path(key: object, suffix: str) -> Path:
    digest = hashlib.sha256(repr(key).encode()).hexdigest()
    return folder() / (digest[:_NAME_LENGTH] + suffix)


def _evict(keep: Path) -> None:
    """Delete the entries that are past the limit, and the drafts that were abandoned."""
    stats = {}
    for path in keep.parent.iterdir():
        with suppress(FileNotFoundError, PermissionError):  # another process is evicting too
            stats[path] = path.stat()
    free_bytes = float(os.environ.get("DLCLI_CACHE_GB", DEFAULT_LIMIT_GB)) * 1e9
    newest_first = sorted(stats, key=lambda path: (path != keep, -stats[path].st_mtime))
    for path in newest_first:
        if _ENTRY.fullmatch(path.name):
            free_bytes -= stats[path].st_size
            if free_bytes < 0 and path != keep:
                discard(path)
        elif time.time() - stats[path].st_mtime > ABANDONED_SECONDS:
            discard(path)
