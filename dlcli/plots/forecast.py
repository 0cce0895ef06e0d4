"""Plots of forecasts."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import MaxNLocator

from dlcli.data.table import Array
from dlcli.plots.canvas import COLOURS, GREY, Canvas, drawing, legend
from dlcli.plots.regression import CROWDED_DOTS

MOST_MARKED_STEPS = 30
LEGEND_ROOM = 0.17
ACTUAL = "#1d2330"


class SeriesPanel(NamedTuple):
    """One forecast, with the history before it. It lies over the last of the times."""

    title: str
    times: Array
    actual: Array
    forecast: Array
    interval: tuple[Array, Array] | None


def series(panels: Sequence[SeriesPanel], name: str) -> bytes:
    with drawing(len(panels), [name, *(each.title for each in panels)], margins=(0.85, 0.5)) as (canvas, axes):
        for axis, panel in zip(axes, panels, strict=True):
            ahead = panel.times[-len(panel.forecast) :]
            marker = "." if len(ahead) <= MOST_MARKED_STEPS else ""
            axis.plot(panel.times, panel.actual, color=ACTUAL, linewidth=0.9, marker=marker, markersize=2)
            axis.plot(ahead, panel.forecast, color=COLOURS[0], linewidth=1.5, marker=marker, markersize=4)
            if panel.interval:
                width = 4 if len(ahead) == 1 else 0
                axis.fill_between(ahead, *panel.interval, color=COLOURS[0], alpha=0.2, linewidth=width)
            axis.set(title=canvas.label(panel.title, width=38))
            axis.tick_params(labelsize=8)
            if panel.times.dtype.kind == "M":
                locator = AutoDateLocator(minticks=2, maxticks=5)
                axis.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator))
        low, high = axes[0].get_ylim()
        axes[0].set(ylabel=canvas.label(name), ylim=(low, high + LEGEND_ROOM * (high - low)))
        legend(axes[0], ["actual", "forecast and interval" if panels[0].interval else "forecast"], "upper left")
    return canvas.png


def errors(
    by_step: Mapping[str, Array], by_series: Mapping[str, Array], worst: Mapping[int, str], measure: str
) -> bytes:
    """Each map has the model's errors, and then the baseline's. `worst` has the names of some series, worst first."""
    has_series = len(worst) > 1
    with drawing(3 if has_series else 1, list(worst.values()), margins=(1.05, 0.5)) as (canvas, axes):
        for values, colour in zip(by_step.values(), (COLOURS[0], GREY), strict=True):
            marker = "." if len(values) <= MOST_MARKED_STEPS else ""
            axes[0].plot(np.arange(1, len(values) + 1), values, color=colour, marker=marker)
        axes[0].set(title="Error by step", xlabel="steps ahead", ylabel=measure, ylim=(0, None))
        axes[0].xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
        legend(axes[0], list(by_step))
        if has_series:
            _each_series(axes[1], by_series, measure)
            _worst_series(axes[2], canvas, by_series, worst, measure)
    return canvas.png


def _each_series(axis: Any, by_series: Mapping[str, Array], measure: str) -> None:
    (_, ours), (baseline, theirs) = by_series.items()
    alpha = 0.9 if len(ours) < CROWDED_DOTS else 0.35
    axis.plot(theirs, ours, ".", markersize=5, markeredgewidth=0, alpha=alpha)
    top = 1.05 * float(np.quantile([ours, theirs], 0.995, method="higher")) or 1
    axis.plot([0, top], [0, top], ":", color=GREY)
    title = f"By series: {np.mean(ours < theirs):.0%} beat the baseline"
    axis.set(title=title, xlabel=f"{measure} of {baseline}", ylabel=measure, xlim=(0, top), ylim=(0, top))


def _worst_series(
    axis: Any, canvas: Canvas, by_series: Mapping[str, Array], worst: Mapping[int, str], measure: str
) -> None:
    ours, theirs = (values[list(worst)] for values in by_series.values())
    places = np.arange(len(worst))
    axis.barh(places, ours, height=0.7)
    axis.plot(theirs, places, "|", color=ACTUAL, markersize=9)
    axis.set_yticks(places, [canvas.label(name, width=14) for name in worst.values()], fontsize=8)
    axis.set(title="Worst series; | is the baseline", xlabel=measure, ylim=(len(worst) - 0.5, -0.5))
