"""Decodes the image files of a column: in parallel, upright, and only once."""

import io
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from dlcli import cache
from dlcli.data.table import Array, Column
from dlcli.errors import InputError

CACHED_FROM = 100  # files
MAX_PIXELS = 100_000_000
FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "AVIF", "PPM")


def sources(column: Column) -> list[Path | bytes]:
    values = column.scalars()
    cells = (
        values if pa.types.is_binary(values.type) or pa.types.is_large_binary(values.type) else column.strings()
    ).to_pylist()
    folder = column.origin.folder
    for index, cell in enumerate(cells):
        if not cell:
            raise column.error(index, "expected an image, but the cell is empty.")
        if isinstance(cell, str):
            if folder is None or "://" in cell:
                raise column.error(index, "expected the image itself; this path or URL is not read.")
            cells[index] = folder / (cell if (folder / cell).exists() else cell.replace("\\", "/"))
    return cells


def each(column: Column, convert: Callable[[Any], Any], step: int = 1) -> list[Any]:
    """`convert` of each opened image. Every file that fails is named."""
    from PIL import Image, UnidentifiedImageError

    def load(item: tuple[int, Path | bytes]) -> Any:
        index, source = item
        try:
            with Image.open(io.BytesIO(source) if isinstance(source, bytes) else source, formats=FORMATS) as image:
                if image.width * image.height > MAX_PIXELS:
                    raise ValueError(f"it has more than {MAX_PIXELS:,} pixels")
                return convert(image)
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
            cause = "it is not an image, or it is damaged" if isinstance(error, UnidentifiedImageError) else error
            name = "the image" if isinstance(source, bytes) else column.values[index].as_py()
            return column.error(index, f"cannot read {name}: {getattr(cause, 'strerror', None) or cause}.")

    items = list(enumerate(sources(column)))[::step]
    if len(items) < 4:
        results = list(map(load, items))
    else:
        groups = [items[start : start + 16] for start in range(0, len(items), 16)]
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            results = [result for group in pool.map(lambda group: list(map(load, group)), groups) for result in group]
    if errors := [result for result in results if isinstance(result, InputError)]:
        more = [f"... and {len(errors) - 10:,} more files."] if len(errors) > 10 else []
        raise (
            errors[0] if len(errors) == 1 or column.origin.folder is None else InputError(*map(str, errors[:10]), *more)
        )
    return results


def decoded(column: Column, convert: Callable[[Any], Array], settings: object) -> Array:
    files = [source for source in sources(column) if isinstance(source, Path)] if len(column) >= CACHED_FROM else []
    if not files or not all(file.is_file() for file in files):
        return np.stack(each(column, convert))
    stamps = [(str(file), (stat := file.stat()).st_size, stat.st_mtime_ns, stat.st_ctime_ns) for file in files]
    return np.load(cache.entry((settings, stamps), ".npy", lambda path: np.save(path, np.stack(each(column, convert)))))


def upright_size(image: Any) -> tuple[int, int]:
    """(height, width) once the EXIF orientation is applied."""
    turned = image.getexif().get(0x0112, 1) in (5, 6, 7, 8)
    return (image.width, image.height) if turned else (image.height, image.width)


def as_size(size: int | list[int] | None) -> list[int] | None:
    return [size, size] if isinstance(size, int) else size
