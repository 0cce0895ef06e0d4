"""Helpers for tests of tables whose cells name files."""

from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

ROWS = 30
SHADES = np.arange(ROWS) * 8
LINEAR = {"model": {"layers": ["Head"]}, "training": {"epochs": 1}}


def save_images(folder, names, shades=SHADES):
    Path(folder).mkdir(parents=True, exist_ok=True)
    for name, shade in zip(names, shades, strict=False):
        Image.new("L", (4, 4), int(shade)).save(f"{folder}/{name}")


def save_table(name, ids, **columns):
    pd.DataFrame({"id": ids, **columns, "y": np.where(SHADES > 100, "light", "dark")[: len(ids)]}).to_csv(
        name, index=False
    )
