"""Decodes the image files of a column: in parallel, within a bound on memory, and only once."""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from dlcli import cache
from dlcli.cells.images import opened
from dlcli.data.table import Array, CellError, Column
from dlcli.errors import SKIP_ADVICE, InputError
from dlcli.machine import usable_cpus

CACHED_FROM = 100  # files
PIXELS_AT_ONCE = 60_000_000  # in one process; each takes about 8 bytes while it is decoded
PARALLEL_FROM = 4  # files
FILES_A_TASK = 16  # so that the threads seldom wait for the pool
LISTED_ERRORS = 10
EXIF_ORIENTATION = 0x0112
QUARTER_TURNS = (5, 6, 7, 8)  # the orientations that swap width and height
Source = Path | bytes


class _PixelBudget:
    """Makes large images take turns, however many threads or requests decode them."""

    def __init__(self) -> None:
        self.used = 0
        self.freed = threading.Condition()

    @contextmanager
    def holding(self, image: Any) -> Iterator[None]:
        pixels = image.width * image.height
        if image.format == "JPEG" and not image.info.get("progressive"):
            pixels //= 4  # it is mostly decoded at a fraction of its size
        with self.freed:
            self.freed.wait_for(lambda: not self.used or self.used + pixels <= PIXELS_AT_ONCE)
            self.used += pixels
        try:
            yield
        finally:
            image.close()
            with self.freed:
                self.used -= pixels
                self.freed.notify_all()


_budget = _PixelBudget()


def source(column: Column, index: int, cell: Any) -> Source:
    """The file that a cell names, or its content."""
    folder = column.origin.folder
    if not cell:
        raise column.error(index, "expected an image, but the cell is empty.")
    if isinstance(cell, bytes):
        return cell
    if folder is None or "://" in str(cell):
        raise column.error(index, "expected the image itself; this path or URL is not read.")
    path = folder / str(cell)
    if "\\" in str(cell) and not path.exists():  # it was written on Windows
        return folder / cell.replace("\\", "/")
    return path


def sources(column: Column) -> list[Source]:
    return [source(column, index, cell) for index, cell in enumerate(column.scalars().to_pylist())]


def attempts(column: Column, convert: Callable[[Any], Any], step: int = 1) -> list[Any]:
    """`convert` of each opened image, or the CellError that says why not."""
    from PIL import Image, UnidentifiedImageError

    def load(item: tuple[int, Any]) -> Any:
        index, cell = item
        try:
            with opened(source(column, index, cell)) as image, _budget.holding(image):
                return convert(image)
        except CellError as error:
            return error
        except (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError) as error:
            cause = "it is not an image, or it is damaged" if isinstance(error, UnidentifiedImageError) else error
            name = "the image" if isinstance(cell, bytes) else cell
            return column.error(index, f"cannot read {name}: {getattr(cause, 'strerror', None) or cause}.")

    items = list(enumerate(column.scalars().to_pylist()))[::step]
    if len(items) < PARALLEL_FROM:
        return list(map(load, items))
    groups = [items[start : start + FILES_A_TASK] for start in range(0, len(items), FILES_A_TASK)]
    with ThreadPoolExecutor(usable_cpus()) as pool:
        loaded = pool.map(lambda group: list(map(load, group)), groups)
        return [result for group in loaded for result in group]


def each(column: Column, convert: Callable[[Any], Any], step: int = 1) -> list[Any]:
    """`convert` of each opened image. Every file that fails is named."""
    results = attempts(column, convert, step)
    raise_unreadable(column, [result for result in results if isinstance(result, CellError)])
    return results


def raise_unreadable(column: Column, errors: list[CellError]) -> None:
    if not errors:
        return
    if column.origin.folder is None:  # a request
        raise errors[0]
    lines = [str(error) for error in errors[:LISTED_ERRORS]]
    if len(errors) > LISTED_ERRORS:
        lines.append(f"... and {len(errors) - LISTED_ERRORS:,} more files.")
    raise InputError(*lines, SKIP_ADVICE)


def decoded(column: Column, convert: Callable[[Any], Array], settings: object) -> Array:
    """The pixels of all the images. Those of many files are cached, by the `settings` that `convert` follows."""

    def decode() -> Array:
        return np.stack(each(column, convert))

    stamps = _stamps(column) if len(column) >= CACHED_FROM else None
    if not stamps:
        return decode()
    cached = cache.entry((settings, stamps), ".npy", lambda path: np.save(path, decode()))
    return np.load(cached)


def _stamps(column: Column) -> list[tuple[Any, ...]] | None:
    """What shows that the files are unchanged, if every cell names one."""
    if not pa.types.is_string(column.values.type):
        return None
    try:
        stats = [(str(file), os.stat(file)) for file in sources(column)]  # noqa: PTH116
    except (OSError, CellError):
        return None
    return [(name, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for name, stat in stats]


def upright_size(image: Any) -> tuple[int, int]:
    """(height, width) once the EXIF orientation is applied."""
    turned = image.getexif().get(EXIF_ORIENTATION) in QUARTER_TURNS
    return (image.width, image.height) if turned else (image.height, image.width)


def damaged(column: Column) -> list[CellError]:
    """An error for each file that cannot be decoded."""

    def decode(image: Any) -> None:
        image.draft(None, (1, 1))
        image.load()

    return [result for result in attempts(column, decode) if isinstance(result, CellError)]


def pixel_count(content: bytes) -> int:
    """From the header alone. A file that will be refused counts as none: decoding it says why."""
    from PIL import Image

    unreadable = (OSError, ValueError, SyntaxError, Image.DecompressionBombError)
    with suppress(*unreadable), opened(content) as image:
        return image.width * image.height
    return 0
