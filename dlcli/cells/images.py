"""Images, from files or arrays, as upright uint8 pixels of one size."""

import io
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .arrays import to_array

MAX_PIXELS = 100_000_000
FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "AVIF", "PPM")
NO_DATA = 1e30  # maps mark a pixel that has no value with a float beyond this


@contextmanager
def opened(source: str | os.PathLike[str] | bytes) -> Iterator[Any]:
    from PIL import Image

    with Image.open(io.BytesIO(source) if isinstance(source, bytes) else source, formats=FORMATS) as image:
        if image.width * image.height > MAX_PIXELS:
            raise ValueError(f"it has more than {MAX_PIXELS:,} pixels")
        yield image


def is_deep(image: Any) -> bool:
    """Whether its pixels have more than 8 bits."""
    return image.mode[0] in "IF"


def with_channels(rows: NDArray[Any]) -> NDArray[Any]:
    if rows.ndim not in (3, 4):
        raise ValueError(f"expected pixels with 2 or 3 axes, found the shape {rows.shape[1:]}.")
    return rows[..., None] if rows.ndim == 3 else rows


@dataclass(frozen=True)
class ImageReader:
    """Reads an image file's path or content, a Pillow image, or an array of pixels."""

    size: Sequence[int]
    channels: int
    # What black and white were in training, where its pixels were not of 8 bits.
    pixel_range: Sequence[float] | None = None

    def __call__(self, cell: Any) -> NDArray[np.uint8]:
        if isinstance(cell, dict):  # how Parquet data sets store images
            cell = cell["bytes"]
        if isinstance(cell, str | os.PathLike | bytes):
            with opened(cell) as image:
                return self.from_image(image)
        if hasattr(cell, "getbands"):
            return self.from_image(cell.copy())
        return self.from_arrays(to_array(cell)[None])[0]

    @property
    def shape(self) -> tuple[int, ...]:
        return (*self.size, self.channels)

    def from_image(self, image: Any) -> NDArray[np.uint8]:
        """It may change the image."""
        from PIL import Image, ImageOps

        image.draft(None, (2 * max(self.size),) * 2)  # JPEG can skip the detail that resizing would discard
        ImageOps.exif_transpose(image, in_place=True)
        if is_deep(image):
            full_range = (0, 1) if image.mode == "F" else (0, 65_535)
            black, white = self.pixel_range or full_range
            image = Image.fromarray(_stretched(np.asarray(image), black, white))
        if image.has_transparency_data:
            image = _on_white(image)
        mode = "L" if self.channels == 1 else "RGB"
        if image.mode != mode:
            image = image.convert(mode)
        height, width = self.size
        return np.asarray(image.resize((width, height), Image.Resampling.BICUBIC)).reshape(self.shape)

    def from_arrays(self, rows: NDArray[Any]) -> NDArray[np.uint8]:
        pixels = self._to_uint8(with_channels(rows))
        if pixels.shape[1:] == self.shape:
            return pixels
        if pixels.shape[-1] > 4 or self.channels not in (1, 3):
            raise ValueError(f"expected pixels of shape {self.shape}, found {pixels.shape[1:]}.")
        from PIL.Image import fromarray

        if pixels.shape[-1] == 1:
            pixels = pixels[..., 0]
        return np.stack([self.from_image(fromarray(row)) for row in pixels])

    def _to_uint8(self, rows: NDArray[Any]) -> NDArray[np.uint8]:
        if rows.dtype == np.uint8:
            return rows
        if self.pixel_range and tuple(self.pixel_range) not in ((0, 1), (0, 255)):
            return _stretched(rows, *self.pixel_range)
        if not (rows.min() >= 0 and rows.max() <= 255):
            raise ValueError("expected pixels from 0 to 255, or floats from 0 to 1.")
        return np.round(rows * np.where(self._are_fractions(rows), 255.0, 1.0)).astype(np.uint8)

    def _are_fractions(self, rows: NDArray[Any]) -> NDArray[np.bool_]:
        """For each image, whether it runs from 0 to 1. One of only 0 and 1 is taken as training's were."""
        axes = (1, 2, 3)
        up_to_one = rows.max(axes, keepdims=True) <= 1
        if self.pixel_range is None:
            return up_to_one & (rows.dtype.kind in "fb")
        if self.pixel_range[1] == 1:
            return up_to_one
        return up_to_one & (rows % 1 != 0).any(axes, keepdims=True)


def _stretched(values: NDArray[Any], black: float, white: float) -> NDArray[np.uint8]:
    known = np.where(np.abs(values) < np.float64(NO_DATA), values, np.float32(black))
    return np.clip((known - black) * (255 / (white - black)) + 0.5, 0, 255).astype(np.uint8)


def _on_white(image: Any) -> Any:
    from PIL import Image

    layer = image if image.mode == "RGBA" else image.convert("RGBA")
    page = Image.new("RGB", image.size, "white")
    page.paste(layer, mask=layer)
    return page
