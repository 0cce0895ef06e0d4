"""What `explain` finds about one row of one input."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypedDict

from dlcli.data.table import Array


class Effects(NamedTuple):
    """What the model predicts for a row, and how much of that each variant of the row takes away."""

    predicted: str
    losses: Array


EffectsOf = Callable[[Array], Effects]  # given variants of one encoded cell


class WordWeightsJson(TypedDict):
    """`WordWeights`, as `explain` returns them."""

    column: str
    predicted: str
    words: list[list[Any]]  # each is [word, weight]


class HeatMapJson(TypedDict):
    """A `HeatMap`, as `explain` returns it."""

    predicted: str
    patches: list[list[float]]


@dataclass(frozen=True)
class WordWeights:
    """Each word's weight, from -1 to 1: what leaving it out takes from the prediction."""

    column: str
    predicted: str
    words: list[tuple[str, float]]

    def to_json(self) -> WordWeightsJson:
        return {"column": self.column, "predicted": self.predicted, "words": list(map(list, self.words))}


@dataclass(frozen=True)
class HeatMap:
    """What hiding each patch of a picture takes from the prediction."""

    pixels: Array
    predicted: str
    patches: Array

    def to_json(self) -> HeatMapJson:
        return {"predicted": self.predicted, "patches": self.patches.round(4).tolist()}


Attribution = WordWeights | HeatMap
