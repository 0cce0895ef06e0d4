"""A column type from outside dlcli: colours such as #ff8800."""

import re
from dataclasses import dataclass

import numpy as np

from dlcli.columns.base import FloatEncoder
from dlcli.config.fields import Section
from dlcli.registry import COLUMN_TYPES

HEX = re.compile("#[0-9a-fA-F]{6}")


@dataclass
class ColourReader:
    """One cell to its red, green and blue, or to their mean."""

    grey: bool

    def __call__(self, cell):
        if not HEX.fullmatch(cell or ""):
            raise ValueError(f"expected a colour such as #ff8800, found {cell!r}.")
        channels = np.frombuffer(bytes.fromhex(cell[1:]), np.uint8) / 255
        return channels.mean(keepdims=True) if self.grey else channels


class ColourOptions(Section):
    """The options of a `colour` column."""

    grey: bool = False


@COLUMN_TYPES.register
class Colour(FloatEncoder):
    """A colour, as fractions from 0 to 1."""

    Options = ColourOptions

    type: str = "colour"
    grey: bool

    @classmethod
    def recognises(cls, sample):
        return sample.share(lambda cell: bool(HEX.fullmatch(cell))) > 0.9

    @classmethod
    def fit(cls, fitting):
        return cls(name=fitting.name, grey=fitting.options(ColourOptions).grey)

    @property
    def shape(self):
        return (1,) if self.grey else (3,)

    def reader(self, origin):
        return ColourReader(self.grey)

    def encode(self, column):
        cells, rows = column.distinct()
        return np.array(column.read(self.reader(column.origin), cells, rows), np.float32)[rows]

    def example(self, rows, rng):
        return [f"#{number:06x}" for number in rng.integers(2**24, size=rows)]
