"""Images, from files or arrays, as uint8 pixels of one size."""

from typing import Any, Literal, Self

import numpy as np
import pyarrow as pa

from dlcli.data.columns import pictures
from dlcli.data.columns.array import as_array
from dlcli.data.columns.base import Encoder, Fitting
from dlcli.data.table import Array, Column

DEFAULT_SIZE = 64
LARGEST_KEPT = 128


def holds_pixels(column: Column) -> bool:
    return column.is_array or pa.types.is_nested(column.values.type)


class Image(Encoder):
    options = ("size", "channels")

    type: Literal["image"] = "image"
    size: list[int]
    channels: int

    @classmethod
    def fit(cls, fitting: Fitting) -> Self:
        first = next(iter(fitting.pieces()))
        if holds_pixels(first):
            height, width, channels = _pixel_array(first).shape[1:]
        else:
            found = pictures.each(
                first, lambda image: (pictures.upright_size(image), image.mode), len(first) // 200 + 1
            )
            sizes = {size for size, _ in found}
            height, width = sizes.pop() if len(sizes) == 1 and max(found[0][0]) <= LARGEST_KEPT else (DEFAULT_SIZE,) * 2
            channels = 1 if all(mode[0] in "1LIF" and mode != "LAB" for _, mode in found) else 3
        size = pictures.as_size(fitting.options.size) or [height, width]
        return cls(name=fitting.name, size=size, channels=fitting.options.channels or channels)

    def encode(self, column: Column) -> Array:
        from PIL.Image import fromarray

        if not holds_pixels(column):
            return pictures.decoded(column, self._pixels, self.shape)
        pixels = _pixel_array(column)
        if pixels.shape[1:] == self.shape:
            return pixels
        if pixels.shape[-1] > 4 or self.channels not in (1, 3):
            raise column.error(0, f"expected pixels of shape {self.shape}, found {pixels.shape[1:]}.")
        return np.stack([self._pixels(fromarray(row[..., 0] if row.shape[-1] == 1 else row)) for row in pixels])

    def _pixels(self, image: Any) -> Array:
        from PIL import Image as Pillow
        from PIL import ImageOps

        height, width = self.size
        image.draft(None, (2 * max(self.size),) * 2)  # JPEG can skip the detail that resizing would discard
        image = ImageOps.exif_transpose(image)
        if image.mode[0] in "IF":
            scale = 255 if image.mode == "F" else 1 / 257
            image = Pillow.fromarray(np.clip(np.asarray(image) * scale + 0.5, 0, 255).astype(np.uint8))
        if image.has_transparency_data:
            image = Pillow.alpha_composite(Pillow.new("RGBA", image.size, "white"), image.convert("RGBA"))
        image = image.convert("L" if self.channels == 1 else "RGB").resize((width, height), Pillow.Resampling.BICUBIC)
        return np.asarray(image).reshape(self.shape)

    def example(self, rows: int, rng: np.random.Generator) -> Any:
        return rng.integers(0, 256, (rows, *self.shape), np.uint8)

    @property
    def shape(self) -> tuple[int, ...]:
        return (*self.size, self.channels)

    def settings(self) -> dict[str, Any]:
        return {key: value for key, value in super().settings().items() if key != "channels" or value in (1, 3)}

    def describe(self) -> str:
        return "image, " + " × ".join(map(str, self.shape))


def _pixel_array(column: Column) -> Array:
    pixels = as_array(column)
    if pixels.ndim not in (3, 4):
        raise column.error(0, f"expected pixels with 2 or 3 axes, found the shape {pixels.shape[1:]}.")
    if pixels.dtype != np.uint8:
        if not (pixels.min() >= 0 and pixels.max() <= 255):
            raise column.error(0, "expected pixels from 0 to 255, or floats from 0 to 1.")
        fractions = pixels.dtype.kind in "fb" and pixels.max() <= 1
        pixels = np.round(pixels * 255.0 if fractions else pixels).astype(np.uint8)
    return pixels[..., None] if pixels.ndim == 3 else pixels
