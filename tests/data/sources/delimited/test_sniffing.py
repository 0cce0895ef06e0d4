import sys

import pytest
from reading import columns_of, for_predicting, for_training, saved_as

from dlcli import InputError


@pytest.mark.parametrize(
    ("line", "cells"),
    [
        ("{n},5;{n},25", ["0,5", "0,25"]),
        ("{n},a|b|c,{n}", ["0", "a|b|c", "0"]),
        ("{n},'a, b'", ["0", "a, b"]),
        ("{n},it's", ["0", "it's"]),
    ],
)
def test_the_dialect_is_told_from_marks_within_the_values(line, cells):
    name = saved_as("t.csv", "".join(line.format(n=n) + "\n" for n in range(9)))
    assert [values[0] for values in columns_of(name, for_training(header=False)).values()] == cells


def test_a_stray_nul_does_not_stop_the_sniffer():
    name = saved_as("t.csv", "0,5;a\0b\n" + "1,5;a word\n" * 40)
    assert columns_of(name, for_training(header=False))["column_2"][0] == "a\0b"


def test_the_sniffer_is_not_imported_where_there_is_no_choice(monkeypatch):
    monkeypatch.setitem(sys.modules, "clevercsv", None)
    assert columns_of(saved_as("t.csv", "name,y\nO'Neil,1\na;b,2\nc,3\n"))["name"] == ["O'Neil", "a;b", "c"]


def test_a_stated_space_parts_columns_of_words():
    name = saved_as("t.txt", "red   round\ngreen  long\nblue flat\n")
    assert columns_of(name, for_training(delimiter=" ", header=False))["column_2"] == ["round", "long", "flat"]


def test_a_quote_that_is_the_delimiter_is_refused():
    with pytest.raises(InputError, match="the delimiter ',' and the quote ','"):
        columns_of(saved_as("t.csv", "a,b\n1,2\n"), for_training(quote=","))


def test_excel_may_name_the_delimiter_on_the_first_line():
    name = saved_as("t.csv", "sep=:\nx:y\n1,5:2,5\n3,5:4\n5,5:6\n")
    assert columns_of(name, for_training("y"))["x"] == ["1,5", "3,5", "5,5"]


def test_new_data_keeps_the_delimiter_of_the_training_file():
    name = saved_as("t.csv", "a;b;c,1\nd;e;f,2\n")
    columns = columns_of(name, for_predicting("column_1", "column_2", "column_3", delimiter=",", header=False))
    assert columns["column_1"] == ["a;b;c", "d;e;f"]


def test_a_single_column_may_hold_its_own_name():
    texts = ["well, yes", "oh, no", "so, so", "good, very", "a word, text"]
    assert columns_of(saved_as("t.csv", "\n".join(["text", *texts])), for_predicting("text", "y")) == {"text": texts}
