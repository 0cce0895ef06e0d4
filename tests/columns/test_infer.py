"""Which type a column gets when the config does not say."""

import numpy as np
import pytest
from frames import measurements, split, types
from samples import config, people, prepared


def test_types_are_inferred_and_what_is_no_feature_is_told(cli):
    rng, n = np.random.default_rng(0), range(301)
    people().assign(
        code=[f"{k % 9:03}" for k in n],
        region=[["NA", "EU", "None"][k % 3] for k in n],
        wordy=["n.d." if k % 60 == 0 else k % 50 + 0.5 for k in n],
        labels=["|".join(rng.choice(list("abcde"), k % 3 + 1, replace=False)) for k in n],
        review=[f"this is review number {k} here" for k in n],
        seen=[f"2024-01-{k % 28 + 1:02}" for k in n],
        CustomerId=rng.permutation(301) + 5000,
        uuid=[f"u{k}x" for k in n],
        same=1,
        blank="",
    ).to_csv("people.csv")
    columns = prepared(config()).dataset.encoding.columns
    expected = {
        "code": "category",
        "region": "category",
        "wordy": "number",
        "labels": "tags",
        "review": "text",
        "seen": "date",
    }
    assert {name: encoder.type for name, encoder in columns.items()} == {
        "age": "number",
        "noise": "number",
        "city": "category",
    } | expected
    assert columns["region"].values == ["EU", "NA", "None"] and columns["code"].values[7] == "007"
    told = cli("init", "people.csv", "--target", "bought").err
    for name in ("CustomerId", "uuid", "same", "blank", "column_1", "'n.d.'"):
        assert name in told


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["[18-25]", "[26-35]", "[36-45]"], "category"),
        ([f"[A study of the case numbered {number}, once more]" for number in range(200)], "text"),
        (["2010-11", "2011-12", "2012-13", "2013-14"], "category"),
        (["(40.7, -74.0)", "(41.2, -73.5)", None], "category"),
        (["(40.7, -74.0)", "(41.2, -73.5)"], "array"),
        (["{red,round}", "{red}", "{round}", "{}"], "tags"),
        ([str({f"w{number}-{place}": 1 for place in range(4)}) for number in range(400)], "text"),
    ],
)
def test_brackets_and_dashes_alone_make_no_list_or_date(cells, kind):
    assert types(split(measurements().assign(c=np.resize(np.array(cells, object), 400))))["c"] == kind


def test_a_column_typed_as_numbers_is_not_refused_for_its_held_out_words():
    frame = measurements()
    assignment = split(frame).assignment
    strays = [*np.flatnonzero(assignment == 0)[:13], *np.flatnonzero(assignment == 2)[:9]]
    frame["a"] = [f"note {row}" if row in strays else value for row, value in enumerate(frame.a)]
    assert types(split(frame))["a"] == "number"
