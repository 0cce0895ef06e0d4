import csv
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st
from reading import cells
from samples import write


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
