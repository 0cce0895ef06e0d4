"""A digest of the data, by content, so that a run can tell when it has changed."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from io import BufferedReader
from pathlib import Path

import numpy as np

from dlcli.data import image_files
from dlcli.data.sources.files import Stamp, changed_error, stamp
from dlcli.data.sources.reading import shown
from dlcli.data.table import Chunk, Origin, Values
from dlcli.encoding.encoding import Encoding
from dlcli.errors import InputError
from dlcli.rundir.directory import RunDir

IMAGE_BYTES = 1 << 20  # of each image file, beside its size


class Fingerprint:
    """Adds up a digest of the chunks that it is shown.

    Tables bring the digests of the bytes that were read. Images are only read when they are encoded, so take the
    fingerprint before that, and call `require_same_images` after it.
    """

    def __init__(self, encoding: Encoding) -> None:
        self.opened = sorted(encoding.opened_columns)
        self.loaded = sorted(encoding.files.keys() - self.opened)  # texts and arrays in files of their own
        self.digest = hashlib.sha256()
        self.files: tuple[Path, ...] | None = None
        self.rows = 0
        self.sources: set[int] = set()  # a hash of each origin's files and digests
        self.images: dict[Path, Stamp] = {}

    def add(self, chunk: Chunk) -> Chunk:
        origin = chunk.origin
        self.rows += len(chunk)
        if origin.files != self.files or not origin.files:
            self.files = origin.files
            self.sources.add(hash((origin.files, origin.digests)))
            self._add_files(origin)
        contents = [chunk[name].values for name in self.loaded if name in chunk.columns]
        if not origin.files:  # there are no bytes but those of the cells
            contents = list(chunk.columns.values())
        for values in contents:
            self._add_values(values)
        if not origin.is_folder:  # a folder's images are its files
            for name in self.opened:
                if name in chunk.columns and not chunk[name].is_nested:
                    self._add_opened(chunk, name)
        return chunk

    def _add_values(self, values: Values) -> None:
        if isinstance(values, np.ndarray):
            self.digest.update(values.tobytes())
        else:
            self.digest.update(repr(values.to_pylist()).encode())

    def _add_files(self, origin: Origin) -> None:
        self.digest.update(repr(origin.split).encode())
        digests = origin.digests or map(self._image_digest, origin.files)
        for path, digest in zip(origin.files, digests, strict=True):
            if origin.is_folder:
                self.digest.update((path.parent.name + path.name).encode(errors="replace"))
            self.digest.update(digest)

    def _image_digest(self, path: Path) -> bytes:
        with self._open_image(path) as file:
            return hashlib.file_digest(file, "sha256").digest()

    def _add_opened(self, chunk: Chunk, name: str) -> None:
        filled = np.array([cell not in (None, "", b"") for cell in chunk.columns[name].to_pylist()], bool)
        for source in image_files.sources(chunk.where(filled)[name]):
            if isinstance(source, Path) and source.is_file():
                with self._open_image(source) as file:
                    self.digest.update(b"%d" % source.stat().st_size + file.read(IMAGE_BYTES))

    @contextmanager
    def _open_image(self, path: Path) -> Iterator[BufferedReader]:
        try:
            self.images.setdefault(path, stamp(path.stat()))
            with path.open("rb") as file:
                yield file
        except OSError as error:
            raise InputError(f"{shown(path)}: cannot read it: {error.strerror}.") from error

    def require_same_images(self) -> None:
        for path, before in self.images.items():
            try:
                is_same = stamp(path.stat()) == before
            except OSError:
                is_same = False
            if not is_same:
                raise changed_error(shown(path))

    def unchanged(self, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
        """A second pass over the data, held to the bytes of the first."""
        for chunk in chunks:
            if hash((chunk.origin.files, chunk.origin.digests)) not in self.sources:
                raise changed_error(chunk.origin.label)
            yield chunk
        self.require_same_images()

    def require(self, run: RunDir, location: str, advice: str) -> None:
        trained = run.record().data
        if self.digest.hexdigest() != trained.fingerprint:
            raise InputError(
                f"The data at {location} has changed since {run} was trained, so its splits no longer hold. {advice}"
            )
        if self.rows != trained.rows:
            raise InputError(
                f"The data at {location} now reads as {self.rows:,} rows, but {run} was trained on {trained.rows:,},"
                f" so its splits no longer hold. {advice}"
            )

    def of(self, chunks: Iterable[Chunk]) -> str:
        for chunk in chunks:
            self.add(chunk)
        return self.digest.hexdigest()
