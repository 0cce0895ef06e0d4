"""A forecast's windows and its calendar."""

import numpy as np
import pandas as pd
import pytest
from samples import prepared

import dlcli
from dlcli import InputError


def test_windows_never_see_the_future_or_another_series():
    days = np.tile(np.arange(100), 2)
    frame = pd.DataFrame(
        {
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D"),
            "shop": np.repeat(["a", "b"], 100),
            "v": days + np.repeat([0, 1000], 100),
        }
    )
    frame.sample(frac=1, random_state=0).to_csv("s.csv", index=False)
    dataset = prepared(
        {
            "data": {
                "path": "s.csv",
                "target": "v",
                "split": {"order": "day"},
                "window": {"length": 5, "horizon": 3, "series": "shop"},
            }
        }
    ).dataset
    target, slot = dataset.encoding.targets[0], dataset.encoding.inputs[0].slots()["v"][1]
    for split, (low, high) in {"train": (5, 69), "validation": (70, 79), "test": (80, 99)}.items():
        rows = dataset.splits[split]
        past, truth = dataset.inputs(rows)["features"][..., slot.start], dataset.truth(target, rows)
        assert (np.diff(np.hstack([past, truth])) == 1).all() and ((truth % 1000).min(), (truth % 1000).max()) == (
            low,
            high,
        )
        np.testing.assert_equal(dataset.baseline(target, rows), np.repeat(past[:, -1:], 3, 1))
    with pytest.raises(InputError, match=r"window\.series"):
        prepared({"data": {"path": "s.csv", "target": "v", "split": {"order": "day"}, "window": {"length": 5}}})


@pytest.mark.parametrize(
    ("times", "coming"),
    [
        (pd.date_range(end="2010-12-01", periods=120, freq="MS"), ["2011-01-01", "2011-02-01"]),
        (pd.date_range(end="2023-12-31", periods=120).strftime("%Y%m%d"), ["2024-01-01", "2024-01-02"]),
        (
            pd.date_range(end="2023-10-30", periods=120, freq="h", tz="Europe/Berlin"),
            ["2023-10-30 01:00:00", "2023-10-30 02:00:00"],
        ),
    ],
)
def test_a_forecast_continues_the_calendar(bare, times, coming):
    pd.DataFrame({"when": times, "step": np.arange(120) % 12}).to_csv("s.csv", index=False)
    data = {"path": "s.csv", "target": "step", "split": {"order": "when"}, "window": {"length": 12, "horizon": 2}}
    said = dlcli.train({"data": data, "training": {"epochs": 1}}).predict("s.csv")
    assert said.when.tolist() == coming and list(said) == ["when", "step_number", "step"]
