"""A prepared workload, as the Keras and PyTorch scripts read it. It needs only NumPy."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np


@dataclass(frozen=True)
class ScriptJob:
    """What prepare.py wrote."""

    folder: Path
    layers: list[dict]
    optimizer: dict
    batch_size: int
    has_classes: bool  # otherwise the loss is the squared error
    is_text: bool  # token ids, padded on the right with 0

    @classmethod
    def load(cls, folder: Path) -> "ScriptJob":
        return cls(folder, **json.loads((folder / "job.json").read_text()))

    def rows(self, split: str) -> tuple[np.ndarray, np.ndarray]:
        """Inputs and targets, with pixels as floats from 0 to 1."""
        arrays = np.load(self.folder / "data.npz")
        x = arrays[f"x_{split}"]
        if x.ndim == 4:
            x = x / np.float32(255)
        y = arrays.get(f"y_{split}", x)  # an autoencoder has no target but its input
        if y.ndim == 1 and not self.has_classes:
            y = y[:, None]
        return x, y
