import datetime
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from samples import column, fitted

from dlcli import InputError


@pytest.mark.parametrize(
    ("trained", "cells"),
    [
        ("4006381333932", [4006381333932, 4006381333932.0, "4006381333932.0", Decimal(4006381333932)]),
        ("1000000000000000001", [10**18 + 1, Decimal(10**18 + 1)]),
        ("AB-12", ["ＡＢ－１２", "ab-12", " AB-12\u3000"]),
        ("ｶﾀｶﾅ", ["カタカナ"]),
        ("1.10", [1.1, np.float32(1.1), "1,1", Decimal("1.100")]),
        ("2024-01-02", [datetime.date(2024, 1, 2), pd.Timestamp("2024-01-02"), "2024-01-02T00:00:00"]),
        ("True", [True, np.True_, "TRUE"]),
        (str(uuid.UUID(int=7)), [uuid.UUID(int=7)]),
        ("(0, 5]", [pd.Interval(0, 5)]),
    ],
)
def test_a_category_is_found_under_any_type_and_beside_a_blank(trained, cells):
    encoder = fitted("category", [trained, "other"])
    expected = encoder.values.index(trained) + 1
    for cell in cells:
        for neighbours in ([cell], [cell, None], [cell, "other", 2.5]):
            assert encoder.encode(column(neighbours))[0] == expected
        assert encoder.encode(column(pd.Series([cell, cell])))[0] == expected


def test_values_that_differ_stay_apart_and_widths_do_not():
    assert fitted("category", ["3.1", "3.10", "m²", "m2", "AB", "AB", "ＡＢ"]).values == [
        "3.1",
        "3.10",
        "AB",
        "m2",
        "m²",
    ]
    assert fitted("category", ["a", "b"], rename={"a": "b", "b": "c"}).encode(column(["a", "b"])).tolist() == [1, 2]


def test_a_code_that_a_float_has_rounded_is_refused():
    encoder = fitted("category", [str(10**18), str(10**18 + 1)])
    with pytest.raises(InputError, match="lost digits"):
        encoder.encode(column(pd.Series([10**18 + 1, None], dtype=float)))
