"""Which rows a window reads."""

import numpy as np
import pandas as pd
import pytest
from samples import prepared
from series import LINEAR, forecast, panel

from dlcli import InputError

COUNTING = np.arange(100) + np.array([[0], [1000]])


def past_and_truth(dataset, split):
    examples = dataset.splits[split]
    place = dataset.encoding.inputs[0].slots()["y"].place.start
    truth = dataset.truth(dataset.encoding.targets[0], examples)
    return dataset.inputs(examples)["features"][..., place], truth[:, -dataset.window.horizon :]


@pytest.mark.parametrize(("task", "first"), [("windows", 5), ("forecast", 1)])
def test_windows_never_see_the_future_or_another_series(task, first):
    frame = panel(COUNTING).sample(frac=1, random_state=0)
    dataset = prepared(forecast(frame, window={"length": 5}, task=task, model=LINEAR)).dataset
    for split, extremes in {"train": (first, 69), "validation": (70, 79), "test": (80, 99)}.items():
        past, truth = past_and_truth(dataset, split)
        steps = np.diff(np.hstack([past, truth]))
        assert (steps[~np.isnan(steps)] == 1).all() and np.isnan(steps).any() == (
            task == "forecast" and split == "train"
        )
        assert (np.nanmin(truth % 1000), np.nanmax(truth % 1000)) == extremes


def test_missing_dates_are_masked_so_that_lags_stay_true():
    frame = panel(COUNTING).drop([30, 31, 85, 150])
    dataset = prepared(forecast(frame, window={"length": 5})).dataset
    assert dataset.timeline.gaps[:2] == (3, 4)
    for split in dataset.splits:
        windows = np.hstack(past_and_truth(dataset, split))
        assert np.nanmax(np.abs(windows - windows[:, 5:6] - np.arange(-5, 3))) == 0


def test_a_huge_gap_takes_no_room():
    times = pd.date_range("1990-01-01", periods=50, freq="min").append(pd.date_range("2024", periods=50, freq="min"))
    dataset = prepared(forecast(panel(COUNTING, times), window={"length": 5, "season": 1})).dataset
    assert len(dataset.timeline.rows) < 250


def test_a_repeated_time_is_refused_with_its_place():
    frame = panel(COUNTING)
    with pytest.raises(InputError, match=r"line 102 .*appears twice.*window\.series"):
        prepared(forecast(frame.drop(columns="shop")))
    with pytest.raises(InputError, match=r"line 202 .*Remove one of the rows"):
        prepared(forecast(pd.concat([frame, frame[7:8]])))


@pytest.mark.parametrize("has_zone", [False, True])
@pytest.mark.parametrize("frequency", ["h", "15min"])
def test_the_hour_that_repeats_when_clocks_go_back_is_accepted(has_zone, frequency):
    times = pd.date_range("2023-10-27", "2023-11-01", freq=frequency, tz="Europe/Berlin")
    frame = pd.DataFrame({"day": times if has_zone else times.tz_localize(None), "y": times.hour})
    dataset = prepared(forecast(frame, window={"length": 8})).dataset
    per_hour = 1 if frequency == "h" else 4
    assert dataset.window.season == 24 * per_hour and not dataset.timeline.gaps.stretches
    windows = np.hstack(past_and_truth(dataset, "train"))
    a_later_hour = (windows[:, per_hour:] - windows[:, :-per_hour]) % 24
    assert set(a_later_hour[~np.isnan(a_later_hour)]) == {1}


@pytest.mark.parametrize("frequencies", [("MS", "MS", "ME"), ("QE-NOV", "QE", "QS"), ("W-MON", "W-MON", "W-SAT")])
def test_each_series_continues_its_own_dates(frequencies):
    dates = [pd.date_range(end="2020-07-31", periods=42, freq=each) for each in frequencies]
    frame = panel(np.arange(120).reshape(3, 40)).assign(day=np.concatenate([each[:40] for each in dates]))
    dataset = prepared(forecast(frame)).dataset
    timeline = dataset.timeline
    coming = timeline.stamps(timeline.times_around(dataset.latest_rows(""), 1, 2))
    np.testing.assert_array_equal(coming, [each[40:] for each in dates])
