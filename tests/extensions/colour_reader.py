"""The reader of a `colour` cell. An export carries a copy of this module, so of dlcli it imports only `cells`."""

import re
from dataclasses import dataclass

import numpy as np

from dlcli.cells.words import MISSING, as_text

HEX = re.compile("#[0-9a-fA-F]{6}")


@dataclass
class ColourReader:
    """One cell to its red, green and blue, or to their mean."""

    grey: bool

    def __call__(self, cell):
        word = as_text(cell)
        if word in MISSING:
            return np.full(1 if self.grey else 3, np.nan)
        if not HEX.fullmatch(word):
            raise ValueError(f"expected a colour such as #ff8800, found {cell!r}.")
        channels = np.frombuffer(bytes.fromhex(word[1:]), np.uint8) / 255
        return channels.mean(keepdims=True) if self.grey else channels
