"""Images, from files or arrays, as uint8 pixels of one size."""

from typing import Any, Literal, Self

import numpy as np

from dlcli.cells.images import NO_DATA, ImageReader, is_deep, with_channels
from dlcli.columns.array import as_array, convert_rows, regular_array
from dlcli.columns.base import Encoder, Fitting
from dlcli.data import image_files
from dlcli.data.table import Array, Column, Origin

DEFAULT_SIZE = 64
LARGEST_KEPT = 128
SAMPLED_FILES = 200  # for their size and kind


def holds_pixels(column: Column) -> bool:
    return column.is_nested


class Image(Encoder):
    """A picture."""

    options = ("size", "channels", "folder")

    type: Literal["image"] = "image"
    size: list[int]
    channels: int
    pixel_range: list[float] | None = None

    @classmethod
    def fit(cls, fitting: Fitting) -> Self:
        first = next(iter(fitting.pieces()))
        if holds_pixels(first):
            height, width, channels = convert_rows(first, with_channels, as_array(first)).shape[1:]
            pixel_range = _range_of_arrays(fitting)
        else:
            step = len(first) // SAMPLED_FILES + 1
            headers = image_files.each(first, lambda image: (image_files.upright_size(image), image.mode), step)
            sizes = {size for size, _ in headers}
            height, width = sizes.pop()
            if sizes or max(height, width) > LARGEST_KEPT:
                height = width = DEFAULT_SIZE
            channels = 1 if all(mode[0] in "1LIF" and mode != "LAB" for _, mode in headers) else 3
            pixel_range = _range_of_files(fitting) if all(mode[0] in "IF" for _, mode in headers) else None
        return cls(
            name=fitting.name,
            size=image_files.as_size(fitting.options.size) or [height, width],
            channels=fitting.options.channels or channels,
            pixel_range=pixel_range,
        )

    def reader(self, origin: Origin) -> ImageReader:
        return ImageReader(self.size, self.channels, self.pixel_range)

    def encode(self, column: Column) -> Array:
        reader = self.reader(column.origin)
        if not holds_pixels(column):
            return image_files.decoded(column, reader.from_image, reader)
        if (pixels := regular_array(column)) is not None:
            return convert_rows(column, reader.from_arrays, pixels)
        cells = [
            cell if isinstance(cell, list) else image_files.source(column, index, cell)
            for index, cell in enumerate(column.cells())
        ]
        return np.stack(column.read(reader, cells, np.arange(len(cells))))

    def example(self, rows: int, rng: np.random.Generator) -> Any:
        return rng.integers(0, 256, (rows, *self.shape), np.uint8)

    @property
    def shape(self) -> tuple[int, ...]:
        return (*self.size, self.channels)

    def settings(self) -> dict[str, Any]:
        return {key: value for key, value in super().settings().items() if key != "channels" or value in (1, 3)}

    def describe(self) -> str:
        return "image, " + " × ".join(map(str, self.shape))


def _extremes(pixels: Array) -> tuple[float, float]:
    known = np.abs(pixels) < np.float64(NO_DATA)
    if not known.any():
        return np.inf, -np.inf
    return float(pixels[known].min()), float(pixels[known].max())


def _span(extremes: list[tuple[float, float]]) -> list[float] | None:
    black = min(low for low, _ in extremes)
    white = max(high for _, high in extremes)
    return [black, white] if white > black else None


def _range_of_files(fitting: Fitting) -> list[float] | None:
    """Floats and 16-bit pixels seldom fill their type's range."""
    return _span([pair for column in fitting.pieces() for pair in image_files.each(column, _extremes_of_image)])


def _extremes_of_image(image: Any) -> tuple[float, float]:
    return _extremes(np.asarray(image)) if is_deep(image) else (np.inf, -np.inf)


def _range_of_arrays(fitting: Fitting) -> list[float] | None:
    arrays = (as_array(column) for column in fitting.pieces())
    extremes = [_extremes(array) for array in arrays if array.dtype != np.uint8]
    if not extremes or not (span := _span(extremes)):
        return None
    if span[0] < 0 or span[1] > 255:
        return span
    return [0, 1] if span[1] <= 1 else [0, 255]
