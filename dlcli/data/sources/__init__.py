"""Any path to chunks of raw rows. A new file format is one module with `read`, and one line in `READERS`."""

import glob
import pkgutil
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from dlcli.config.schema import Data
from dlcli.data.sources import arrays, builtin, folders
from dlcli.data.sources.reading import Reading, shown
from dlcli.data.table import Chunk, Origin
from dlcli.errors import InputError, suggest

READERS = {
    **dict.fromkeys([".csv", ".tsv", ".tab", ".data"], "delimited:read"),
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], "excel:read"),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], "jsonl:read"),
    **dict.fromkeys([".parquet", ".pq"], "parquet:read"),
    ".npz": "arrays:read_npz",
    ".npy": "arrays:read_npy",
}


def default_target(location: str, first: Chunk) -> str | None:
    if location.startswith("builtin:"):
        return builtin.TARGETS[location.removeprefix("builtin:")]
    if first.origin.is_folder:
        return "label" if "label" in first.columns else None
    is_arrays = _suffix(first.origin.files[0]) == ".npz" or arrays.IDX.fullmatch(first.origin.files[0].name)
    return next((name for name in ("y", "Y") if is_arrays and name in first.columns), None)


def read_data(data: Data, reading: Reading) -> Iterator[Chunk]:
    """The config's source, then the files that it names for validation and test."""
    files = {split: path for split in ("validation", "test") if isinstance(path := getattr(data.split, split), str)}
    yield from (chunk for chunk in read(data.path, reading) if chunk.origin.split not in files)
    for split, path in files.items():
        for chunk in read(path, reading):
            yield replace(chunk, origin=replace(chunk.origin, split=split))


def read(location: str, reading: Reading) -> Iterator[Chunk]:
    """The rows, numbered from 0 through all the files of a split."""
    counts: dict[str | None, int] = {}
    last: Origin | None = None
    try:
        for chunk in filter(len, _chunks(location, reading)):
            start = counts.get(chunk.origin.split, 0)
            if chunk.origin is not last:
                last, origin = chunk.origin, replace(chunk.origin, first_row=start)
            yield replace(chunk, rows=range(start, start + len(chunk)), origin=origin)
            counts[chunk.origin.split] = start + len(chunk)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{getattr(error, 'filename', None) or location}: cannot read it: {error}.") from error
    if not counts:
        raise InputError(f"{location}: there are no rows.")


def _chunks(location: str, reading: Reading) -> Iterable[Chunk]:
    if location.startswith("builtin:"):
        return builtin.read(location.removeprefix("builtin:"))
    if "://" in location:
        from dlcli.data.sources.download import fetch

        return _files([fetch(location)], reading)
    path = Path(location).expanduser()
    if path.is_dir():
        entries = [entry for entry in sorted(path.iterdir()) if folders.is_visible(entry.name)]
        if any(arrays.IDX.fullmatch(entry.name) for entry in entries):
            return arrays.read_idx(path, reading)
        tables = [entry for entry in entries if _suffix(entry) in READERS]
        if tables and not any(entry.is_dir() or _suffix(entry) in folders.IMAGE_SUFFIXES for entry in entries):
            return _files(tables, reading)
        return folders.read(path, reading)
    if path.exists():
        return _files([path], reading)
    if matches := sorted(Path(match) for match in glob.glob(str(path), recursive=True) if Path(match).is_file()):  # noqa: PTH207
        return _files(matches, reading)
    nearby = [entry.name for entry in path.parent.iterdir()] if path.parent.is_dir() else []
    raise InputError(f"{shown(path)}: there is no such file or folder. {suggest(path.name, nearby)}")


def _files(paths: list[Path], reading: Reading) -> Iterator[Chunk]:
    if _suffix(paths[0]) in folders.IMAGE_SUFFIXES:
        parents = sorted({path.parent for path in paths})
        yield from folders.read_files(paths, parents[0].parent if len(parents) > 1 else parents[0], reading)
        return
    for path in paths:
        reader = READERS.get(_suffix(path), "delimited:read")
        yield from pkgutil.resolve_name(f"{__name__}.{reader}")(path, reading)


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix
