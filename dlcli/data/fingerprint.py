"""A digest of the data, by content, so that a run can tell when it has changed."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from dlcli.data.columns import pictures
from dlcli.data.columns.image import holds_pixels
from dlcli.data.encoding import Encoding
from dlcli.data.table import Chunk
from dlcli.errors import InputError
from dlcli.rundir.directory import RunDir

IMAGE_BYTES = 1 << 20  # of each image file, beside its size


class Fingerprint:
    def __init__(self, encoding: Encoding) -> None:
        encoders = [*encoding.columns.values(), *(target.encoder for target in encoding.targets if target.encoder)]
        self.pictures = sorted({encoder.name for encoder in encoders if encoder.type in ("image", "mask")})
        self.digest = hashlib.sha256()
        self.files: tuple[Path, ...] | None = None

    def add(self, chunk: Chunk) -> Chunk:
        origin = chunk.origin
        if origin.files != self.files or not origin.files:
            self.files = origin.files
            self.digest.update(repr(origin.split).encode())
            for path in origin.files:
                self.digest.update((path.parent.name + path.name).encode(errors="replace") if origin.is_folder else b"")
                with path.open("rb") as file:
                    self.digest.update(hashlib.file_digest(file, "sha256").digest())
        for values in chunk.columns.values() if not origin.files else ():
            self.digest.update(
                values.tobytes() if isinstance(values, np.ndarray) else repr(values.to_pylist()).encode()
            )
        for name in () if origin.is_folder else self.pictures:
            if name in chunk.columns and not holds_pixels(chunk[name]):
                self._add_pictures(chunk, name)
        return chunk

    def _add_pictures(self, chunk: Chunk, name: str) -> None:
        filled = np.array([bool(cell) for cell in chunk.columns[name].to_pylist()], bool)
        for source in pictures.sources(chunk.where(filled)[name]):
            if isinstance(source, Path) and source.is_file():
                with source.open("rb") as file:
                    self.digest.update(b"%d" % source.stat().st_size + file.read(IMAGE_BYTES))

    def require(self, run: RunDir, location: str, advice: str) -> None:
        if self.digest.hexdigest() != run.record()["data"]["fingerprint"]:
            raise InputError(
                f"The data at {location} has changed since {run} was trained, so its splits no longer hold. {advice}"
            )

    def of(self, chunks: Iterable[Chunk]) -> str:
        for chunk in chunks:
            self.add(chunk)
        return self.digest.hexdigest()
