"""The contract of a column type."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from pydantic import BaseModel, ConfigDict

from dlcli.cells.numbers import FLOAT32_MAX as FLOAT32_MAX
from dlcli.config import schema
from dlcli.data.table import Array, Column, Origin

# The kinds of gap.
EMPTY = "empty"
UNSEEN = "unseen"
CUT = "cut"
OUTSIDE = "outside"


@dataclass(frozen=True)
class Fitting:
    """What an encoder is fitted on."""

    name: str
    options: schema.Column
    pieces: Callable[[], Iterable[Column]]  # the training rows
    is_target: bool = False
    held_out: Callable[[], Iterable[Column]] = tuple  # the same source's other rows, to learn only their spelling from
    model: schema.Model | None = None  # the config's, which will read the column


class Feature(NamedTuple):
    """One number that the network sees: clip((value - shift) * scale, low, high) of one encoded float."""

    source: int = 0
    shift: float = 0.0
    scale: float = 1.0
    low: float = -FLOAT32_MAX
    high: float = FLOAT32_MAX


class Encoder(BaseModel):
    """Turns one raw column into a compact array. Its fields are its saved state."""

    model_config = ConfigDict(defer_build=True)
    options: ClassVar[tuple[str, ...]] = ()  # its keys under data.columns
    roles: ClassVar[tuple[str, ...]] = ("input", "target")

    type: str
    name: str
    usual_gaps: dict[str, float] = {}  # for each kind of gap, the share of new rows that training leads one to expect

    @classmethod
    def fit(cls, fitting: Fitting) -> Self:
        raise NotImplementedError

    def encode(self, column: Column) -> Array:
        """An array of shape (rows, *shape)."""
        raise NotImplementedError

    def reader(self, origin: Origin) -> Any:
        """The one function, from `dlcli.cells`, that gives a cell its value. An export carries its fields."""
        raise NotImplementedError

    def gaps(self, column: Column, encoded: Array) -> dict[str, Array]:
        """For each kind of gap, such as EMPTY, the rows in which the model does not get what the cell holds."""
        return {}

    def example(self, rows: int, rng: np.random.Generator) -> Any:
        """Made-up raw values, awkward ones included."""
        raise NotImplementedError

    @property
    def shape(self) -> tuple[int, ...]:
        return ()

    @property
    def is_constant(self) -> bool:
        return False

    def settings(self) -> dict[str, Any]:
        """The options in force, as the config would state them."""
        stated = {key: getattr(self, key, None) for key in self.options}
        return {"type": self.type} | {key: value for key, value in stated.items() if value not in (None, [], {})}

    def describe(self) -> str:
        return self.type


class FloatEncoder(Encoder):
    """A column that joins others in a packed float32 array, NaN where it is missing."""

    has_missing: bool = False

    def gaps(self, column: Column, encoded: Array) -> dict[str, Array]:
        return {EMPTY: np.isnan(encoded[:, 0])}

    def fills(self) -> list[float]:
        return [0.0] * self.shape[0]

    def features(self) -> list[Feature]:
        return [Feature(index) for index in range(self.shape[0])]


class Moments:
    """The mean and spread along the first axis, gathered piece by piece. NaN is passed over."""

    def __init__(self) -> None:
        self.count: Any = 0
        self.mean: Any = 0.0
        self.squares: Any = 0.0
        self.low: Any = np.inf
        self.high: Any = -np.inf

    def add(self, values: Array) -> None:
        present = ~np.isnan(values)
        count = present.sum(0)
        mean = values.sum(0, float, where=present) / np.maximum(count, 1)
        share = count / np.maximum(self.count + count, 1)
        self.squares += (
            np.square(values - mean).sum(0, where=present) + np.square(mean - self.mean) * self.count * share
        )
        self.mean += (mean - self.mean) * share
        self.count += count
        self.low = np.fmin(self.low, np.fmin.reduce(values, initial=np.inf))
        self.high = np.fmax(self.high, np.fmax.reduce(values, initial=-np.inf))

    @property
    def std(self) -> Any:
        return np.sqrt(self.squares / np.maximum(self.count, 1))

    def scaling(self, scale: str) -> tuple[Any, Any]:
        """What to subtract, and what to divide by. A constant is not magnified."""
        varies = self.high > self.low
        if scale == "minmax":
            return np.where(self.count, self.low, 0), np.where(varies, self.high - self.low, 1)
        if scale == "none":
            return np.zeros_like(self.mean), np.ones_like(self.mean)
        return self.mean, np.where(varies, self.std, 1)
