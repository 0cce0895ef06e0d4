"""What a forecast finds from the data."""

import numpy as np
import pandas as pd
import pytest
from samples import prepared
from series import LINEAR, forecast, panel, weekly

from dlcli import InputError

RNG = np.random.default_rng


def task_and_inputs(*arguments, **options):
    encoding = prepared(forecast(*arguments, **options)).dataset.encoding
    return encoding.task, {item.name: [column.name for column in item.columns] for item in encoding.inputs}


def test_the_window_is_filled_in():
    task, inputs = task_and_inputs(panel(weekly()))
    assert (task.window.frequency, task.window.season, task.window.length) == ("day", 7, 42)
    assert inputs == {"features": ["y"]} and task.smoothing.season == 7


@pytest.mark.parametrize("season", [1, 5, 12, 30])
def test_a_season_that_no_calendar_gives_is_found(season):
    steps = np.arange(400)
    values = RNG(0).normal(0, 3, season)[steps % season] + RNG(1).normal(size=(2, 400)).cumsum(1)
    assert task_and_inputs(panel(values, steps))[0].window.season == season


def test_a_random_walk_is_not_smoothed_and_noise_is():
    noise = RNG(0).normal(size=(4, 300))
    assert not task_and_inputs(panel(noise.cumsum(1)))[0].smoothing.averages
    assert task_and_inputs(panel(noise))[0].smoothing.averages


def test_only_columns_that_help_are_read_and_constant_ones_once():
    driver = RNG(0).normal(size=(6, 203))
    kinds = np.array([["a"], ["b"]] * 3)
    frame = panel(driver[:, :-3], driver=driver[:, 3:], noise=RNG(1).normal(size=(6, 200)), kind=kinds)
    assert task_and_inputs(frame)[1] == {"features": ["y", "driver"], "static": ["kind"]}
    assert task_and_inputs(frame, model=LINEAR)[1] == {"features": ["shop", "day", "y", "driver", "noise", "kind"]}
    with pytest.raises(InputError, match=r"window\.static: 'noise' must .* never change"):
        task_and_inputs(frame, window={"static": "noise"})


def test_targets_share_weights_unless_one_leads_another():
    values = RNG(0).normal(size=(2, 603))
    both = {"target": ["y", "z"]}
    assert task_and_inputs(panel(values[0, 3:], z=values[1, 3:]), data=both)[0].window.shared
    assert not task_and_inputs(panel(values[0, 3:], z=values[0, :-3]), data=both)[0].window.shared


def test_nothing_is_found_from_held_out_rows():
    values = weekly()
    changed = np.hstack([values[:, :98], RNG(0).normal(size=(3, 42))])
    assert task_and_inputs(panel(values))[0] == task_and_inputs(panel(changed))[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"data": {"split": {}}}, "needs split.order"),
        ({"window": {"frequency": 7}}, "holds dates, so give a unit"),
        ({"window": {"frequency": "month"}}, r"steps by month, but \d+ of 420 rows"),
        ({"window": {"horizon": 10**7}}, "20,000 steps together"),
        ({"window": {"length": 4, "season": 7}, "task": "windows"}, "this is for a forecast"),
        ({"data": {"window": None, "columns": {"x": {"scale": "window"}}}}, "only a column that a forecast reads"),
    ],
)
def test_a_window_that_cannot_work_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        task_and_inputs(panel(weekly(), x=RNG(0).normal(size=(3, 140))), **options)


def test_no_held_out_cell_reaches_a_training_example():
    def examples(frame):
        dataset = prepared(forecast(frame)).dataset
        rows = dataset.splits["train"]
        return dataset.inputs(rows), dataset.truth(dataset.encoding.targets[0], rows)

    frame = panel(weekly(count=4), tier=[["a"], ["b"]] * 2)
    is_held_out = frame.day >= frame.day[98]
    changed = frame.assign(y=frame.y.mask(is_held_out, 50 * frame.y), tier=frame.tier.mask(is_held_out, "b"))
    assert "static_ids" in examples(frame)[0]
    np.testing.assert_equal(examples(changed), examples(frame))


def test_the_date_and_a_constant_may_be_known_in_advance():
    assert task_and_inputs(panel(weekly(), offer=0), window={"known": ["day", "offer"]})[1]["future"] == [
        "day",
        "offer",
    ]


def test_hours_have_the_week_as_a_second_season():
    times = pd.date_range("2024-01-01", periods=8 * 168, freq="h")
    values = (10 + times.hour) * np.where(times.weekday < 5, 1, 0.5) + RNG(0).normal(0, 0.1, len(times))
    dataset = prepared(forecast(panel(values.to_numpy(), times), 24)).dataset
    assert (dataset.window.season, dataset.length, dataset.encoding.task.smoothing.season) == (24, 336, 168)
    assert "the last week" in dataset.baselines(dataset.encoding.targets[0], dataset.splits["test"])


def test_weeks_written_as_numbers_are_refused():
    with pytest.raises(InputError, match="years and weeks, such as 202352"):
        task_and_inputs(panel(np.arange(104), np.r_[202201:202253, 202301:202353]))
