"""Each plot, as PNG bytes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator, NullFormatter

from dlcli.data.table import Array
from dlcli.evaluation.findings import UPDATE_RATIO_LIMIT
from dlcli.evaluation.scorer import TargetScore
from dlcli.metrics.state import at_least, one_class
from dlcli.plots.canvas import COLOURS, GREY, drawing, legend

History = Sequence[Mapping[str, float]]
MATRIX_CLASSES, CURVES = 20, 6


def _by_epoch(panel: Any, title: str) -> None:
    panel.set(title=title, xlabel="epoch")
    panel.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))


def _logarithmic(panel: Any, name: str) -> None:
    """The usual labels of a log axis are mathtext, which is off."""
    panel.set(**{f"{name}scale": "log"})
    low, high = getattr(panel, f"get_{name}lim")()
    panel.set(**{f"{name}lim": (10 ** np.floor(np.log10(low)), 10 ** np.ceil(np.log10(high)))})
    getattr(panel, f"{name}axis").set(major_formatter="{x:g}", minor_formatter=NullFormatter())


def learning_curves(history: History, kept_epoch: int) -> bytes:
    names = [
        name for name in history[0] if name not in ("epoch", "seconds", "learning_rate") and not name.startswith("val_")
    ][:3]
    if len(names) < 3 and len({row["learning_rate"] for row in history}) > 1:
        names.append("learning_rate")
    epochs = [row["epoch"] for row in history]
    with drawing(len(names), names) as (canvas, panels):
        for panel, name in zip(panels, names, strict=True):
            columns = {
                label: column
                for label, column in (("training", name), ("validation", f"val_{name}"))
                if column in history[0]
            }
            for column in columns.values():
                panel.plot(epochs, [row[column] for row in history], marker="." if len(epochs) < 15 else None)
            panel.axvline(kept_epoch, color=GREY, linestyle="--", linewidth=1)
            _by_epoch(panel, canvas.label(name, width=40))
            if name == "loss":
                kept = f"kept: epoch {kept_epoch}" if kept_epoch else "kept: the starting weights"
                legend(panel, [*columns, kept], "upper right")
    return canvas.png


def confusion(score: TargetScore) -> bytes:
    matrix, classes = score.tally.sums["confusion"], score.target.classes
    mistakes = matrix.sum(0) + matrix.sum(1) - 2 * np.diag(matrix)
    shown = np.sort(np.argsort(-mistakes, kind="stable")[:MATRIX_CLASSES])
    counts, shares = (
        matrix[np.ix_(shown, shown)],
        (matrix / np.maximum(matrix.sum(1, keepdims=True), 1))[np.ix_(shown, shown)],
    )
    longest = min(24, max(len(classes[index]) + sum(letter > "\u2e80" for letter in classes[index]) for index in shown))
    side, margin = max(2.2, 0.36 * len(shown)), 0.55 + 0.075 * longest
    slanted = longest * 0.08 > side / len(shown)
    margins = (margin, 0.5 + (0.055 * longest if slanted else 0))
    with drawing(1, classes, (side + margin + 0.3, side + margins[1] + 0.32), margins) as (canvas, (panel,)):
        labels = [canvas.label(classes[index], index) for index in shown]
        panel.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="nearest")
        panel.set_xticks(
            range(len(shown)), labels, **({"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if slanted else {})
        )
        panel.set_yticks(range(len(shown)), labels)
        panel.tick_params(length=0)
        for row, column in np.argwhere(counts):
            text = str(counts[row, column]) if counts[row, column] < 10_000 else f"{counts[row, column] / 1000:.0f}k"
            panel.text(
                column,
                row,
                text,
                ha="center",
                va="center",
                fontsize=8,
                color="white" if shares[row, column] > 0.55 else "black",
            )
        panel.set(
            xlabel="predicted",
            ylabel="actual",
            title="Confusion"
            if len(shown) == len(classes)
            else f"The {len(shown)} most confused of {len(classes)} classes",
        )
    return canvas.png


def class_curves(score: TargetScore) -> bytes:
    """ROC, precision against recall, and calibration. With many classes, for those with the lowest F1."""
    target = score.target
    truth, predicted = score.tally.scores()
    present = np.flatnonzero(score.tally.sums["actual"])
    weakest = np.sort(present[np.argsort(score.tally.by_class()["f1"][present], kind="stable")[:CURVES]])
    picked = {0: 1} if target.kind == "binary" else {int(index): int(index) for index in weakest}
    with drawing(2 if target.output == "scores" else 3, target.classes) as (canvas, panels):
        labels = []
        for column, index in picked.items():
            positive, scores = one_class(target, truth, predicted, column)
            positives, negatives = np.sort(scores[positive]), np.sort(scores[~positive])
            if len(positives) and len(negatives):
                marks = [side[np.linspace(0, len(side) - 1, 300).astype(int)] for side in (positives, negatives)]
                true, false = at_least(positives, negatives, np.unique(marks)[::-1])
                panels[0].plot([0, *false / len(negatives)], [0, *true / len(positives)])
                panels[1].step([0, *true / len(positives)], [true[0] / (true[0] + false[0]), *true / (true + false)])
                labels.append(canvas.label(target.classes[index], index))
        legend(panels[0], labels, "lower right")
        panels[0].plot([0, 1], [0, 1], ":", color=GREY)
        panels[0].set(
            title="ROC" + f" of the {CURVES} weakest classes" * (len(present) > CURVES),
            xlabel="false positive rate",
            ylabel="true positive rate",
        )
        panels[1].set(title="Precision and recall", xlabel="recall", ylabel="precision", ylim=(-0.03, 1.03))
        if len(panels) == 3:
            one_of = target.kind in ("multiclass", "mask")
            said, right = (
                (predicted.max(1), predicted.argmax(1) == truth) if one_of else (predicted.ravel(), truth.ravel() == 1)
            )
            bins = np.minimum((said * 10).astype(int), 9)
            counts = np.bincount(bins)
            means = [np.bincount(bins, values)[counts > 0] / counts[counts > 0] for values in (said, right)]
            panels[2].plot([0, 1], [0, 1], ":", color=GREY)
            panels[2].plot(*means, linewidth=0.8)
            panels[2].scatter(*means, s=6 + 70 * np.sqrt(counts[counts > 0] / counts.max()))
            panels[2].set(
                title="Calibration (larger dots: more rows)",
                xlabel="confidence" if one_of else "predicted probability",
                ylabel="share right" if one_of else "share positive",
            )
    return canvas.png


def residuals(score: TargetScore) -> bytes:
    _, actual, predicted = score.points.T
    dots = {
        "marker": ".",
        "linestyle": "",
        "markersize": 4,
        "markeredgewidth": 0,
        "alpha": 0.9 if len(actual) < 300 else 0.35,
    }
    with drawing(3, margins=(0.9, 0.5)) as (canvas, (left, middle, right)):
        left.plot(actual, predicted, **dots)
        left.plot(*[[actual.min(), actual.max()]] * 2, ":", color=GREY)
        left.set(title="Predicted against actual", xlabel="actual", ylabel="predicted")
        middle.plot(predicted, actual - predicted, **dots)
        middle.axhline(0, linestyle=":", color=GREY)
        middle.set(title="Residuals", xlabel="predicted", ylabel="actual − predicted")
        right.stairs(*np.histogram(actual - predicted, 40), fill=True)
        right.set(title="Spread of the residuals", xlabel="actual − predicted", ylabel="rows")
        for panel in (left, middle, right):
            panel.locator_params("x", nbins=4)
    return canvas.png


def series(score: TargetScore) -> bytes:
    with drawing(1, [score.target.name], (10.8, 3.0)) as (canvas, (panel,)):
        panel.plot(score.series["times"], score.series["actual"], color=GREY, linewidth=1)
        panel.plot(score.series["times"], score.series["predicted"], color=COLOURS[0], linewidth=1.3)
        legend(panel, ["actual", "forecast, one step ahead"])
        panel.set(title=canvas.label(score.target.name, width=60))
    return canvas.png


def diagnostics(rows: Sequence[Mapping[str, Any]]) -> bytes:
    layers = list(dict.fromkeys(row["layer"] for row in rows))
    shown = [layers[index] for index in np.unique(np.linspace(0, len(layers) - 1, len(COLOURS)).round().astype(int))]
    titles = {
        "gradient_norm": "Gradient norm",
        "update_ratio": "Update-to-weight ratio",
        "dead_units": "Share of dead units",
    }
    with drawing(3, shown) as (canvas, panels):
        for panel, (column, title) in zip(panels, titles.items(), strict=True):
            for layer in shown:
                panel.plot(
                    *zip(*((row["epoch"], row[column]) for row in rows if row["layer"] == layer), strict=True),
                    marker=".",
                )
            if column == "dead_units":
                panel.set_ylim(-0.03, 1.03)
            else:
                _logarithmic(panel, "y")
            _by_epoch(panel, title)
        panels[1].axhline(UPDATE_RATIO_LIMIT, linestyle=":", color=GREY)
        legend(panels[2], [canvas.label(layer) for layer in shown], "upper left")
    return canvas.png


def overlay(histories: Mapping[str, History], columns: Sequence[str]) -> bytes:
    with drawing(len(columns), list(histories), (5.4, 4.0)) as (canvas, panels):
        for panel, column in zip(panels, columns, strict=True):
            for history in histories.values():
                panel.plot([row["epoch"] for row in history], [row.get(column, np.nan) for row in history], marker=".")
            _by_epoch(panel, column)
        legend(panels[0], [canvas.label(name, width=44) for name in histories])
    return canvas.png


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


def search(trials: Sequence[Mapping[str, Any]], measure: str, lower_is_better: bool, log_keys: Sequence[str]) -> bytes:
    keys = list(trials[0]["settings"])[:4]
    values = np.array([trial["value"] for trial in trials])
    with drawing(1 + len(keys), keys) as (canvas, panels):
        numbers = [trial["number"] for trial in trials]
        panels[0].plot(numbers, values, "o", markersize=4)
        panels[0].step(numbers, (np.minimum if lower_is_better else np.maximum).accumulate(values), where="post")
        panels[0].xaxis.set_major_locator(MaxNLocator(6, integer=True))
        panels[0].set(title="Finished trials, and the best so far", xlabel="trial", ylabel=measure)
        for panel, key in zip(panels[1:], keys, strict=True):
            settings = [trial["settings"][key] for trial in trials]
            numeric = all(type(setting) in (int, float) for setting in settings)
            panel.plot(
                settings if numeric else [canvas.label(str(setting), width=12) for setting in settings],
                values,
                "o",
                markersize=4,
            )
            panel.set(xlabel=canvas.label(key, width=40))
            if key in log_keys:
                _logarithmic(panel, "x")
    return canvas.png
