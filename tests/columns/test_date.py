"""Columns of dates."""

import numpy as np
import pandas as pd
import pytest
from frames import with_columns
from samples import column, fitted

from dlcli import InputError


def test_dates_mean_one_thing():
    encoder = fitted("date", ["13/01/2023", "01/02/2023"])
    same = ["01/02/2023", "2023-02-01", "20230201", "44958", "1 Feb 2023", "2023-02-01T00:00:00+02:00"]
    assert set(encoder.seconds(column(same))) == {pd.Timestamp("2023-02-01").timestamp()}
    with pytest.raises(InputError, match="day_first"):
        encoder.seconds(column(["01/02/2023", "02/13/2023"]))
    assert with_columns(day=20230101 + np.arange(301) % 28).dataset.encoding.columns["day"].type == "date"
