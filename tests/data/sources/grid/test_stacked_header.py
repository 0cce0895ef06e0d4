import pandas as pd
import pytest
from reading import chunks_of, columns_of, for_predicting, for_training, numbers_of, sheet

from dlcli import InputError

BODY = [[50 + n, 2.5 + n, 48 + n, 3.5 + n, ["poor", "good"][n % 2]] for n in range(6)]
JOINED = ["before width", "before load", "after width", "after load", "grade"]
GROUPS = [["before", None, "after", None, "grade"], ["width", "load", "width", "load", None]]


@pytest.mark.parametrize("reading", [for_training("grade"), for_training("after load"), for_predicting(*JOINED)])
def test_groups_are_joined_to_the_names_under_them(reading):
    expected = dict(zip(JOINED, map(list, zip(*BODY, strict=True)), strict=True))
    assert columns_of(sheet(GROUPS + BODY, "A1:B1", "C1:D1", "E1:E2"), reading) == expected
    assert columns_of(sheet([["Beams"], [], *GROUPS, *BODY], "A1:E1", "A3:B3", "C3:D3"), reading) == expected
    assert columns_of(sheet(GROUPS + BODY), reading) == expected
    assert columns_of(sheet(GROUPS + BODY[:1], "A1:B1", "C1:D1"), reading)["after load"] == [3.5]


@pytest.mark.parametrize("index_name", [None, "beam"])
@pytest.mark.parametrize("top", [(), ("lab",)])
def test_the_column_levels_of_pandas_are_joined(index_name, top):
    levels = [(*top, *name.split()) for name in JOINED[:4]] + [("grade", "", *[""] * len(top))]
    frame = pd.DataFrame(BODY, columns=pd.MultiIndex.from_tuples(levels)).rename_axis(index_name)
    names = [" ".join(parts).strip() for parts in levels]
    frame.to_excel("t.xlsx")
    frame.to_csv("t.csv")
    frame.to_csv("bare.csv", index=False)
    for reading in (for_training("grade"), for_predicting(*names)):
        for path in ("t.xlsx", "t.csv"):
            assert list(columns_of(path, reading)) == [index_name or "column_1", *names]
            assert numbers_of(path, reading) == list(range(6))
        assert list(columns_of("bare.csv", reading)) == names


def test_groups_stay_a_title_for_a_config_that_names_the_lower_row():
    rows = [["In", None, None, "Out", None, None], list("abcdey"), *([n, n, n, n, n, n + 1] for n in range(5))]
    assert list(columns_of(sheet(rows, "A1:C1", "D1:F1"), for_training("y"))) == list("abcdey")
    assert list(columns_of("t.xlsx", for_training("Out y")))[:2] == ["In a", "In b"]
    rows = [["Place", "Values"], ["soil", "rain", "crop"], ["clay", 1, 2], ["sand", 3, 4]]
    assert list(columns_of(sheet(rows, "B1:C1"), for_training("crop"))) == rows[1]


def test_units_are_not_joined_to_the_header():
    rows = [["a", "b", "c", "d", "grade"], ["cm", "kN", "cm", "kN"], *BODY]
    with pytest.raises(InputError, match="line 2: this row holds words"):
        chunks_of(sheet(rows, "E1:E2"), for_training("grade"))


def test_a_merged_name_does_not_swallow_the_first_row():
    rows = [["Name", None, "age"], ["Ann", "Lee", 30], ["Bo", "Kim", 41], ["Cy", "Ng", 52]]
    assert columns_of(sheet(rows, "A1:B1"), for_training("age"))["age"] == [30, 41, 52]
