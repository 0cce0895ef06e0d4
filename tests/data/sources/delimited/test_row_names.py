import pandas as pd
import pytest
from reading import as_r_writes, chunks_of, columns_of, for_predicting, for_training, saved_as
from samples import prepared

from dlcli import InputError

FRAME = pd.DataFrame(
    {
        "count": [5, 1280, -279, 61, 7, 90],
        "load": [2.51, 16.72, 5.99, 6.75, 8.76, 7.97],
        "town": ["Oslo", "Lima", "Zürich", "Oslo", "Rome", "Lima"],
        "grade": ["poor", "good"] * 3,
    }
)


@pytest.mark.parametrize("sep", " ,\t")
def test_quotes_are_read_as_r_escapes_them(sep):
    rows = [['"say"', '"y"'], ['"1"', r'"a \"big\", old one"', "NA"], ['"2"', '"it\'s"', "2"], ['"3"', '""', "3"]]
    columns = columns_of(saved_as("t.txt", "\n".join(map(sep.join, rows))), for_training("y"))
    assert columns == {"column_1": ["1", "2", "3"], "say": ['a "big", old one', "it's", ""], "y": ["NA", "2", "3"]}


def test_row_names_are_no_feature():
    frame = pd.concat([FRAME] * 10)
    dataset = prepared({"data": {"path": saved_as("t.txt", as_r_writes(frame, " ")), "target": "grade"}}).dataset
    assert list(dataset.encoding.columns) == ["count", "load", "town"]


@pytest.mark.parametrize(
    "text", ["text,y\nhello, world,3\n", "id,x,y\n1,5,2,0\n2,5,3,0\n3,6,4,1\n", "name,y\nLee, A,1\nKim, B,2\nNg, C,3\n"]
)
def test_an_extra_field_is_not_taken_for_row_names(text):
    with pytest.raises(InputError, match="line 2: expected"):
        chunks_of(saved_as("t.csv", text), for_training("y"))


@pytest.mark.parametrize(
    "text",
    [
        '"mpg","y"\n"Mazda",21,1\n"Datsun",22,0\n"Hornet",18,1\n',
        "mpg\ty\nMazda\t21\t1\nDatsun\t22\t0\nHornet\t18\t1\n",
        "Cars\nmpg y\nMazda 21 1\nDatsun 22 0\nHornet 18 1\n",
    ],
    ids=["quoted", "bare", "under a title"],
)
def test_row_names_may_be_words(text):
    assert columns_of(saved_as("t.txt", text), for_training("y"))["column_1"] == ["Mazda", "Datsun", "Hornet"]


def test_one_new_row_may_have_a_name():
    columns = columns_of(saved_as("t.csv", "mpg,y\n7,21,1\n"), for_predicting("column_1", "mpg", "y"))
    assert columns == {"column_1": ["7"], "mpg": ["21"], "y": ["1"]}


def test_a_delimiter_at_the_end_of_each_row_is_no_sign_of_row_names():
    columns = columns_of(saved_as("t.csv", "n,y\n1,5,\n2,6,\n3,7,\n"), for_training("y"))
    assert columns == {"n": ["1", "2", "3"], "y": ["5", "6", "7"]}
