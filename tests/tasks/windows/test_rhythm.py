"""The calendar that a series keeps, against pandas's own date offsets."""

import numpy as np
import pandas as pd
import pytest

from dlcli.config.frequency import parse_frequency
from dlcli.tasks.windows.rhythm import find_rhythm

SHOP_HOURS = pd.offsets.CustomBusinessHour(start="09:00", end="17:00", weekmask="Mon Tue Wed Thu Fri Sat")
SEASONS = [
    *[("D", 7), ("B", 5), ("2D", None), ("W-WED", 52), ("2W-FRI", 26), ("4W-MON", None)],
    *[("h", 24), ("15min", 96), ("6h", 4), ("10s", None), ("bh", 8), (SHOP_HOURS, 8)],
    *[("MS", 12), ("ME", 12), ("BMS", 12), ("BME", 12), ("2MS", 6), ("SMS", 24), ("SME", 24)],
    *[("QS", 4), ("QE", 4), ("QS-FEB", 4), ("BQE", 4), ("YS", 1), ("YE-JUN", 1)],
    (pd.offsets.CustomBusinessDay(weekmask="Sun Mon Tue Wed Thu"), 5),
    (pd.offsets.CustomBusinessDay(weekmask="Tue Fri"), 2),
]


def seconds(times):
    return times.as_unit("s").asi8.astype(float)


def rhythm_of(times, is_dated=True):
    return find_rhythm(times, np.zeros(len(times), int), is_dated)


@pytest.mark.parametrize("missing", [0, 0.15])
@pytest.mark.parametrize(("frequency", "season"), SEASONS, ids=str)
def test_the_next_steps_and_the_season_are_found(frequency, season, missing):
    times = seconds(pd.date_range("1901-03-04", periods=260, freq=frequency))
    places = np.flatnonzero(np.random.default_rng(0).random(240) >= missing)
    calendar, is_kept = rhythm_of(times[places])
    ticks = calendar.ticks(times[places])
    assert is_kept and calendar.season == season
    np.testing.assert_equal(ticks - ticks[0], places - places[0])
    np.testing.assert_equal(calendar.times(ticks[0] - places[0] + np.arange(260)), times)
    assert parse_frequency(str(calendar.frequency)) == calendar.frequency


def test_a_short_saturday_makes_the_week_the_season():
    times = pd.date_range("2024-01-01", "2024-03-01", freq="h")
    times = times[(times.hour >= 9) & (times.hour < np.select([times.weekday < 5, times.weekday == 5], [17, 12], 0))]
    calendar, _ = rhythm_of(seconds(times))
    assert calendar.season == 43 and set(np.diff(calendar.ticks(seconds(times)))) == {1}


def test_times_that_jitter_keep_their_step():
    times = seconds(pd.date_range("2024-01-01", periods=300, freq="5min"))
    calendar, is_kept = rhythm_of(times + np.random.default_rng(0).integers(-9, 9, 300))
    assert is_kept
    np.testing.assert_equal(calendar.times(calendar.ticks(times)), times)


def test_events_at_random_times_keep_no_calendar():
    assert not rhythm_of(1.7e9 + np.random.default_rng(0).exponential(4000, 500).cumsum().round()).is_kept


@pytest.mark.parametrize(
    "times", [np.arange(1950, 2020.0), np.arange(5, 500, 5.0), (1990 + np.arange(99) / 12).round(3)]
)
def test_numbers_have_a_step_too(times):
    calendar, is_kept = rhythm_of(np.delete(times, [7, 8]), is_dated=False)
    assert is_kept and set(np.diff(calendar.ticks(times))) == {1}


@pytest.mark.parametrize(
    ("text", "meaning"),
    [("MS", "month"), ("Quarterly", "quarter"), ("15min", "15 minutes"), ("W-SUN", "week"), ("24h", "day"), ("5", "5")],
)
def test_a_frequency_may_be_spelt_as_pandas_does(text, meaning):
    assert str(parse_frequency(text)) == meaning


def test_weekdays_stay_weekdays_at_another_time_of_day():
    days = seconds(pd.bdate_range("2024-01-01", periods=60))
    afternoons = days + 16 * 3600
    calendar = rhythm_of(days).calendar.aligned(afternoons)
    assert calendar.is_open(afternoons).all()
    np.testing.assert_equal(calendar.times(calendar.ticks(afternoons[:1]) + np.arange(60)), afternoons)
