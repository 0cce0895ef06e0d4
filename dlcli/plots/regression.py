"""Plots of predicted numbers."""

import numpy as np

from dlcli.data.table import Array
from dlcli.plots.canvas import GREY, drawing

CROWDED_DOTS = 300  # so many are drawn faint, so that their density shows
RESIDUAL_BINS = 40


def residuals(actual: Array, predicted: Array) -> bytes:
    dots = {
        "marker": ".",
        "linestyle": "",
        "markersize": 4,
        "markeredgewidth": 0,
        "alpha": 0.9 if len(actual) < CROWDED_DOTS else 0.35,
    }
    with drawing(3, margins=(0.9, 0.5)) as (canvas, (left, middle, right)):
        left.plot(actual, predicted, **dots)
        extremes = [actual.min(), actual.max()]
        left.plot(extremes, extremes, ":", color=GREY)
        left.set(title="Predicted against actual", xlabel="actual", ylabel="predicted")
        middle.plot(predicted, actual - predicted, **dots)
        middle.axhline(0, linestyle=":", color=GREY)
        middle.set(title="Residuals", xlabel="predicted", ylabel="actual − predicted")
        right.stairs(*np.histogram(actual - predicted, RESIDUAL_BINS), fill=True)
        right.set(title="Spread of the residuals", xlabel="actual − predicted", ylabel="rows")
        for panel in (left, middle, right):
            panel.locator_params("x", nbins=4)
    return canvas.png
