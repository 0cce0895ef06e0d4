"""NumPy's .npz and .npy files, and folders of IDX files."""

import re
import shutil
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import IO

import numpy as np

from dlcli import cache
from dlcli.data.sources.delimited import open_bytes
from dlcli.data.sources.reading import Reading, shown
from dlcli.data.sources.typed import from_numpy
from dlcli.data.table import SPLITS, Array, Chunk, Origin
from dlcli.errors import InputError, listing

SPLIT_WORDS = {"train": "train", "training": "train", "test": "test", "testing": "test", "t10k": "test"}
SPLIT_WORDS |= dict.fromkeys(["val", "valid", "validation", "dev"], "validation")
IDX = re.compile(r"(?:.*[-_])?(train|t10k|test|val)[-_](images|labels)[-.]idx\d[-.]\w+(\.gz)?")
_IDX_TYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}


def split_chunks(arrays: Mapping[str, Array], origin: Origin) -> Iterator[Chunk]:
    """Each array is a column, and the suffix of its name gives its split."""
    parts: dict[str | None, dict[str, Array]] = {}
    for name, values in arrays.items():
        stem, _, suffix = name.rpartition("_")
        split = SPLIT_WORDS.get(suffix) if stem else None
        if values.ndim:
            parts.setdefault(split, {})[stem if split else name] = values
    if len(parts) > 1:
        parts.pop(None, None)  # such as the names of the classes
    for split in (None, *SPLITS):
        if columns := parts.get(split):
            if len(sizes := {len(values) for values in columns.values()}) > 1:
                found = listing(f"{name} has {len(values):,}" for name, values in columns.items())
                raise InputError(f"{origin.label}: the arrays must have one length, but {found}.")
            label = f"{origin.label} ({split})" if split else origin.label
            typed = {
                name: from_numpy(_classes(values) if name.lower() == "y" else values)
                for name, values in columns.items()
            }
            yield Chunk(typed, range(sizes.pop()), replace(origin, split=split, label=label))


def _classes(labels: Array) -> Array:
    """One-hot labels as class numbers."""
    is_matrix = labels.ndim == 2 and labels.shape[1] > 1 and labels.dtype.kind in "biuf"
    return labels.argmax(1) if is_matrix and np.isin(labels, (0, 1)).all() and (labels.sum(1) == 1).all() else labels


def read_npz(path: Path, reading: Reading) -> Iterator[Chunk]:
    try:
        with zipfile.ZipFile(path) as archive:
            members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
            on_disk = sum(member.file_size for member in members) > reading.budget / 2
            arrays = {
                member.filename[:-4]: _array(archive.open(member), member.filename, on_disk) for member in members
            }
    except (zipfile.BadZipFile, ValueError) as error:
        raise InputError(f"{shown(path)}: cannot read this as .npz: {error}.") from error
    return split_chunks(arrays, reading.origin(path))


def read_npy(path: Path, reading: Reading) -> Iterator[Chunk]:
    try:
        values = np.load(path, mmap_mode="r")
    except ValueError as error:
        raise InputError(f"{shown(path)}: cannot read this as .npy: {error}") from error
    return split_chunks({"x": values}, reading.origin(path, is_folder=True))


def _array(file: IO[bytes], name: str, on_disk: bool) -> Array:
    version = np.lib.format.read_magic(file)
    header = np.lib.format.read_array_header_1_0 if version == (1, 0) else np.lib.format.read_array_header_2_0
    shape, fortran, dtype = header(file)
    if dtype.hasobject:
        raise ValueError(f"{name} holds Python objects, which need pickle. Save it as numbers or with .astype(str)")
    if not on_disk or not shape or 0 in shape:
        return np.frombuffer(file.read(), dtype).reshape(shape, order="F" if fortran else "C")
    with cache.scratch() as copy:
        shutil.copyfileobj(file, copy, 1 << 22)
        copy.flush()
        return np.memmap(copy, dtype, "r", shape=shape, order="F" if fortran else "C")


def read_idx(folder: Path, reading: Reading) -> Iterator[Chunk]:
    files = {path: match for path in sorted(folder.iterdir()) if (match := IDX.fullmatch(path.name)) and path.is_file()}
    arrays = {f"{'x' if match[2] == 'images' else 'y'}_{match[1]}": _idx(path) for path, match in files.items()}
    return split_chunks(arrays, reading.origin(folder, files=tuple(files)))


def _idx(path: Path) -> Array:
    with open_bytes(path) as file:
        raw = file.read()
    try:
        shape = np.frombuffer(raw, ">u4", raw[3], 4)
        return np.frombuffer(raw, _IDX_TYPES[raw[2]], offset=4 + shape.nbytes).reshape(shape)
    except (ValueError, LookupError) as error:
        raise InputError(f"{shown(path)}: this IDX file is cut short or damaged.") from error
