"""A column type from outside dlcli: colours such as #ff8800."""

import numpy as np
from extensions.colour_reader import HEX, ColourReader

from dlcli.columns.base import FloatEncoder
from dlcli.config.fields import Section
from dlcli.registry import COLUMN_TYPES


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
        colours = [f"#{number:06x}" for number in rng.integers(2**24, size=rows)]
        return [*colours[:-1], "NA"]
