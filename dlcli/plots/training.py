"""Plots of how training and searches went."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from dlcli.plots.axes import MOST_TICKS, by_epoch, log_x, log_y
from dlcli.plots.canvas import COLOURS, GREY, drawing, legend

History = Sequence[Mapping[str, float]]
MOST_PANELS = 3
MOST_SETTINGS = 4  # of a search, each with a panel
MANY_EPOCHS = 15  # fewer each get a dot


def figures_of(history: History) -> list[str]:
    """The columns that hold a loss or a metric."""
    return [name for name in history[0] if name not in ("epoch", "seconds", "learning_rate")]


def learning_curves(history: History, kept_epoch: int) -> bytes:
    names = [name for name in figures_of(history) if not name.startswith("val_")][:MOST_PANELS]
    if len(names) < MOST_PANELS and len({row["learning_rate"] for row in history}) > 1:
        names.append("learning_rate")
    epochs = [row["epoch"] for row in history]
    marker = "." if len(epochs) < MANY_EPOCHS else None
    with drawing(len(names), names) as (canvas, panels):
        for panel, name in zip(panels, names, strict=True):
            possible = {"training": name, "validation": f"val_{name}"}
            columns = {label: column for label, column in possible.items() if column in history[0]}
            for column in columns.values():
                panel.plot(epochs, [row[column] for row in history], marker=marker)
            panel.axvline(kept_epoch, color=GREY, linestyle="--", linewidth=1)
            by_epoch(panel, canvas.label(name, width=40))
            if name == "loss":
                kept = f"kept: epoch {kept_epoch}" if kept_epoch else "kept: the starting weights"
                legend(panel, [*columns, kept], "upper right")
    return canvas.png


def diagnostics(rows: Sequence[Mapping[str, Any]], update_ratio_limit: float) -> bytes:
    layers = list(dict.fromkeys(row["layer"] for row in rows))
    evenly_spaced = np.linspace(0, len(layers) - 1, len(COLOURS)).round().astype(int)
    shown = [layers[index] for index in np.unique(evenly_spaced)]
    titles = {
        "gradient_norm": "Gradient norm",
        "update_ratio": "Update-to-weight ratio",
        "dead_units": "Share of dead units",
    }
    with drawing(3, shown) as (canvas, panels):
        for panel, (column, title) in zip(panels, titles.items(), strict=True):
            for layer in shown:
                own = [row for row in rows if row["layer"] == layer]
                panel.plot([row["epoch"] for row in own], [row[column] for row in own], marker=".")
            if column == "dead_units":
                panel.set_ylim(-0.03, 1.03)
            else:
                log_y(panel)
            by_epoch(panel, title)
        panels[1].axhline(update_ratio_limit, linestyle=":", color=GREY)
        legend(panels[2], [canvas.label(layer) for layer in shown], "upper left")
    return canvas.png


def overlay(histories: Mapping[str, History], columns: Sequence[str]) -> bytes:
    with drawing(len(columns), list(histories), size=(5.4, 4.0)) as (canvas, panels):
        for panel, column in zip(panels, columns, strict=True):
            for history in histories.values():
                panel.plot([row["epoch"] for row in history], [row.get(column, np.nan) for row in history], marker=".")
            by_epoch(panel, column)
        legend(panels[0], [canvas.label(name, width=44) for name in histories])
    return canvas.png


def search(trials: Sequence[Mapping[str, Any]], measure: str, lower_is_better: bool, log_keys: Sequence[str]) -> bytes:
    keys = list(trials[0]["settings"])[:MOST_SETTINGS]
    values = np.array([trial["value"] for trial in trials])
    better = np.minimum if lower_is_better else np.maximum
    with drawing(1 + len(keys), keys) as (canvas, panels):
        numbers = [trial["number"] for trial in trials]
        panels[0].plot(numbers, values, "o", markersize=4)
        panels[0].step(numbers, better.accumulate(values), where="post")
        panels[0].xaxis.set_major_locator(MaxNLocator(MOST_TICKS, integer=True))
        panels[0].set(title="Finished trials, and the best so far", xlabel="trial", ylabel=measure)
        for panel, key in zip(panels[1:], keys, strict=True):
            settings = [trial["settings"][key] for trial in trials]
            if not all(type(setting) in (int, float) for setting in settings):
                settings = [canvas.label(str(setting), width=12) for setting in settings]
            panel.plot(settings, values, "o", markersize=4)
            panel.set(xlabel=canvas.label(key, width=40))
            if key in log_keys:
                log_x(panel)
    return canvas.png
