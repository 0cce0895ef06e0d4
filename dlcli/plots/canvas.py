"""Matplotlib figures in dlcli's style, in which users' labels stay text in any script."""

import io
import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import matplotlib as mpl
from matplotlib import font_manager, rcsetup
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.transforms import offset_copy

COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555", "#7f3c8d"]
GREY = "#8a8f98"
DPI = 110
LABEL_LETTERS = 24
DEFAULT_FONT = "DejaVu Sans"  # it comes with Matplotlib
TITLE_INCHES = 0.32  # above each panel
RIGHT_EDGE = 0.97  # of each panel's axes, as a share of its width
MULTIPLIER_SHIFT = (-7, 5)  # in points: in line with the tick labels, and clear of the highest
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "axes.titley": 1.0,  # a fixed place spares a costly search for one
    "axes.prop_cycle": rcsetup.cycler(color=COLOURS),
    "axes.formatter.useoffset": False,
    "date.converter": "concise",
    "legend.frameon": False,
    "legend.fontsize": 8,
}
logging.getLogger("matplotlib").setLevel(logging.ERROR)


@cache
def _letters(path: str) -> frozenset[int]:
    try:
        return frozenset(font_manager.get_font(path).get_charmap())
    except (OSError, RuntimeError):
        return frozenset()


def _choose_fonts(labels: Sequence[str]) -> tuple[list[str], set[int]]:
    """The font families that these labels need, and the code points that no installed font has."""
    families = [DEFAULT_FONT]
    missing = {ord(letter) for label in labels for letter in label if letter > "~"}
    if missing:
        missing -= _letters(font_manager.findfont(DEFAULT_FONT))
    for font in font_manager.fontManager.ttflist:
        if not missing:
            break
        if "Last" in font.name:  # Last Resort has a placeholder for every letter
            continue
        if missing & _letters(font.fname):
            families.append(font.name)
            missing -= _letters(font.fname)
    return families, missing


class Canvas:
    """One row of panels."""

    def __init__(self, labels: Sequence[str]) -> None:
        self.families, self.lacking = _choose_fonts(labels)
        self.png = b""

    def label(self, text: str, number: int | None = None, width: int = LABEL_LETTERS) -> str:
        """Shortened; or, where no font has its letters, its number in the report's table."""
        if self.lacking.intersection(map(ord, text)):
            if number is not None:
                return f"#{number + 1}"
            return "".join("?" if ord(letter) in self.lacking else letter for letter in text)
        text = " ".join(text.split())
        if len(text) <= width:
            return text
        half = width // 2
        return f"{text[:half]}…{text[-(half - 1) :]}"


@contextmanager
def drawing(
    panels: int,
    labels: Sequence[str] = (),
    size: tuple[float, float] = (3.6, 3.0),
    margins: tuple[float, float] = (0.75, 0.5),
) -> Iterator[tuple[Canvas, list[Any]]]:
    """In inches: each panel's `size`, and its left and bottom `margins`. The canvas gets its `png` at the end."""
    canvas = Canvas(labels)
    with mpl.rc_context(_STYLE | {"font.family": canvas.families}), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        figure = Figure((size[0] * panels, size[1]), DPI)
        axes = _add_panels(figure, panels, size, margins)
        yield canvas, axes
        png = io.BytesIO()
        FigureCanvasAgg(figure).print_png(png, pil_kwargs={"compress_level": 3})
        canvas.png = png.getvalue()


def _add_panels(figure: Figure, panels: int, size: tuple[float, float], margins: tuple[float, float]) -> list[Any]:
    left = margins[0] / size[0]  # as a share of one panel
    bottom = margins[1] / size[1]
    width = (RIGHT_EDGE - left) / panels  # as a share of the figure
    height = 1 - bottom - TITLE_INCHES / size[1]
    axes = []
    for index in range(panels):
        panel = figure.add_axes(((index + left) / panels, bottom, width, height))
        panel.locator_params(nbins=5)
        _move_multiplier(panel)
        axes.append(panel)
    return axes


def _move_multiplier(panel: Any) -> None:
    """Matplotlib writes the y axis's "1e6" where the title starts. Put it above the tick labels instead."""
    multiplier = panel.yaxis.get_offset_text()
    shifted = offset_copy(multiplier.get_transform(), panel.figure, *MULTIPLIER_SHIFT, units="points")
    multiplier.set(horizontalalignment="right", transform=shifted)


def legend(panel: Any, labels: Sequence[str], place: str = "best") -> None:
    """For the panel's first lines."""
    # Matplotlib hides a label that starts with an underscore, so a space of no width goes before it.
    visible = [f"\u200b{label}" if label.startswith("_") else label for label in labels]
    panel.legend(panel.lines[: len(labels)], visible, loc=place)
