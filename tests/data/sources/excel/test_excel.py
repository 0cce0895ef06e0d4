import pytest
from reading import chunks_of, columns_of, for_predicting, for_training, messages, numbers_of, saved_as, sheet

from dlcli import InputError


def test_other_sheets_are_named():
    with messages() as notes:
        chunks_of(sheet([["x", "y"], [1, 2]], others=["Notes"]), for_training("y"))
    assert "not Notes" in notes[0]


def test_an_empty_row_of_a_sheet_counts():
    name = sheet([["x", "y"], [1, 2], [], [3, 4], [" "]])
    assert numbers_of(name, for_training("y")) == [0, 2]
    assert columns_of(name, for_predicting("x", "y"))["x"] == [1, None, 3]
    assert columns_of(sheet([["x"], [], [1], [], [3], [" "]]), for_predicting("x", "y"))["x"] == [None, 1, None, 3]
    with pytest.raises(InputError, match="workbook"):
        chunks_of(saved_as("t.xlsx", "x,y\n"))
