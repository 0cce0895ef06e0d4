"""What a target kind is told about a loss and a last layer, and what it answers. None of it needs Keras."""

from dataclasses import dataclass
from typing import Any, NamedTuple

ENTROPIES = ("sparse", "categorical", "binary")
# What each bounded activation can give.
BOUNDS: dict[str, tuple[float, float]] = {
    **dict.fromkeys(["sigmoid", "softmax"], (0, 1)),
    **dict.fromkeys(["tanh", "softsign"], (-1, 1)),
    **dict.fromkeys(["relu", "softplus", "exponential", "abs"], (0, float("inf"))),
    "relu6": (0, 6),
}


@dataclass(frozen=True)
class LossInfo:
    """A loss, by what it needs from the labels and from the last layer."""

    class_name: str
    family: str  # sparse, categorical, binary, hinge, margin, overlap, raw, distance or custom
    from_logits: bool | None  # as the config states it

    @property
    def needs_probabilities(self) -> bool:
        return self.family in (*ENTROPIES, "overlap")

    @property
    def picks_one_output(self) -> bool:
        return self.family in ("sparse", "categorical", "margin")


class Head(NamedTuple):
    """The last layer that suits a target and its loss."""

    units: int
    activation: str
    initial_bias: float | None = None  # with it, the kernel starts at zero

    def advice(self) -> str:
        units = "1 unit" if self.units == 1 else f"{self.units} units"
        return f"End with Head, or with {units} and activation: {self.activation}."


class OutputLayer(NamedTuple):
    """The last layer that a model really has."""

    name: str
    units: int
    activation: str


class LossInputs(NamedTuple):
    """The tensors that a Keras loss is called on."""

    labels: Any
    outputs: Any
    weights: Any  # or None
    penalty: Any = None  # a loss of the target's own, of 0 or more, in the shape of `outputs`


class OutputMismatch(Exception):
    """The last layer cannot predict the target. The message has the fix."""


def widen(weights: Any, rank: int) -> Any:
    """With axes of length 1 added, up to this rank."""
    return weights[(..., *[None] * (rank - weights.ndim))]
