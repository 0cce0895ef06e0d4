"""The kinds of axis that several plots have."""

from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator, NullFormatter


def by_epoch(panel: Any, title: str) -> None:
    panel.set(title=title, xlabel="epoch")
    panel.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))


def logarithmic(panel: Any, name: str) -> None:
    """The usual labels of a log axis are mathtext, which is off."""
    panel.set(**{f"{name}scale": "log"})
    low, high = getattr(panel, f"get_{name}lim")()
    panel.set(**{f"{name}lim": (10 ** np.floor(np.log10(low)), 10 ** np.ceil(np.log10(high)))})
    getattr(panel, f"{name}axis").set(major_formatter="{x:g}", minor_formatter=NullFormatter())
