"""Any path to chunks of raw rows.

A location becomes files (`download`, `selection`, `folders`), a file is unpacked (`archives`), and `formats` names its
reader. The readers of cells with no types, `delimited` and `excel`, find their table through `grid`.
"""

import glob
import pkgutil
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path

from dlcli import cache
from dlcli.config.schema import Data
from dlcli.data.sources import archives, arrays, builtin, folders
from dlcli.data.sources.clues import FileClues
from dlcli.data.sources.files import DataFile, opened
from dlcli.data.sources.formats import PACKED_SUFFIXES, reader_of, suffix_of
from dlcli.data.sources.nested import flat_chunks
from dlcli.data.sources.reading import Reading, shown
from dlcli.data.sources.selection import is_image, is_note, is_table, is_visible, report_left_out, without_copies
from dlcli.data.table import Array, Chunk, Origin
from dlcli.errors import InputError, listing, suggest
from dlcli.events import log


def default_target(location: str, first: Chunk) -> str | None:
    if location.startswith("builtin:"):
        return builtin.TARGETS[location.removeprefix("builtin:")]
    if first.origin.is_folder:
        return "label" if "label" in first.columns else None
    file_name = first.origin.files[0].name
    if suffix_of(file_name) == ".npz" or arrays.IDX.fullmatch(file_name):
        return next((name for name in ("y", "Y") if name in first.columns), None)
    return None


def read_data(data: Data, reading: Reading) -> Iterator[Chunk]:
    """A run's own data, with the digests that its fingerprint needs. The first file decides the columns."""
    known: set[str] = set()
    for chunk in _all_splits(data, replace(reading, takes_digests=True)):
        extra = [name for name in chunk.columns if name not in known]
        if known and extra:
            log.warning(f"{chunk.origin.label}: left out column(s) that the first file lacks: {listing(extra)}")
        known.update(extra)
        yield chunk


def _all_splits(data: Data, reading: Reading) -> Iterator[Chunk]:
    """The config's source, then the files that it names for validation and test."""
    stated = {"validation": data.split.validation, "test": data.split.test}
    files = {split: path for split, path in stated.items() if isinstance(path, str)}
    replaced = set()
    for chunk in read(data.path, reading):
        if chunk.origin.split not in files:
            yield chunk
        elif chunk.origin.label not in replaced:
            replaced.add(chunk.origin.label)
            log.info(f"{chunk.origin.label}: left out, since data.split.{chunk.origin.split} names other data")
    for split, path in files.items():
        for chunk in read(path, reading):
            yield replace(chunk, origin=replace(chunk.origin, split=split))


def read(location: str, reading: Reading) -> Iterator[Chunk]:
    """The rows, numbered from 0 through all the files of a split."""
    counts: dict[str | None, int] = {}
    last: Origin | None = None
    try:
        for chunk in filter(len, _chunks(location, reading)):
            if chunk.origin is not last:
                last = chunk.origin
                origin = replace(last, first_row=counts.get(last.split, 0), clues_in_file=_clues(last, reading))
            rows = _shifted(chunk.rows, origin.first_row)
            yield replace(chunk, rows=rows, origin=origin)
            counts[origin.split] = int(rows[-1]) + 1
    except OSError as error:
        raise InputError(f"{error.filename or location}: cannot read it: {error}.") from error
    if not counts:
        raise InputError(f"{location}: there are no rows.")


def _clues(origin: Origin, reading: Reading) -> FileClues | None:
    if origin.is_folder or len(origin.files) != 1 or not origin.files[0].is_file():  # a pipe can be read only once
        return None
    return FileClues(partial(_read_file, origin.files[0], origin.label, replace(reading, takes_digests=False)))


def _shifted(rows: Array | range, start: int) -> Array | range:
    return range(rows.start + start, rows.stop + start) if isinstance(rows, range) else rows + start


