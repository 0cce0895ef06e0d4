"""Images or texts as files, with a folder for each class."""

import os
import unicodedata
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from dlcli.data.sources.arrays import SPLIT_WORDS
from dlcli.data.sources.delimited import encoding_of
from dlcli.data.sources.reading import Reading, shown
from dlcli.data.table import SPLITS, Chunk
from dlcli.errors import InputError, listing
from dlcli.events import log

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".avif", ".ppm", ".pgm")
PATH_COLUMN = "path"


def is_visible(name: str) -> bool:
    return not name.startswith((".", "__MACOSX", "@eaDir", "~$")) and name.lower() not in ("thumbs.db", "desktop.ini")


def files_under(folder: Path) -> list[Path]:
    found, seen = [], set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        seen.add(os.path.realpath(parent))
        folders[:] = sorted(
            name for name in folders if is_visible(name) and os.path.realpath(Path(parent, name)) not in seen
        )
        found += [Path(parent, name) for name in sorted(names) if is_visible(name)]
    return found


def read(folder: Path, reading: Reading) -> Iterator[Chunk]:
    children = [path for path in sorted(folder.iterdir()) if path.is_dir() and is_visible(path.name)]
    parts = {SPLIT_WORDS.get(path.name.lower()): path for path in children}
    if "train" not in parts:
        yield from read_files(files_under(folder), folder, reading)
        return
    if others := [path.name for path in children if path.name.lower() not in SPLIT_WORDS]:
        log.warning(f"{shown(folder)}: only train, val and test are read, not {listing(others)}")
    for split in SPLITS:
        if split in parts:
            yield from read_files(files_under(parts[split]), parts[split], reading, split)


def read_files(found: list[Path], folder: Path, reading: Reading, split: str | None = None) -> Iterator[Chunk]:
    images = [path for path in found if path.suffix.lower() in IMAGE_SUFFIXES]
    texts = [path for path in found if path.suffix.lower() == ".txt"]
    files = images if len(images) >= len(texts) else texts
    if not files:
        raise InputError(f"{shown(folder)}: found no images, .txt files, tables or IDX files in this folder.")
    if others := sorted({path.suffix or path.name for path in set(found) - set(files)}):
        log.warning(f"{shown(folder)}: left out {len(found) - len(files):,} file(s) of other kinds: {listing(others)}")
    depth = len(folder.parts)
    labels = [
        unicodedata.normalize("NFC", path.parts[depth]).strip() if len(path.parts) > depth + 1 else None
        for path in files
    ]
    paths = pa.array([shown(path) for path in files])
    if files is images:
        columns = {"image": paths}
    else:
        columns = {
            PATH_COLUMN: paths,
            "text": pa.array([path.read_text(encoding_of(path, reading)).strip() for path in files]),
        }
    if any(labels):
        columns["label"] = pa.array(labels, pa.string())
    origin = reading.spelling(label=shown(folder), folder=Path.cwd(), files=tuple(files), split=split, is_folder=True)
    yield Chunk(columns, range(len(files)), origin)
