import csv
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from reading import cells, chunks_of, columns_of, for_training, saved_as
from samples import write

from dlcli import InputError


@given(
    st.lists(
        st.tuples(st.text('ab ,;"\n日', min_size=1).map(lambda s: f"x{s}x"), st.integers(0, 99)),
        min_size=1,
        max_size=12,
    ),
    st.sampled_from(",;\t"),
)
def test_what_the_csv_module_writes_is_read_back(rows, delimiter):
    with Path("t.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=delimiter).writerows([("text", "n"), *rows])
    assert cells("t.csv", delimiter=delimiter, quote='"', header=True) == {
        "text": [t for t, _ in rows],
        "n": [str(n) for _, n in rows],
    }


def test_a_longer_row_in_a_late_block_loses_no_rows(monkeypatch):
    monkeypatch.setattr("dlcli.data.sources.delimited.ARROW_BYTES", 1)
    lines = [f"{n},x{',' * (n == 29_000)}" for n in range(30_000)]
    assert cells(write("t.csv", "n,x\n" + "\n".join(lines)))["n"] == list(map(str, range(30_000)))


def test_rows_of_several_widths_keep_their_order_and_their_lines():
    name = saved_as("t.csv", 'a,b\n1,x\n2,"y\nz",,\n  \n3,x,\n4,x\n')
    assert columns_of(name, for_training("b")) == {"a": ["1", "2", "3", "4"], "b": ["x", "y\nz", "x", "x"]}
    origin = chunks_of(name, for_training("b"))[0].origin
    assert [origin.line_of(row) for row in range(4)] == [2, 3, 6, 7]


def test_the_first_faulty_line_is_named_whatever_its_width():
    with pytest.raises(InputError, match="line 4: expected 2 fields, found 3"):
        chunks_of(saved_as("t.csv", "a,b\n1,2\n3,4\n5,6,7\n8\n9,10\n"), for_training("b"))


def test_a_delimiter_may_be_any_character():
    name = saved_as("t.csv", 'a§b\n1§"x§y"\n2§z§\n')
    assert columns_of(name, for_training("b", delimiter="§")) == {"a": ["1", "2"], "b": ["x§y", "z"]}
