import datetime
import math
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from dlcli.cells.numbers import NumberReader

NAN = math.nan


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("1,234.5", 1234.5),
        ("1.234,5 €", 1234.5),
        ("(12)", -12),
        ("12 %", 0.12),
        ("１２．５", 12.5),
        ("2,5", 2.5),
        ("$51,756", 51756),
        (" $-   ", 0),
        ("1.125", 1.125),
        ("np.float64(1.125)", 1.125),
        (Decimal("1.125"), 1.125),
        (np.float32(0.5), 0.5),
        *((cell, NAN) for cell in (None, pd.NA, pd.NaT, "n/a", "inf", "-Infinity", math.inf, -200, "-200.0")),
    ],
)
def test_a_number_is_read_in_each_spelling(cell, value):
    np.testing.assert_equal(NumberReader(missing=["-200"])(cell), value)


@pytest.mark.parametrize("cell", ["1,125", "5²", "1e39", "12:30", [1], datetime.date(2024, 1, 1)])
def test_what_is_no_sure_number_is_refused(cell):
    with pytest.raises(ValueError, match=r"ambiguous|expected a number|too large"):
        NumberReader()(cell)


def test_training_settles_a_mark_only_as_it_used_it():
    assert NumberReader(",")("1,125") == 1.125 and NumberReader(",", ".")("1.125") == 1125
    with pytest.raises(ValueError, match="ambiguous"):
        NumberReader(",")("1.125")
