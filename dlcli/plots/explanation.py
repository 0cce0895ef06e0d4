"""Plots of what a model relies on."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from dlcli.data.table import Array
from dlcli.plots.canvas import GREY, drawing


def importance(rows: Sequence[Mapping[str, Any]], measure: str) -> bytes:
    rows = rows[:25]
    names = [row["column"] for row in rows]
    with drawing(1, names, (7.2, 1.0 + 0.24 * len(rows)), (2.3, 0.5)) as (canvas, (panel,)):
        panel.barh(
            range(len(rows)), [row["importance"] for row in rows], xerr=[row["spread"] for row in rows], ecolor=GREY
        )
        panel.set_yticks(range(len(rows)), [canvas.label(name, index, 30) for index, name in enumerate(names)])
        panel.set(
            ylim=(len(rows) - 0.4, -0.6),
            title="Permutation importance",
            xlabel=f"rise in {measure} when the column is shuffled",
        )
    return canvas.png


def heat_maps(pictures: Sequence[tuple[Array, Array, str]]) -> bytes:
    """Each is pixels, how much each patch mattered, and a title."""
    with drawing(len(pictures), [title for *_, title in pictures], (1.8, 2.1), (0.05, 0.05)) as (canvas, panels):
        for panel, (pixels, heat, title) in zip(panels, pictures, strict=True):
            panel.imshow(pixels[..., :3] if pixels.shape[-1] >= 3 else pixels[..., 0], cmap="gray", extent=(0, 1, 0, 1))
            shade = np.zeros((*heat.shape, 4))
            shade[..., 3] = 0.8 * (1 - np.sqrt(np.clip(heat / max(heat.max(), 1e-9), 0, 1)))
            panel.imshow(shade, extent=(0, 1, 0, 1), interpolation="bilinear")
            panel.set_axis_off()
            panel.set_title(canvas.label(title, width=20))
    return canvas.png
