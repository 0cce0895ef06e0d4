import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import column, fitted

from dlcli import InputError
from dlcli.cells.dates import DateReader
from dlcli.data.dates import read_dates


def stamp(text):
    return pd.Timestamp(text).timestamp()


ZONES = st.sampled_from([None, *(datetime.timezone(datetime.timedelta(hours=hours)) for hours in (0, 9, -3.5))])
MOMENTS = st.datetimes(datetime.datetime(1900, 1, 1), datetime.datetime(2100, 1, 1), timezones=ZONES)
SPELLINGS = [
    lambda moment: moment,
    pd.Timestamp,
    str,
    datetime.datetime.isoformat,
    lambda moment: f"{moment:%d/%m/%Y %H:%M:%S.%f%z}",
    lambda moment: f"{moment:%a, %d %b %Y %I:%M:%S.%f %p %z}".strip(),
    lambda moment: f"{moment:%B %d, %Y %H:%M:%S.%f}",
]


@given(st.lists(st.tuples(MOMENTS, st.sampled_from(SPELLINGS)), min_size=1, max_size=4))
def test_a_date_is_its_clock_as_written_whatever_its_neighbours(pairs):
    expected = [pd.Timestamp(moment.replace(tzinfo=None)).timestamp() for moment, _ in pairs]
    cells = [spell(moment) for moment, spell in pairs]
    assert read_dates(column(cells), DateReader(day_first=True)) == pytest.approx(expected, rel=0, abs=1e-5)
    series = pd.Series([pairs[0][0], None])
    assert read_dates(column(series), DateReader())[0] == pytest.approx(expected[0], rel=0, abs=1e-5)


@given(st.lists(st.tuples(MOMENTS, st.sampled_from(["", " %H:%M", " %H:%M:%S", " %I:%M %p"])), min_size=1, max_size=4))
def test_days_and_times_read_apart_give_what_the_reader_does(pairs):
    reader = DateReader(day_first=True)
    cells = [None, "n/a", *(moment.strftime(f"%d.%m.%Y{time}") for moment, time in pairs)]
    np.testing.assert_equal(read_dates(column(cells), reader), list(map(reader.seconds, cells)))


def test_a_date_beside_a_time_keeps_the_time():
    cells = [datetime.date(2024, 1, 2), datetime.datetime(2024, 1, 2, 18), 1704218400000]
    assert read_dates(column(cells), DateReader()).tolist() == [stamp("2024-01-02"), *[stamp("2024-01-02 18:00")] * 2]


@pytest.mark.parametrize(
    ("years", "cell", "year"),
    [
        ([1940, 1999], "45", 1945),
        ([1940, 1999], "01", 2001),
        ([2010, 2024], "45", 2045),
        ([f"{year:02}" for year in range(30, 100, 3)], "45", 1945),
        (["35", "41", "60"], "41", 1941),
        (["98", "99", "00", "04"], "04", 2004),
        (["21", "28", "34"], "34", 2034),
    ],
)
def test_two_digits_mean_the_century_that_training_implies(years, cell, year):
    encoder = fitted("date", [f"15/03/{each}" for each in years])
    for spelt in (f"15/03/{cell}", f"15-Mar-{cell}"):
        assert encoder.seconds(column([spelt]))[0] == stamp(f"{year}-03-15")


def test_rows_in_memory_do_not_settle_each_others_dates():
    with pytest.raises(InputError, match=r"row 1.*ambiguous"):
        fitted("date", ["2024-01-01", "2024-05-01"]).seconds(column(["13/01/2024", "01/02/2024"]))
    assert fitted("date", ["18.00.00", "19.30.00"]).seconds(column(["10.03.04"]))[0] == 10 * 3600 + 184
