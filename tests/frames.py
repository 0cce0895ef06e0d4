"""Helpers for tests that split a data frame."""

import numpy as np
import pandas as pd
from samples import config, people, prepared


def split(frame, target="y", path="d.csv", **data):
    """The data half of a job on this frame."""
    frame.to_csv(path, index=False)
    return prepared({"data": {"path": path, "target": target, **data}})


def measurements(rows=400, seed=0):
    """Independent rows, no two alike, with a class `y`."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, 5)).round(3), columns=list("abcde"))
    return frame.assign(kind=rng.choice(["red", "green"], rows), y=np.where(rng.random(rows) < 0.3, "yes", "no"))


def types(data):
    """The type of each input column."""
    return {name: encoder.type for name, encoder in data.dataset.encoding.columns.items()}


def with_columns(stated=None, **columns):
    """The data half of a job on `people`, with these columns added or replaced."""
    people().assign(**columns).to_csv("people.csv", index=False)
    return prepared(stated or config())
