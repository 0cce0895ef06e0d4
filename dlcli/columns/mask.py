"""A class for each pixel or step."""

import re
from dataclasses import replace
from functools import partial
from typing import Any, Literal, Self

import numpy as np

from dlcli.columns.array import as_array
from dlcli.columns.base import Fitting
from dlcli.columns.blur import is_blurred
from dlcli.columns.image import DEFAULT_SIZE, PictureEncoder
from dlcli.columns.options import Folder, Size, height_and_width
from dlcli.columns.sample import MAX_INTEGER_CLASSES, Sample
from dlcli.config.fields import Section
from dlcli.data import image_files
from dlcli.data.table import Array, Column, subsample
from dlcli.errors import InputError

MAX_CLASSES = 255
SAMPLED_MASKS = 50
MASKS_AT_ONCE = 256


class MaskOptions(Section):
    """The options of a `mask` column."""

    size: Size = None
    ignore: int | None = None
    folder: Folder = None


class Mask(PictureEncoder):
    """A target with a class in each place."""

    Options = MaskOptions
    can_be_input = False
    lists_all_classes = True

    type: Literal["mask"] = "mask"
    size: list[int] | None = None
    ignore: int | None = None
    dimensions: list[int] = []
    codes: list[int] = []  # each class's value in the files; a colour is 0xRRGGBB
    is_blurred: bool = False  # black and white, with greys that JPEG or resizing left

    @classmethod
    def recognises_target(cls, sample: Sample, as_input: str) -> bool:
        column = sample.first
        if as_input not in ("image", "array"):
            return False
        if not column.is_array:
            return bool(re.search("mask|seg|annot|label", column.name, re.IGNORECASE))
        values = column.values
        are_few = values.dtype.kind in "iub" and len(np.unique(values[:1000])) <= MAX_INTEGER_CLASSES
        return are_few and (values.ndim > 2 or values.max() > 1)

    @classmethod
    def fit(cls, fitting: Fitting) -> Self:
        options = fitting.options(MaskOptions)
        size = height_and_width(options.size)
        blurred = _are_blurred(fitting.first, size)
        codes = set[int]()
        for column in fitting.pieces():
            for start in range(0, len(column), MASKS_AT_ONCE):
                part = slice(start, start + MASKS_AT_ONCE)
                masks = _read(replace(column, values=column.values[part], rows=column.rows[part]), size, blurred)
                codes.update(np.unique(masks).tolist())
            if len(codes) > MAX_CLASSES:
                raise InputError(
                    f"The masks in '{fitting.name}' have over {MAX_CLASSES} values. Save masks as PNG: JPEG blurs them."
                )
        return cls(
            name=fitting.name,
            size=size,
            ignore=options.ignore,
            dimensions=list(masks.shape[1:]),
            codes=sorted(code for code in codes if code != options.ignore),
            is_blurred=blurred,
        )

    def encode(self, column: Column) -> Array:
        """Class numbers, and -1 where ignored."""
        masks = _read(column, self.size, self.is_blurred)
        if masks.shape[1:] != self.shape:
            raise column.error(0, f"expected a mask of shape {self.shape}, found {masks.shape[1:]}.")
        codes = np.array(self.codes)
        classes = np.minimum(np.searchsorted(codes, masks), len(codes) - 1)
        is_unknown = (codes[classes] != masks) & (masks != self.ignore)
        if is_unknown.any():
            raise column.error(
                np.argwhere(is_unknown)[0][0],
                f"the mask holds {masks[is_unknown][0]}, which no training mask does. Correct it, or set `ignore`.",
            )
        return np.where(masks == self.ignore, -1, classes).astype(np.int16)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.dimensions)


def _are_blurred(column: Column, size: list[int] | None) -> bool:
    if column.is_nested:
        return False
    some = column.where(subsample(np.ones(len(column), bool), SAMPLED_MASKS))
    return is_blurred(some, _read(some, size, blurred=False))


def _read(column: Column, size: list[int] | None, blurred: bool) -> Array:
    """Each place's code."""
    if not column.is_nested:
        values = image_files.decoded(column, partial(_codes_of_image, size), ("mask", size))
        return np.where(values > 127, 255, 0) if blurred else values
    values = as_array(column)
    if values.dtype.kind == "f" and (values % 1 != 0).any():
        raise column.error(0, "expected a whole number for each pixel or step.")
    if values.ndim > 2 and values.shape[-1] == 1:
        values = values[..., 0]
    if size and values.ndim == 3:
        for axis, length in enumerate(size, 1):
            nearest = ((np.arange(length) + 0.5) * values.shape[axis] / length).astype(int)
            values = values.take(nearest, axis)
    return values.astype(np.int32)


def _codes_of_image(size: list[int] | None, image: Any) -> Array:
    from PIL import Image, ImageOps

    height, width = size or (DEFAULT_SIZE, DEFAULT_SIZE)
    image = ImageOps.exif_transpose(image).resize((width, height), Image.Resampling.NEAREST)
    if len(image.getbands()) == 1:
        return np.asarray(image.convert("L") if image.mode == "1" else image).astype(np.int32)
    red, green, blue = np.asarray(image.convert("RGB")).astype(np.int32).transpose(2, 0, 1)
    return np.where((red == green) & (green == blue), red, red << 16 | green << 8 | blue)
