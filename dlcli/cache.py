"""The user's cache of downloads and slow encodings: bounded in size, least recently used out first."""

import hashlib
import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO

import platformdirs

DEFAULT_LIMIT_GB = 10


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
    path = folder() / (hashlib.sha256(repr(key).encode()).hexdigest()[:32] + suffix)
    if not path.exists():
        partial = path.with_name(f"{os.getpid()}-{path.name}")
        try:
            make(partial)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
        _evict(spare=path)
    path.touch()
    return path


def _evict(spare: Path) -> None:
    room = float(os.environ.get("DLCLI_CACHE_GB", DEFAULT_LIMIT_GB)) * 1e9
    with suppress(FileNotFoundError):  # another process is evicting too
        for path in sorted(spare.parent.iterdir(), key=lambda path: -path.stat().st_mtime):
            room -= path.stat().st_size
            if room < 0 and path != spare:
                path.unlink()
