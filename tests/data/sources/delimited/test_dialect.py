import pandas as pd
import pytest
from reading import cells, columns_of, for_training, saved_as


def test_spaces_after_a_quote_inside_a_value_stay():
    texts = ['x" \nx', 'say "a" , then', 'two\n"lines" , here']
    pd.DataFrame({"text": texts, "n": range(3)}).to_csv("t.csv", index=False)
    assert cells("t.csv", quote='"', header=True)["text"] == texts


@pytest.mark.parametrize("size", [1, 9, 1000])
def test_a_block_never_ends_within_a_value(size, monkeypatch):
    monkeypatch.setattr("dlcli.data.sources.delimited.ARROW_BYTES", size)
    monkeypatch.setattr("dlcli.data.sources.delimited.ARROW_BYTES_A_FIELD", 1)
    texts = ["one\ntwo, three\n\nfour", 'a "b"\n"c"', "plain"] * 3
    name = saved_as("t.csv", pd.DataFrame({"text": texts, "n": range(9)}).to_csv(index=False))
    assert columns_of(name, for_training("n"))["text"] == texts
