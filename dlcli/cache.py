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
_ENTRY = re.compile(r"[0-9a-f]{32}(\..*)?")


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
    if path := find(key, suffix):
        return path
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
    _evict(spare=path)
    return path


def discard(path: Path) -> None:
    """Windows deletes no file that is open or mapped. Such a one stays until a later eviction."""
    with suppress(FileNotFoundError, PermissionError):
        path.unlink()


def _path(key: object, suffix: str) -> Path:
    return folder() / (hashlib.sha256(repr(key).encode()).hexdigest()[:32] + suffix)


def _evict(spare: Path) -> None:
    statuses = {}
    for path in spare.parent.iterdir():
        with suppress(FileNotFoundError, PermissionError):  # another process is evicting too
            statuses[path] = path.stat()
    room = float(os.environ.get("DLCLI_CACHE_GB", DEFAULT_LIMIT_GB)) * 1e9
    for path in sorted(statuses, key=lambda path: (path != spare, -statuses[path].st_mtime)):
        if _ENTRY.fullmatch(path.name):
            room -= statuses[path].st_size
            if room < 0 and path != spare:
                discard(path)
        elif time.time() - statuses[path].st_mtime > ABANDONED_SECONDS:
            discard(path)
