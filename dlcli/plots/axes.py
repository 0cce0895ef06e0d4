"""The kinds of axis that several plots have."""

from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator, NullFormatter

MOST_TICKS = 6


def by_epoch(panel: Any, title: str) -> None:
    panel.set(title=title, xlabel="epoch")
    panel.xaxis.set_major_locator(MaxNLocator(MOST_TICKS, integer=True, min_n_ticks=1))


def log_x(panel: Any) -> None:
    panel.set_xscale("log")
    panel.set_xlim(_whole_decades(*panel.get_xlim()))
    _label_plainly(panel.xaxis)


def log_y(panel: Any) -> None:
    panel.set_yscale("log")
    panel.set_ylim(_whole_decades(*panel.get_ylim()))
    _label_plainly(panel.yaxis)


def _whole_decades(low: float, high: float) -> tuple[float, float]:
    return 10 ** np.floor(np.log10(low)), 10 ** np.ceil(np.log10(high))


def _label_plainly(axis: Any) -> None:
    """The usual labels of a log axis are mathtext, which is off."""
    axis.set(major_formatter="{x:g}", minor_formatter=NullFormatter())
