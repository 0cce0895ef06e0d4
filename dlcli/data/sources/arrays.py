"""NumPy's .npz and .npy files, and folders of IDX files."""

import re
import shutil
import zipfile
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import IO, Literal

import numpy as np

from dlcli import cache
from dlcli.data.sources.archives import unpack
from dlcli.data.sources.files import COPY_BYTES, DataFile, opened
from dlcli.data.sources.formats import unpacked_name
from dlcli.data.sources.reading import Reading, shown
from dlcli.data.sources.selection import is_visible, report_left_out
from dlcli.data.sources.split_names import SPLIT_WORDS, split_word
from dlcli.data.sources.typed import from_numpy
from dlcli.data.table import SPLITS, Array, Chunk, Origin
from dlcli.errors import InputError, listing
from dlcli.events import log

IDX = re.compile(r"(?:.*[-_])?(train|t10k|test|val)[-_](images|labels)[-.]idx\d[-.]\w+(\.(gz|bz2|xz|zst|lz4))?")
_IDX_TYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}
Columns = dict[str, Array]


def split_chunks(arrays: Mapping[str, Array], origin: Origin) -> Iterator[Chunk]:
    """Each array is a column, and a word in its name gives its split."""
    parts = _by_split_word({name: values for name, values in arrays.items() if values.ndim})
    unused = [name for name, values in arrays.items() if not values.ndim]
    if None in parts and len(parts) > 1:
        unmarked = parts.pop(None)
        training = _unmarked_training(unmarked, parts)
        if training is not None:
            parts["train"] = training
        unused += [name for name in unmarked if name not in (training or ())]
    if unused:
        log.warning(f"{origin.label}: left out the array(s) that belong to no split: {listing(unused)}")
    for split in (None, *SPLITS):
        groups = {word: columns for word, columns in parts.items() if SPLIT_WORDS.get(word or "") == split}
        joined = {name: values for columns in groups.values() for name, values in columns.items()}
        if len(joined) == sum(map(len, groups.values())):  # x_val and y_valid go together, but x_val and x_dev add up
            groups = {split: joined} if joined else {}
        for word, columns in groups.items():
            label = f"{origin.label} ({word})" if word else origin.label
            yield _chunk(columns, replace(origin, split=split, label=label))


def _unmarked_training(unmarked: Columns, parts: dict[str | None, Columns]) -> Columns | None:
    """x and y, beside x_test and y_test, are the training arrays. None if others are marked as those."""
    if any(SPLIT_WORDS.get(word or "") == "train" for word in parts):
        return None
    stems = {name for columns in parts.values() for name in columns}
    lengths = {len(values) for name, values in unmarked.items() if name in stems}
    return {name: values for name, values in unmarked.items() if len(values) in lengths}


def _by_split_word(arrays: Columns) -> dict[str | None, Columns]:
    parsed = {name: split_word(name) for name in arrays}
    uses = Counter(stem for stem, _ in parsed.values())
    marked = [name for name, (_, word) in parsed.items() if word]
    suffixed = [name for name in marked if name == "{}_{}".format(*parsed[name])]
    if max(uses.values(), default=0) < 2 and len(marked) < len(arrays):
        # No array has a counterpart in another split, so a name such as test_score or p_val may be just a name.
        is_one_table = len(set(map(len, arrays.values()))) == 1 and len(suffixed) < len(arrays) / 2
        marked = [] if is_one_table else suffixed
    parts: dict[str | None, Columns] = {}
    for name, values in arrays.items():
        stem, word = parsed[name] if name in marked else (name, None)
        if stem in parts.setdefault(word, {}):  # x_train and train_x
            stem = name
        parts[word][stem] = values
    return parts


def _chunk(columns: Columns, origin: Origin) -> Chunk:
    lengths = {len(values) for values in columns.values()}
    if len(lengths) > 1:
        sizes = listing(f"{name} has {len(values):,}" for name, values in columns.items())
        raise InputError(f"{origin.label}: the arrays must have one length, but {sizes}.")
    typed = {name: from_numpy(_classes(values) if name.lower() == "y" else values) for name, values in columns.items()}
    return Chunk(typed, range(lengths.pop()), origin)


