"""Plots of what a model relies on."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from dlcli.data.table import Array
from dlcli.plots.canvas import GREY, drawing

MOST_BARS = 25
DARKEST_SHADE = 0.8  # the opacity of the black over a patch that did not matter


def importance(rows: Sequence[Mapping[str, Any]], measure: str) -> bytes:
    rows = rows[:MOST_BARS]
    names = [row["column"] for row in rows]
    lengths = [row["importance"] for row in rows]
    spreads = [row["spread"] for row in rows]
    height = 1.0 + 0.24 * len(rows)  # inches
    with drawing(1, names, size=(7.2, height), margins=(2.3, 0.5)) as (canvas, (panel,)):
        labels = [canvas.label(name, index, width=30) for index, name in enumerate(names)]
        panel.barh(range(len(rows)), lengths, xerr=spreads, ecolor=GREY)
        panel.set_yticks(range(len(rows)), labels)
        panel.set(
            ylim=(len(rows) - 0.4, -0.6),
            title="Permutation importance",
            xlabel=f"rise in {measure} when the column is shuffled",
        )
    return canvas.png


def heat_maps(pictures: Sequence[tuple[Array, Array, str]]) -> bytes:
    """Each is pixels, how much each patch mattered, and a title."""
    titles = [title for *_, title in pictures]
    with drawing(len(pictures), titles, size=(1.8, 2.1), margins=(0.05, 0.05)) as (canvas, panels):
        for panel, (pixels, heat, title) in zip(panels, pictures, strict=True):
            opaque = pixels[..., :3] if pixels.shape[-1] >= 3 else pixels[..., 0]
            panel.imshow(opaque, cmap="gray", extent=(0, 1, 0, 1))
            panel.imshow(_shade(heat), extent=(0, 1, 0, 1), interpolation="bilinear")
            panel.set_axis_off()
            panel.set_title(canvas.label(title, width=20))
    return canvas.png


def _shade(heat: Array) -> Array:
    """Black in RGBA, the more transparent the more a patch mattered."""
    share = np.clip(heat / max(heat.max(), 1e-9), 0, 1)
    shade = np.zeros((*heat.shape, 4))
    shade[..., 3] = DARKEST_SHADE * (1 - np.sqrt(share))
    return shade
