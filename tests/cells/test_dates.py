import datetime

import pandas as pd
import pytest

from dlcli.cells.dates import DateReader


def stamp(text):
    return pd.Timestamp(text).timestamp()


@pytest.mark.parametrize(
    "cell", ["Apr-24", "2024 Apr", "2024M04", "04/2024", "2024Q2", "Q2 2024", "2024-W14", pd.Period("2024Q2")]
)
def test_a_period_is_its_first_day(cell):
    assert DateReader().seconds(cell) == stamp("2024-04-01")


@pytest.mark.parametrize("day", ["2024-04-03", "1895-12-31", "2024-W14-3"])
@pytest.mark.parametrize("time", ["T10", "T1030", " 10:30:15", "T10:30:15,5", "T10:30:15.123456789"])
@pytest.mark.parametrize("zone", ["Z", "+02", "-0330", "+00:53:28"])
def test_iso_8601_means_what_python_takes_it_for(day, time, zone):
    cell = day + time + zone
    moment = datetime.datetime.fromisoformat(cell)
    assert DateReader().seconds(cell, with_zone=True) == moment.timestamp()
    assert DateReader().seconds(cell) == moment.replace(tzinfo=datetime.UTC).timestamp()


@pytest.mark.parametrize("cell", ["2023-02-29", "2024-04-03 24:00", "2024-04-03 10:61", "2012-13", "soon"])
def test_what_is_no_date_is_refused(cell):
    with pytest.raises(ValueError, match="expected a date"):
        DateReader().seconds(cell)