def _chunks(location: str, reading: Reading) -> Iterable[Chunk]:
    if location.startswith("builtin:"):
        return builtin.read(location.removeprefix("builtin:"))
    if "://" in location:
        return _read_url(location, reading)
    path = Path(location).expanduser()
    if path.is_dir():
        return _read_folder(path, reading)
    if path.exists():
        return _read_files([path], reading)
    matches = sorted(Path(match) for match in glob.glob(str(path), recursive=True))  # noqa: PTH207
    if any(match.is_file() for match in matches):
        return _read_glob(matches, location, reading)
    if matches:
        raise InputError(f"{location} matches only folders: {listing(map(shown, matches))}. Give their parent folder.")
    nearby = [entry.name for entry in path.parent.iterdir()] if path.parent.is_dir() else []
    raise InputError(f"{shown(path)}: there is no such file or folder. {suggest(path.name, nearby)}")


def _read_url(url: str, reading: Reading) -> Iterator[Chunk]:
    from dlcli.data.sources.download import fetch

    path = fetch(url)
    try:
        if is_image(path.name):
            yield from _read_files([path], reading)
        else:
            yield from _read_file(path, url, reading)
    except InputError:
        cache.discard(path)  # the server may have a better file next time
        raise


def _read_folder(folder: Path, reading: Reading) -> Iterable[Chunk]:
    entries = [entry for entry in sorted(folder.iterdir()) if is_visible(entry.name)]
    if any(arrays.IDX.fullmatch(entry.name) for entry in entries):
        return arrays.read_idx(folder, reading)
    names = [entry.name for entry in entries if entry.is_file()]
    tables = [name for name in names if is_table(name)] or [name for name in names if PACKED_SUFFIXES.search(name)]
    if not tables:
        return folders.read(folder, reading)
    nested = [path.name for entry in entries if entry.is_dir() for path in folders.files_under(entry)]
    examples = sum(map(is_image, names)) + sum(map(folders.is_example, nested))
    if examples > len(tables):
        return folders.read(folder, reading)
    tables = without_copies([name for name in tables if not is_note(name)] or tables)
    report_left_out(sorted({entry.name for entry in entries} - set(tables)), shown(folder))
    return _read_files([folder / name for name in tables], reading)


def _read_glob(matches: list[Path], pattern: str, reading: Reading) -> Iterator[Chunk]:
    matches = [path for path in matches if is_visible(path.name)] or matches
    files = [str(path) for path in matches if path.is_file()]
    images = [name for name in files if is_image(name)]
    others = [name for name in files if not is_image(name) and not is_note(name)]
    chosen = images if len(images) >= len(others) else without_copies(others)
    paths = [Path(name) for name in chosen or files]
    used = set(paths)
    for folder in {path.parent for path in paths}:
        used.update([folder, *folder.parents])
    report_left_out((shown(path) for path in matches if path not in used), pattern)
    return _read_files(paths, reading)


def _read_files(paths: list[Path], reading: Reading) -> Iterator[Chunk]:
    if is_image(paths[0].name):
        yield from folders.read_files(paths, folders.class_root(paths), reading)
        return
    may_skip = len(paths) > 1 and reading.skips_damaged
    for path in paths:
        chunks = _read_file(path, shown(path), reading)
        try:
            first = list(islice(chunks, 1))
        except InputError as error:
            if not may_skip:
                raise
            log.warning(f"Left out a file that cannot be read. {error}")
            continue
        yield from chain(first, chunks)


def _read_file(path: Path, label: str, reading: Reading) -> Iterator[Chunk]:
    with opened(path, label, reading.takes_digests) as file:
        tables = archives.unpack(file)
        first: Chunk | None = None
        for table in tables:
            for chunk in _read_table(table, reading):
                file.require_unchanged()
                first = first or chunk
                if len(tables) > 1 and chunk.columns.keys() != first.columns.keys():
                    raise InputError(
                        f"{first.origin.label} and {chunk.origin.label} have different columns, so they are not one"
                        " table. Unpack the archive, and give the path of one."
                    )
                yield chunk


def _read_table(file: DataFile, reading: Reading) -> Iterator[Chunk]:
    reader = pkgutil.resolve_name(f"{__name__}.{reader_of(file, reading.stated)}")
    try:
        yield from flat_chunks(reader(file, reading), reading.expected)
    except InputError:
        archives.check_whole(file)
        raise
