"""A data file is opened once, so that every pass over it, and its digest, see the same bytes."""

import hashlib
import io
import lzma
import os
import shutil
import tarfile
import threading
import time
import weakref
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Self

from dlcli import cache
from dlcli.errors import InputError

BUFFER_BYTES = 1 << 16
COPY_BYTES = 4 << 20
CLOCK_TICK_NS = 20_000_000  # two writes this close together may get the same time from the file system
DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError)
Stamp = tuple[int, int, int, int]


def stamp(status: os.stat_result) -> Stamp:
    """What changes when a file is rewritten or replaced."""
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def changed_error(label: str) -> InputError:
    return InputError(f"{label} changed while it was being read. Try again when nothing is writing to it.")


class OpenFile:
    """One handle, which gives any number of independent streams."""

    def __init__(self, handle: IO[bytes], path: Path | None = None) -> None:
        self.handle = handle
        self.path = path
        self.lock = threading.Lock()
        self.close = weakref.finalize(self, handle.close)
        self.size = os.fstat(handle.fileno()).st_size
        self.hashed_as: Stamp | None = None
        self.digest: bytes | None = None

    @classmethod
    def at(cls, path: Path) -> Self:
        handle = path.open("rb", buffering=0)
        return cls(handle, path) if handle.seekable() else cls.copy_of(handle)

    @classmethod
    def copy_of(cls, stream: IO[bytes]) -> Self:
        """A nameless copy on disk, of bytes that can only be read in order."""
        copy = cache.scratch()
        with stream:
            shutil.copyfileobj(stream, copy, COPY_BYTES)
        copy.flush()
        return cls(copy)

    def stream(self) -> IO[bytes]:
        return io.BufferedReader(_Cursor(self), BUFFER_BYTES)

    def read_into(self, buffer: Any, position: int) -> int:
        """Once the handle is closed, only messages look a line up, and the path serves for that."""
        if self.handle.closed and self.path:
            with self.path.open("rb") as again:
                return _read_into(again, buffer, position)
        with self.lock:
            return _read_into(self.handle, buffer, position)

    def current_digest(self) -> bytes:
        status = os.fstat(self.handle.fileno())
        is_fresh = abs(time.time_ns() - status.st_mtime_ns) < CLOCK_TICK_NS
        self.hashed_as = None if is_fresh else stamp(status)
        return hashlib.file_digest(_Cursor(self), "sha256").digest()

    def has_changed(self) -> bool:
        """Whether the bytes differ from the digest's. A file that was only renamed, deleted or touched has not."""
        if self.digest is None or self.hashed_as == stamp(os.fstat(self.handle.fileno())):
            return False
        if self.current_digest() == self.digest:
            return False
        self.hashed_as = None
        return True


def _read_into(handle: Any, buffer: Any, position: int) -> int:
    handle.seek(position)
    return handle.readinto(buffer)


class _Cursor(io.RawIOBase):
    """A position in an open file."""

    def __init__(self, file: OpenFile) -> None:
        self.file = file
        self.position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        starts = {os.SEEK_SET: 0, os.SEEK_CUR: self.position, os.SEEK_END: self.file.size}
        self.position = max(starts[whence] + offset, 0)
        return self.position

    def readinto(self, buffer: Any) -> int:
        count = self.file.read_into(buffer, self.position)
        self.position += count
        return count

    def readall(self) -> bytes:
        return b"".join(iter(lambda: self.read(COPY_BYTES), b""))


@dataclass(frozen=True)
class DataFile:
    """The bytes of one table: a file, a compressed file's content, or a member of an archive."""

    path: Path  # on disk; for a member, the archive
    label: str  # for messages
    name: str  # its suffix tells the format
    open: Callable[[], IO[bytes]]
    disk: OpenFile  # the file at `path`
    is_packed: bool = False

    def head(self, size: int) -> bytes:
        with self.open() as stream:
            return stream.read(size)

    def require_unchanged(self) -> None:
        if self.disk.has_changed():
            raise changed_error(self.label)

    def open_seekable(self) -> IO[bytes]:
        """For the formats that are not read from start to end."""
        return OpenFile.copy_of(self.open()).stream() if self.is_packed else self.open()


@contextmanager
def opened(path: Path, label: str, takes_digest: bool) -> Iterator[DataFile]:
    disk = OpenFile.at(path)
    file = DataFile(path, label, path.name, disk.stream, disk)
    try:
        if takes_digest:
            disk.digest = disk.current_digest()
        try:
            yield file
        except Exception:
            file.require_unchanged()  # a file that is half rewritten fails in any number of ways
            raise
        file.require_unchanged()
    except DAMAGE as error:
        if getattr(error, "errno", None):  # the system's fault, such as a full disk
            raise
        raise InputError(f"{label}: the file is cut short or damaged ({error}). Copy or download it again.") from error
    finally:
        disk.close()
