"""Each layer's gradients, updates and dead units over the epochs, and what they mean."""

import math
import statistics
from collections.abc import Iterator, Sequence
from typing import Literal, TypedDict

from dlcli.errors import listing

UPDATE_RATIO_LIMIT = 0.01
DEAD_SHARE = 0.5
# Norms of a layer's gradient.
VANISHING = 1e-6
FLOWING = 1e-4
EXPLODING = 1e3


class LayerDiagnostics(TypedDict):
    """One row of diagnostics.csv."""

    epoch: int
    layer: str
    gradient_norm: float
    update_ratio: float
    dead_units: float


def about_diagnostics(rows: Sequence[LayerDiagnostics]) -> Iterator[str]:
    gradients = _by_layer(rows, "gradient_norm")
    usual_gradients = {layer: statistics.median(norms) for layer, norms in gradients.items()}
    vanishing = [layer for layer, norm in usual_gradients.items() if norm < VANISHING]
    if vanishing and max(usual_gradients.values()) >= FLOWING:  # where all are tiny, the loss has reached its floor
        yield (
            f"Vanishing gradients in {listing(vanishing, 6)}: these layers hardly learn. Try relu, normalisation or"
            " skip connections."
        )
    if exploding := [layer for layer, norms in gradients.items() if max(norms) > EXPLODING]:
        yield f"Exploding gradients in {listing(exploding, 6)}. Try optimizer.clipnorm: 1, or a lower learning rate."
    ratios = _by_layer(rows, "update_ratio")
    if hasty := [layer for layer, each in ratios.items() if statistics.median(each) > UPDATE_RATIO_LIMIT]:
        yield (
            f"The update-to-weight ratio is above {UPDATE_RATIO_LIMIT} in {listing(hasty, 6)}: the learning rate may be"
            " too high."
        )
    if dead := [layer for layer, shares in _by_layer(rows, "dead_units").items() if shares[-1] > DEAD_SHARE]:
        yield f"Over half the units are dead in {listing(dead, 6)}. Try a lower learning rate, or leaky_relu."


def _by_layer(
    rows: Sequence[LayerDiagnostics], column: Literal["gradient_norm", "update_ratio", "dead_units"]
) -> dict[str, list[float]]:
    values: dict[str, list[float]] = {}
    for row in rows:
        if not math.isnan(row[column]):
            values.setdefault(row["layer"], []).append(row[column])
    return values
