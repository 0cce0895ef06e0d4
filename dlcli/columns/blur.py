"""Tells the greys that JPEG or resizing left in black and white masks from classes of their own."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dlcli.data import image_files
from dlcli.data.table import Array, Column
from dlcli.errors import InputError
from dlcli.events import log

NOISE = 32  # JPEG moves a pixel less than this from black or white
WHITE = 255
PATCH = 3  # a class fills squares of this side, and a blurred edge does not
MAX_FILLED_SHARE = 0.1  # of the grey pixels, in masks whose only greys are blurred edges


def is_blurred(column: Column, masks: Array) -> bool:
    """Whether black and white are the only classes of these masks. JPEG files of other classes are refused."""
    codes = np.unique(masks)
    if len(codes) <= 2 or min(masks.shape[1:]) < PATCH:
        return False
    is_jpeg = "JPEG" in image_files.each(column, lambda image: image.format)
    is_grey = (masks >= NOISE) & (masks <= WHITE - NOISE)
    has_both = codes[0] == 0 and codes[-1] == WHITE
    is_black_and_white = has_both and _inside(is_grey).sum() <= MAX_FILLED_SHARE * is_grey.sum()
    if is_jpeg and not is_black_and_white:
        raise InputError(
            f"The masks in '{column.name}' are JPEG files, which blur their classes into {len(codes):,} values. Save"
            " them as PNG, from the originals."
        )
    if not is_black_and_white or not (is_jpeg or _has_smears(masks, is_grey)):
        return False
    log.info(f"{column.name}: the masks are black and white with blurred edges, so each pixel is the nearer one")
    return True


def _has_smears(masks: Array, is_grey: Array) -> bool:
    """Many shades, none of which fills a square. A few may be thin classes, such as an outline."""
    shades = np.unique(masks)[1:-1]
    return len(np.unique(masks[is_grey])) > 2 and not any(_inside(masks == shade).any() for shade in shades)


def _inside(flags: Array) -> Array:
    """The squares in which every pixel is flagged."""
    return np.asarray(sliding_window_view(flags, (PATCH, PATCH), (1, 2)).all((-2, -1)))
