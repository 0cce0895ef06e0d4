"""A class for each pixel or step."""

from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np

from dlcli.columns.array import as_array
from dlcli.columns.base import Encoder, Fitting
from dlcli.columns.blur import is_blurred
from dlcli.columns.image import holds_pixels
from dlcli.data import image_files
from dlcli.data.table import Array, Column, subsample
from dlcli.errors import InputError

MAX_CLASSES = 255
SAMPLED_MASKS = 50


class Mask(Encoder):
    """A target with a class in each place."""

    options = ("size", "ignore", "folder")
    roles = ("target",)

    type: Literal["mask"] = "mask"
    size: list[int] | None = None
    ignore: int | None = None
    dimensions: list[int] = []
    codes: list[int] = []  # each class's value in the files; a colour is 0xRRGGBB
    is_blurred: bool = False  # black and white, with greys that JPEG or resizing left

    @classmethod
    def fit(cls, fitting: Fitting) -> Self:
        fitted = cls(name=fitting.name, size=image_files.as_size(fitting.options.size), ignore=fitting.options.ignore)
        first = next(iter(fitting.pieces()))
        if not holds_pixels(first):
            some = first.where(subsample(np.ones(len(first), bool), SAMPLED_MASKS))
            fitted.is_blurred = is_blurred(some, fitted._raw(some))
        codes = set[int]()
        for column in fitting.pieces():
            for start in range(0, len(column), 256):
                raw = fitted._raw(
                    replace(column, values=column.values[start : start + 256], rows=column.rows[start : start + 256])
                )
                codes.update(np.unique(raw).tolist())
                fitted.dimensions = list(raw.shape[1:])
            if len(codes) > MAX_CLASSES:
                break
        if len(codes) > MAX_CLASSES:
            raise InputError(
                f"The masks in '{fitting.name}' have over {MAX_CLASSES} values. Save masks as PNG: JPEG blurs them."
            )
        fitted.codes = sorted(code for code in codes if code != fitted.ignore)
        return fitted

    def _raw(self, column: Column) -> Array:
        if not holds_pixels(column):
            values = image_files.decoded(column, self._values, ("mask", self.size))
            return np.where(values > 127, 255, 0) if self.is_blurred else values
        values = as_array(column)
        if values.dtype.kind == "f" and (values % 1 != 0).any():
            raise column.error(0, "expected a whole number for each pixel or step.")
        values = values[..., 0] if values.ndim > 2 and values.shape[-1] == 1 else values
        for axis, size in enumerate(self.size if self.size and values.ndim == 3 else [], 1):
            values = values.take(((np.arange(size) + 0.5) * values.shape[axis] / size).astype(int), axis)
        return values.astype(np.int32)

    def _values(self, image: Any) -> Array:
        from PIL import Image, ImageOps

        height, width = self.size or (64, 64)
        image = ImageOps.exif_transpose(image).resize((width, height), Image.Resampling.NEAREST)
        if len(image.getbands()) == 1:
            return np.asarray(image.convert("L") if image.mode == "1" else image).astype(np.int32)
        red, green, blue = np.asarray(image.convert("RGB")).astype(np.int32).transpose(2, 0, 1)
        return np.where((red == green) & (green == blue), red, red << 16 | green << 8 | blue)

    def encode(self, column: Column) -> Array:
        """Class numbers, and -1 where ignored."""
        raw, codes = self._raw(column), np.array(self.codes)
        if raw.shape[1:] != self.shape:
            raise column.error(0, f"expected a mask of shape {self.shape}, found {raw.shape[1:]}.")
        classes = np.minimum(np.searchsorted(codes, raw), len(codes) - 1)
        if (unknown := (codes[classes] != raw) & (raw != self.ignore)).any():
            row = np.argwhere(unknown)[0][0]
            raise column.error(
                row, f"the mask holds {raw[unknown][0]}, which no training mask does. Correct it, or set `ignore`."
            )
        return np.where(raw == self.ignore, -1, classes).astype(np.int16)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.dimensions)
