import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import column, fitted

from dlcli import InputError
from dlcli.cells.numbers import NumberReader
from dlcli.data.numbers import read_numbers


def test_a_duration_is_its_seconds_in_every_spelling():
    span = datetime.timedelta(days=1, hours=2, minutes=30)
    encoder = fitted("number", [span, span * 2])
    cells = [
        span,
        pd.Timedelta(span),
        np.timedelta64(span),
        str(span),
        str(pd.Timedelta(span)),
        "26:30:00",
        "P1DT2H30M",
    ]
    assert set(encoder.values(column(cells))) == {95_400} == set(encoder.values(column(pd.Series([span] * 2))))
    assert encoder.values(column([datetime.time(1, 30), -span, str(pd.Timedelta(-span))])).tolist() == [
        5400,
        -95_400,
        -95_400,
    ]
    with pytest.raises(InputError, match="expected a number"):
        fitted("number", [1, 2]).values(column([span]))


NUMBERS = st.one_of(
    st.none(),
    st.floats(-1e30, 1e30),
    st.integers(-(2**70), 2**70),
    st.decimals(-1000, 1000, places=3),
    st.floats().map(repr),
    st.from_regex(r"[-+]?\d{0,4}[.,]?\d{0,4}(e-?\d)?%?", fullmatch=True, alphabet="0123456789+-.,e%"),
    st.from_regex(r"-?[$€]?\d{1,3}([.,]\d{3})?[.,]\d\d( €)?", fullmatch=True, alphabet="0123456789-.,$€ "),
    st.sampled_from(["NA", "-", "nan", "-inf", "7", "-200"]),
)


def alone(read, cell):
    try:
        return read(cell)
    except ValueError:
        return None


@given(st.lists(NUMBERS, min_size=1, max_size=5), st.sampled_from([(".", ""), (",", ""), (",", "."), (".", ",")]))
def test_a_column_of_numbers_is_its_cells_alone(cells, marks):
    reader = NumberReader(*marks, missing=["-200"])
    cells = [cell for cell in cells if alone(reader, cell) is not None] or [None]
    for some in (cells, *([cell] for cell in cells)):
        np.testing.assert_equal(read_numbers(column(some), reader), list(map(reader, some)))
