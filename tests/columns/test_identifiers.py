"""Indices and counters are no features, and the quantities that resemble them are."""

import numpy as np
import pandas as pd
import pytest
from frames import measurements, split, types
from samples import prepared

RNG = np.random.default_rng(0)
SORTED = measurements().sort_values("y")
GAPS = RNG.integers(1, 90, 400).cumsum()


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("", GAPS),
        ("", RNG.permutation(GAPS)),
        ("", np.arange(400) % 50),
        ("", [f"row {number} of the data" for number in range(400)]),
        ("Unnamed: 0", GAPS // 200),
        ("Unnamed: 0.1", GAPS),
        ("index", np.arange(400) % 50),
        ("level_0", RNG.permutation(GAPS)),
        ("X", GAPS),
        ("specimen", GAPS),
        ("sample_num", GAPS),
    ],
)
def test_an_index_is_no_feature(name, values):
    frame = SORTED.copy()
    frame.insert(0, name, values)
    assert list(types(split(frame))) == [*"abcde", "kind"]


def test_a_count_of_rows_that_are_sorted_by_a_number_is_no_feature():
    frame = measurements().sort_values("a").assign(record=range(5000, 5400), cause=GAPS)
    assert list(types(split(frame, "a")))[-2:] == ["y", "cause"]


def test_a_quantity_that_the_file_is_sorted_by_stays():
    age = np.arange(18, 66)
    assert "age" in types(split(measurements(48).assign(age=age, y=age * 1000.5)))
    assert "score" in types(split(measurements(48).assign(score=3 * age, y=np.where(age > 40, "pass", "fail"))))


def test_real_first_columns_stay():
    frame = measurements()
    frame.insert(0, "", pd.Timestamp("2020-01-01") + pd.to_timedelta(GAPS, "D"))
    assert types(split(frame))["column_1"] == "date"
    SORTED.assign(a=RNG.permutation(GAPS)).to_csv("d.csv", index=False, header=False)
    assert "column_1" in types(prepared({"data": {"path": "d.csv", "target": "column_7"}}))
    assert {"a", "index"} <= types(split(SORTED.assign(a=RNG.permutation(GAPS), index=RNG.integers(1, 6, 400)))).keys()
