"""`init --horizon`."""

import numpy as np
import pandas as pd
import pytest
import yaml
from series import panel, weekly

import dlcli
from dlcli import InputError


def initialised(frame, *arguments, **options):
    frame.to_csv("rows.csv", index=False)
    return yaml.safe_load(dlcli.init("rows.csv", *arguments, horizon=3, **options).read_text())["data"]


def test_one_series_needs_no_target():
    data = initialised(panel(weekly(count=1)).drop(columns="shop"))
    assert (data["target"], data["split"]["order"], data["window"]["season"]) == ("y", "day", 7)


def test_the_columns_that_name_a_series_and_those_known_in_advance_are_found():
    rng = np.random.default_rng(0)
    values = np.hstack([weekly(count=4), np.full((4, 3), np.nan)])
    visits = np.where(np.isnan(values), np.nan, rng.integers(0, 60, values.shape))
    frame = panel(values, visits=visits, offer=rng.integers(0, 2, values.shape), store=[[1], [1], [2], [2]])
    frame = frame.assign(shop=np.repeat(["tea", "jam"] * 2, 143)).rename(columns={"shop": "item"})
    window = initialised(frame.sort_values("day"), "y")["window"]
    assert (window["series"], window["known"]) == (["item", "store"], ["offer"])


def test_the_written_config_trains_as_the_default_does(bare, cli):
    panel(weekly(), kind=[["a"], ["b"], ["a"]]).to_csv("rows.csv", index=False)
    assert "add --horizon" in cli("init", "rows.csv", "--target", "y", "-o", "table.yaml").err
    cli("init", "rows.csv", "--target", "y", "--horizon", 3)
    data = {"path": "rows.csv", "target": "y", "split": {"order": "day"}, "window": {"horizon": 3, "series": "shop"}}
    runs = [dlcli.train(stated, ["training.epochs=1"]) for stated in ("rows.yaml", {"data": data})]
    assert runs[0].metrics == runs[1].metrics


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (pd.DataFrame({"size": range(50), "y": range(50)}), "needs a column of dates"),
        (pd.DataFrame({"year": np.arange(48) // 12 + 2000, "month": np.arange(48) % 12 + 1, "y": 1.5}), "Join year"),
        (panel(weekly()).drop(columns="shop"), "Several rows share a time"),
    ],
)
def test_data_that_is_no_series_is_refused(frame, message):
    with pytest.raises(InputError, match=message):
        initialised(frame, "y")
