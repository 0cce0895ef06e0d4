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

COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555", "#7f3c8d"]
GREY = "#8a8f98"
DPI = 110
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


class Canvas:
    """One row of panels."""

    def __init__(self, labels: Sequence[str]) -> None:
        self.families, self.png = ["DejaVu Sans"], b""
        self.lacking = {ord(letter) for label in labels for letter in label if letter > "~"}
        self.lacking -= _letters(font_manager.findfont("DejaVu Sans")) if self.lacking else set()
        for font in font_manager.fontManager.ttflist if self.lacking else []:
            if self.lacking and "Last" not in font.name and self.lacking & _letters(font.fname):
                self.families.append(font.name)
                self.lacking -= _letters(font.fname)

    def label(self, text: str, number: int | None = None, width: int = 24) -> str:
        """Shortened; or, where no font has its letters, its number in the report's table."""
        if self.lacking.intersection(map(ord, text)):
            return (
                f"#{number + 1}"
                if number is not None
                else "".join("?" if ord(letter) in self.lacking else letter for letter in text)
            )
        text = " ".join(text.split())
        return text if len(text) <= width else f"{text[: width // 2]}…{text[-(width // 2 - 1) :]}"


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
        left, bottom = margins[0] / size[0], margins[1] / size[1]
        axes = [
            figure.add_axes(((index + left) / panels, bottom, (0.97 - left) / panels, 1 - bottom - 0.32 / size[1]))
            for index in range(panels)
        ]
        for panel in axes:
            panel.locator_params(nbins=5)
        yield canvas, axes
        png = io.BytesIO()
        FigureCanvasAgg(figure).print_png(png, pil_kwargs={"compress_level": 3})
        canvas.png = png.getvalue()


def legend(panel: Any, labels: Sequence[str], place: str = "best") -> None:
    """For the panel's first lines. Given like this, a label that starts with an underscore is not hidden."""
    panel.legend(
        panel.lines[: len(labels)], [f"\u200b{label}" if label[:1] == "_" else label for label in labels], loc=place
    )
