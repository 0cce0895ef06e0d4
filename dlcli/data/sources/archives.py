"""Looks through compression and into archives. Both are known by their first bytes, whatever the file is called."""

import bz2
import gzip
import io
import lzma
import re
import tarfile
import zipfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import PurePosixPath
from typing import IO, Any

import pyarrow as pa

from dlcli.data.sources.files import COPY_BYTES, DataFile
from dlcli.data.sources.selection import archive_tables, is_visible
from dlcli.errors import InputError

MAX_LAYERS = 4  # such as a gzipped table, in a tar, gzipped again by a web server


def _arrow_codec(name: str, stream: IO[bytes]) -> IO[bytes]:
    return io.BufferedReader(pa.CompressedInputStream(stream, name))


_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9](1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ\x00|\x5d\x00\x00[\x00-\x80][\x00-\x04]": lzma.open,
    rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18": partial(_arrow_codec, "zstd"),
    rb"\x04\x22\x4d\x18": partial(_arrow_codec, "lz4"),
}
_ZIP = rb"PK(\x03\x04|\x05\x06)"
_TAR = rb"(?s).{257}ustar(\x00|  \x00)"


def unpack(file: DataFile, layers: int = 0) -> list[DataFile]:
    """The tables that a file holds: itself, if it is not packed."""
    if layers > MAX_LAYERS:
        raise InputError(f"{file.label}: it is packed more than {MAX_LAYERS} times over. Unpack it.")
    head = file.head(tarfile.BLOCKSIZE)
    for signature, decompress in _DECOMPRESSORS.items():
        if re.match(signature, head):
            return unpack(_decompressed(file, decompress), layers + 1)
    members: dict[str, Callable[[], Any]]
    if re.match(_ZIP, head):
        archive = zipfile.ZipFile(file.open_seekable())
        if suffix := _zipped_format(archive.namelist(), file.label):
            return [replace(file, name=f"table{suffix}")]
        members = {
            member.filename: partial(_open_zipped, archive, member, file.label)
            for member in archive.infolist()
            if not member.is_dir()
        }
    elif re.match(_TAR, head):
        members = _tar_members(file)
    else:
        return [file]
    names = sorted(name for name in members if all(map(is_visible, PurePosixPath(name).parts)))
    tables = [
        replace(file, label=f"{file.label}/{PurePosixPath(name)}", name=name, open=members[name], is_packed=True)
        for name in archive_tables(names, file.label)
    ]
    return [inner for table in tables for inner in unpack(table, layers + 1)]


def _decompressed(file: DataFile, decompress: Callable[[IO[bytes]], Any]) -> DataFile:
    return replace(file, open=lambda: decompress(file.open()), is_packed=True)


def _zipped_format(names: list[str], label: str) -> str | None:
    """The suffix of a format that is itself a zip file."""
    if any(name.lower().startswith("xl/workbook.") for name in names):
        return ".xlsx"
    if {"mimetype", "content.xml"} <= set(names):
        return ".ods"
    if "[Content_Types].xml" in names:
        raise InputError(f"{label}: cannot read this, as it is a Word or PowerPoint file. Save the table as CSV.")
    if any(name.endswith("/data.pkl") for name in names):
        raise InputError(f"{label}: cannot read this, as it is a PyTorch pickle. Save the arrays as .npz.")
    return ".npz" if any(name.endswith(".npy") and "/" not in name for name in names) else None


def _open_zipped(archive: zipfile.ZipFile, member: zipfile.ZipInfo, label: str) -> IO[bytes]:
    try:
        return archive.open(member)
    except RuntimeError as error:  # a password, or a method such as Deflate64
        cause = "its compression is not read" if isinstance(error, NotImplementedError) else "it needs a password"
        raise InputError(f"{label}: cannot open {member.filename}, as {cause}. Unpack the archive.") from error


def _tar_members(file: DataFile) -> dict[str, Callable[[], Any]]:
    stream = file.open_seekable()
    archive = tarfile.TarFile(fileobj=stream)
    members = archive.getmembers()
    stream.seek(archive.offset)
    if stream.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):  # tarfile takes a cut header for the end
        raise tarfile.ReadError("its end is missing")
    return {member.name: partial(archive.extractfile, member) for member in members if member.isfile()}


def check_whole(file: DataFile) -> None:
    """Damage shows as nonsense long before the checksum at the end, which this reaches."""
    if file.is_packed:
        with file.open() as stream:
            while stream.read(COPY_BYTES):
                pass
