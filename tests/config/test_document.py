"""YAML 1.2, read and written."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dlcli.config import document

HERE = document.Place("text", Path(), 1)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1e-3", 0.001),
        ("no", "no"),
        ("on", "on"),
        ("010", 10),
        ("1:30", "1:30"),
        ("2024-13-45", "2024-13-45"),
        ("'1'", "1"),
        ("~", None),
        ("true", True),
        ("10_000", 10000),
    ],
)
def test_scalars_follow_yaml_1_2(text, value):
    found = document.parse(f"a: {text}", HERE).plain()["a"]
    assert found == value and type(found) is type(value)


@given(
    st.recursive(
        st.none()
        | st.booleans()
        | st.integers(-(10**9), 10**9)
        | st.floats(allow_nan=False)
        | st.text()
        | st.sampled_from(["1e3", "no", "007", "<<"]),
        lambda inner: st.lists(inner) | st.dictionaries(st.text() | st.just("<<"), inner),
        max_leaves=8,
    )
)
def test_what_is_dumped_reads_back(value):
    assert document.parse(document.dump({"a": value}), HERE).plain() == {"a": value}
