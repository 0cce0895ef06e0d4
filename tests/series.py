"""Made-up series, and configs that forecast them."""

import numpy as np
import pandas as pd

LINEAR = {"layers": ["Flatten", "Head"]}


def panel(values, times=None, **columns):
    """A row for each series and time. `values` and each other column have the shape (series, steps)."""
    values = np.atleast_2d(values)
    count, steps = values.shape
    times = pd.date_range("2023-01-02", periods=steps) if times is None else times
    others = {name: np.broadcast_to(each, values.shape).ravel() for name, each in columns.items()}
    names = np.repeat([f"s{number}" for number in range(count)], steps)
    return pd.DataFrame({"shop": names, "day": np.tile(times, count), "y": values.ravel(), **others})


def weekly(count=3, steps=140, noise=0.03, seed=0):
    """Series of very different sizes, with a weekly season."""
    rng = np.random.default_rng(seed)
    season = 1 + 0.3 * np.sin(2 * np.pi * np.arange(steps) / 7)
    return 10.0 ** np.arange(1, count + 1)[:, None] * season * rng.normal(1, noise, (count, steps))


def forecast(frame, horizon=3, data=None, epochs=1, window=None, **sections):
    frame.to_csv("series.csv", index=False)
    window = {"horizon": horizon, **({"series": "shop"} if "shop" in frame else {}), **(window or {})}
    own = {"path": "series.csv", "target": "y", "split": {"order": "day"}, "window": window}
    training = {"epochs": epochs} | sections.pop("training", {})
    return {"data": own | (data or {}), "training": training, **sections}
