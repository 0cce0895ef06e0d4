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