def _classes(labels: Array) -> Array:
    """One-hot labels as class numbers."""
    is_matrix = labels.ndim == 2 and labels.shape[1] > 1 and labels.dtype.kind in "biuf"
    is_one_hot = is_matrix and np.isin(labels, (0, 1)).all() and (labels.sum(1) == 1).all()
    return labels.argmax(1) if is_one_hot else labels


def read_npz(file: DataFile, reading: Reading) -> Iterator[Chunk]:
    try:
        with zipfile.ZipFile(file.open_seekable()) as archive:
            members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
            members = [member for member in members if is_visible(member.filename)]
            on_disk = sum(member.file_size for member in members) > reading.budget / 2
            arrays = {
                member.filename.removesuffix(".npy"): _array(archive.open(member), member.filename, on_disk)
                for member in members
            }
            report_left_out((name for name in archive.namelist() if _is_other_file(name)), file.label)
    except (zipfile.BadZipFile, ValueError) as error:
        raise InputError(f"{file.label}: cannot read this as .npz: {error}.") from error
    return split_chunks(arrays, reading.origin(file))


def _is_other_file(name: str) -> bool:
    return is_visible(name) and not name.endswith((".npy", "/"))


def read_npy(file: DataFile, reading: Reading) -> Iterator[Chunk]:
    """A run's own array is copied: mapped, it would change with the file, long after its digest was taken."""
    try:
        if reading.takes_digests or file.is_packed:
            values = _array(file.open(), "it", on_disk=file.is_packed or file.disk.size > reading.budget / 4)
        else:
            values = np.load(file.path, mmap_mode="r")
    except ValueError as error:
        raise InputError(f"{file.label}: cannot read this as .npy: {error}") from error
    return split_chunks({"x": values}, reading.origin(file, is_folder=True))


def _array(file: IO[bytes], name: str, on_disk: bool) -> Array:
    version = np.lib.format.read_magic(file)
    header = np.lib.format.read_array_header_1_0 if version == (1, 0) else np.lib.format.read_array_header_2_0
    shape, fortran, dtype = header(file)
    if dtype.hasobject:
        raise ValueError(f"{name} holds Python objects, which need pickle. Save it as numbers or with .astype(str)")
    order: Literal["F", "C"] = "F" if fortran else "C"
    if not on_disk or not shape or 0 in shape:
        return np.frombuffer(file.read(), dtype).reshape(shape, order=order)
    with cache.scratch() as copy:
        shutil.copyfileobj(file, copy, COPY_BYTES)
        copy.flush()
        return np.memmap(copy, dtype, "r", shape=shape, order=order)


def read_idx(folder: Path, reading: Reading) -> Iterator[Chunk]:
    paths = [path for path in sorted(folder.iterdir()) if path.is_file() and is_visible(path.name)]
    files = {path: match for path in paths if (match := IDX.fullmatch(path.name))}
    if not files:
        raise InputError(f"{shown(folder)}: its IDX files are in folders of their own. Move them into this one.")
    report_left_out((path.name for path in paths if path not in files), shown(folder))
    arrays: Columns = {}
    names: dict[str, str] = {}
    digests = []
    for path, match in files.items():
        key = f"{'x' if match[2] == 'images' else 'y'}_{match[1]}"
        name = re.sub(r"[-.]", "-", unpacked_name(path.name))  # a file and its compressed copy are one
        if names.setdefault(key, name) != name:
            raise InputError(
                f"{shown(folder)}: {names[key]} and {name} are of different data sets. Give each a folder of its own."
            )
        with opened(path, shown(path), reading.takes_digests) as file:
            arrays[key] = _idx(unpack(file)[0])
            if file.disk.digest:
                digests.append(file.disk.digest)
    origin = reading.spelling(label=shown(folder), folder=folder.parent, files=tuple(files), digests=tuple(digests))
    return split_chunks(arrays, origin)


def _idx(file: DataFile) -> Array:
    with file.open() as stream:
        raw = stream.read()
    try:
        _, _, type_code, axes = raw[:4]
        shape = np.frombuffer(raw, ">u4", count=axes, offset=4)
        return np.frombuffer(raw, _IDX_TYPES[type_code], offset=4 + shape.nbytes).reshape(shape)
    except (ValueError, LookupError) as error:
        raise InputError(f"{file.label}: this IDX file is cut short or damaged.") from error
