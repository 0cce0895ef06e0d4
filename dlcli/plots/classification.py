"""Plots of predicted classes."""

from typing import Any, NamedTuple

import numpy as np

from dlcli.data.table import Array
from dlcli.metrics.curves import at_least
from dlcli.plots.canvas import GREY, LABEL_LETTERS, TITLE_INCHES, drawing, legend

MATRIX_CLASSES = 20
MOST_CURVES = 6
CURVE_POINTS = 300  # among the positive rows, and as many among the negative ones
CALIBRATION_BINS = 10
FIRST_WIDE_LETTER = "\u2e80"  # Chinese, Japanese and Korean letters take two places
DARK_SHARE = 0.55  # from here on, a cell of the matrix is dark enough for white text


class Curve(NamedTuple):
    """One class against the rest."""

    is_positive: Array
    scores: Array


class Calibration(NamedTuple):
    """Probabilities, whether each came true, and what to call the two."""

    probabilities: Array
    came_true: Array
    x_label: str
    y_label: str


class _MatrixLayout(NamedTuple):
    """The room for a confusion matrix and its labels, as `drawing` takes it."""

    size: tuple[float, float]
    margins: tuple[float, float]
    is_slanted: bool  # the labels below it, where they would overlap


def confusion(matrix: Array, classes: list[str]) -> bytes:
    mistakes = matrix.sum(0) + matrix.sum(1) - 2 * np.diag(matrix)
    shown = np.sort(np.argsort(-mistakes, kind="stable")[:MATRIX_CLASSES])
    counts = matrix[np.ix_(shown, shown)]
    shares = counts / np.maximum(matrix.sum(1, keepdims=True), 1)[shown]
    layout = _matrix_layout([classes[index] for index in shown])
    slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if layout.is_slanted else {}
    title = "Confusion" if len(shown) == len(classes) else f"The {len(shown)} most confused of {len(classes)} classes"
    with drawing(1, classes, layout.size, layout.margins) as (canvas, (panel,)):
        labels = [canvas.label(classes[index], index) for index in shown]
        panel.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="nearest")
        panel.set_xticks(range(len(shown)), labels, **slant)
        panel.set_yticks(range(len(shown)), labels)
        panel.tick_params(length=0)
        for row, column in np.argwhere(counts):
            count = counts[row, column]
            text = str(count) if count < 10_000 else f"{count / 1000:.0f}k"
            colour = "white" if shares[row, column] > DARK_SHARE else "black"
            panel.text(column, row, text, ha="center", va="center", fontsize=8, color=colour)
        panel.set(xlabel="predicted", ylabel="actual", title=title)
    return canvas.png


def _matrix_layout(labels: list[str]) -> _MatrixLayout:
    """The margins grow with the longest label. Lengths are in inches."""
    longest = min(LABEL_LETTERS, max(map(_places, labels)))
    side = max(2.2, 0.36 * len(labels))
    is_slanted = longest * 0.08 > side / len(labels)
    left = 0.55 + 0.075 * longest
    right = 0.3
    bottom = 0.5
    if is_slanted:
        bottom += 0.055 * longest
    size = (side + left + right, side + bottom + TITLE_INCHES)
    return _MatrixLayout(size, (left, bottom), is_slanted)


def _places(label: str) -> int:
    return len(label) + sum(letter > FIRST_WIDE_LETTER for letter in label)


def class_curves(
    curves: dict[int, Curve], classes: list[str], are_weakest: bool, calibration: Calibration | None
) -> bytes:
    """ROC, precision against recall, and calibration. `curves` are by the class's number."""
    count = 3 if calibration else 2
    with drawing(count, classes) as (canvas, panels):
        roc, precision = panels[:2]
        labels = []
        for index, curve in curves.items():
            if curve.is_positive.any() and not curve.is_positive.all():
                _draw_curve(roc, precision, curve)
                labels.append(canvas.label(classes[index], index))
        legend(roc, labels, "lower right")
        roc.plot([0, 1], [0, 1], ":", color=GREY)
        title = f"ROC of the {MOST_CURVES} weakest classes" if are_weakest else "ROC"
        roc.set(title=title, xlabel="false positive rate", ylabel="true positive rate")
        precision.set(title="Precision and recall", xlabel="recall", ylabel="precision", ylim=(-0.03, 1.03))
        if calibration:
            _draw_calibration(panels[2], calibration)
    return canvas.png


def _draw_curve(roc: Any, precision: Any, curve: Curve) -> None:
    positives = np.sort(curve.scores[curve.is_positive])
    negatives = np.sort(curve.scores[~curve.is_positive])
    thresholds = [side[np.linspace(0, len(side) - 1, CURVE_POINTS).astype(int)] for side in (positives, negatives)]
    true_positives, false_positives = at_least(positives, negatives, np.unique(thresholds)[::-1])
    recalls = true_positives / len(positives)
    false_positive_rates = false_positives / len(negatives)
    precisions = true_positives / (true_positives + false_positives)
    roc.plot([0, *false_positive_rates], [0, *recalls])
    precision.step([0, *recalls], [precisions[0], *precisions])


def _draw_calibration(panel: Any, calibration: Calibration) -> None:
    bins = np.minimum((calibration.probabilities * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    counts = np.bincount(bins)
    filled = counts > 0
    predicted = np.bincount(bins, calibration.probabilities)[filled] / counts[filled]
    actual = np.bincount(bins, calibration.came_true)[filled] / counts[filled]
    panel.plot([0, 1], [0, 1], ":", color=GREY)
    panel.plot(predicted, actual, linewidth=0.8)
    panel.scatter(predicted, actual, s=6 + 70 * np.sqrt(counts[filled] / counts.max()))
    panel.set(title="Calibration (larger dots: more rows)", xlabel=calibration.x_label, ylabel=calibration.y_label)
