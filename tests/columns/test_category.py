"""Categories, and their other spellings."""

import pytest
from samples import column, config, fitted, prepared

from dlcli import InputError


def test_new_data_may_spell_categories_differently():
    assert fitted("category", ["T", "F", "N", "F"]).values == ["F", "N", "T"]
    assert fitted("category", ["00501", "01234", "90210"]).encode(column([1234, 501, 12])).tolist() == [2, 1, 0]
    assert fitted("category", ["Yes", "no", "YES", "Yes"]).encode(column(["TRUE", "0", "maybe"])).tolist() == [2, 1, 0]
    assert fitted("category", ["1", "2", "007", "Oslo"]).encode(column(["2.0", "7", " oslo "])).tolist() == [2, 0, 4]


def test_an_unknown_class_in_a_test_file_is_named_and_can_be_renamed(table):
    table.assign(bought=table.bought + ".").to_csv("test.csv", index=False)
    with pytest.raises(
        InputError, match=r"test\.csv, line 2 \(row 0\), column 'bought': the class '\w+\.' is not in the training data"
    ):
        prepared(config(data={"split": {"test": "test.csv"}}))
    renamed = {"split": {"test": "test.csv"}, "columns": {"bought": {"rename": {"yes.": "yes", "no.": "no"}}}}
    labels = prepared(config(data=renamed)).dataset.labels["bought"]
    assert labels[301:].tolist() == labels[:301].tolist()
