"""Which lines of a file are rows, and which number each row has."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reading import chunks_of, columns_of, for_predicting, for_training, messages, numbers_of, saved_as
from samples import prepared

from dlcli import InputError


def test_a_blank_line_in_a_single_column_is_a_row():
    name = saved_as("t.csv", "text\n\ngood\n\nbad, awful\n\n\n")
    assert columns_of(name, for_predicting("text", "y")) == {"text": ["", "good", "", "bad, awful"]}
    with messages() as said:
        assert numbers_of(name, for_training("text")) == [1, 3]
    assert said == ["t.csv: left out 2 empty row(s)"]


def test_a_missing_value_that_was_written_out_is_a_row_even_at_the_end():
    pd.DataFrame({"x": [1.0, None, 2.0, None]}).to_csv("t.csv", index=False)
    assert numbers_of("t.csv", for_training("x")) == numbers_of("t.csv", for_predicting("x", "y")) == [0, 1, 2, 3]


def test_empty_rows_count_where_there_are_no_others():
    assert numbers_of(saved_as("t.csv", "a,b\n,\n,\n"), for_predicting("a", "b", "y")) == [0, 1]
    assert numbers_of(saved_as("t.csv", "a\n\n"), for_predicting("a", "y")) == [0]
    with pytest.raises(InputError, match="no rows"):
        chunks_of(saved_as("t.csv", "a,b\n\n"), for_predicting("a", "b", "y"))


@given(
    st.lists(st.sampled_from(["1,2", "3,", ",", "", "  ", '"4\n5",6', '"7",8'])),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from([7, 1000]),
)
def test_rows_are_numbered_as_pandas_does_and_know_their_lines(lines, end, block):
    from dlcli.data.sources import delimited

    lines = ["a,b", *lines, "9,9"]
    name = saved_as("t.csv", "\n".join([*lines, ",", ""]).replace("\n", end))
    frame = pd.read_csv(saved_as("plain.csv", "\n".join(lines)), dtype=str, keep_default_na=False)
    starts = np.cumsum([1, *(line.count("\n") + 1 for line in lines)])
    row_lines = [start for start, line in zip(starts, lines, strict=False) if line.strip()][1:]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "ARROW_BYTES", block)
        patch.setattr(delimited, "ARROW_BYTES_A_FIELD", 1)
        assert columns_of(name, for_predicting("a", "b", "y")) == frame.to_dict("list")
        assert numbers_of(name, for_predicting("a", "b", "y")) == list(frame.index)
        chunks = chunks_of(name, for_training("b"))
    rows = [int(row) for chunk in chunks for row in chunk.rows]
    assert rows == list(frame.index[frame.a != ""])
    assert [chunks[0].origin.line_of(row) for row in rows] == [row_lines[row] for row in rows]


def test_numbers_run_on_through_the_files():
    saved_as("d/a.csv", "x,y\n1,2\n,\n3,4\n,\n")
    saved_as("d/b.csv", "x,y\n,\n5,6\n")
    assert numbers_of("d") == [0, 2, 4]
    assert "b.csv, line 3 (row 1)" in str(chunks_of("d")[1]["x"].error(0, ""))


@pytest.mark.parametrize("skips", [True, False])
def test_a_counter_is_an_id_whether_or_not_it_counts_the_empty_rows(skips):
    lines = [f"{n + (n >= 10 and not skips)},{n * 7 % 5}.5,{'ab'[n % 2]}" for n in range(40)]
    text = "\n".join(["n,x,y", *lines[:10], ",,", *lines[10:]])
    data = prepared({"data": {"path": saved_as("t.csv", text), "target": "y"}})
    assert data.dropped == ["n"] and len(data.assignment) == 40


def said_of(text, reading):
    with messages() as said:
        try:
            chunks_of(saved_as("t.csv", text), reading)
        except InputError as error:
            said.append(str(error))
    return "\n".join(said)


@pytest.mark.parametrize(
    "units", ["cm,,", "cm,cm,", "%,$,", "(years),[kg],", "Jahre,,", "cm,kg,name", "m/s,-,", "-,-,"]
)
@pytest.mark.parametrize("rows", [1, 2, 9])
def test_a_row_of_units_is_named_however_few_the_rows(units, rows):
    text = f"a,b,town\n{units}\n" + "".join(f"{n}.5,{n},Oslo\n" for n in range(rows))
    assert "line 2: this row holds" in said_of(text, for_predicting("a", "b", "town", "y"))


@pytest.mark.parametrize(
    "text",
    [
        "a,b,town\nunknown,unknown,Oslo\n1,2,Lima\n3,4,Lima\n5,6,Oslo\n",
        "a,b,town\nask Tom,2,Oslo\n1,2,Lima\n3,4,Lima\n5,6,Oslo\n",
        "a,b,town\n,,Oslo\n1,2,Lima\n",
        "a,b,town\nm,2,Oslo\ns,2,Lima\n",
        "a\nhello\n42\n",
        "a,b\nlow,1\nhigh,2\naverage,7\n",
        "a,b\nAlien,1\nBrazil,2\nTotal Recall,7\n",
        "a,b\nfine,1\ngood,1\nit is all good,2\n",
        "a,b\nlow,1\nhigh,3\naverage,2\n",
        "a,b\n1,5\n2,6\n3,7\n",
        "a\ngood\nbad\ntotal\n",
    ],
)
def test_ordinary_rows_are_neither_units_nor_totals(text):
    assert said_of(text, for_predicting("a", "b", "town", "y", missing=["unknown"])) == ""


@pytest.mark.parametrize(
    ("last", "line"),
    [
        ("Total,,21,", 8),
        (",Total,21,22.5", 8),
        ("All,,21,22.5", 8),
        (",,21,22.5", 8),
        (",Mean,3.5,3.75", 8),
        (",,,\nTotal (6),,21,\nSource: us,,,", 9),
    ],
)
def test_a_row_of_totals_is_refused(last, line):
    text = "name,town,a,b\n" + "".join(f"n{n},Oslo,{n},{n}.25\n" for n in range(1, 7)) + last
    assert f"line {line} " in said_of(text, for_training("b")) and "sums up" in said_of(text, for_training("b"))
    assert "sums up" in said_of("name,a\nAnn,4\nTotal,4\n", for_predicting("name", "a", "y"))


def test_a_title_that_is_a_column_name_in_other_letters_is_a_title():
    assert columns_of(saved_as("t.csv", "Sales\nshop,sales\nA,1\nB,2\n"), for_training("sales"))["shop"] == ["A", "B"]


def test_the_first_row_of_a_file_without_a_header_is_data():
    rows = "Rome,ask Tom,1\n" + "".join(f"Oslo,{n}.5,{n}\n" for n in range(9))
    for usual in ({"header": False}, {"names": ["town", "a", "b", "y"]}):
        assert numbers_of(saved_as("t.csv", rows), for_predicting("town", "a", "b", "y", **usual)) == list(range(10))
    assert "line 1: this row, from 'Rome', is taken for a header" in said_of(rows, for_training(names=list("tab")))
