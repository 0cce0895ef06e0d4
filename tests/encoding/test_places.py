"""How predictions say which row of the data they are for."""

import numpy as np
import pytest
from samples import people, prepared

from dlcli.encoding.places import needed_places


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        ({"path": "a.csv", "id": "id"}, None),
        ({"path": "a.csv", "id": "tier"}, ["row"]),
        ({"path": "a.csv", "split": {"test": "b.csv"}}, ["row"]),
        ({"path": "*.csv"}, ["row", "file"]),
        ({"path": "d.npz", "target": "y", "split": {"test": 0.5}}, ["row"]),
    ],
)
def test_a_split_names_its_rows_only_where_it_must(data, expected):
    for seed, name in enumerate(["a.csv", "b.csv"]):
        people(60, seed).to_csv(name, index=False)
    x = np.random.default_rng(0).normal(size=(60, 3))
    np.savez("d.npz", x_train=x[:40], y_train=x[:40, 0], x_val=x[40:], y_val=x[40:, 0])
    loaded = prepared({"data": {"target": "bought"} | data})
    assert needed_places(loaded.dataset.encoding, loaded.dataset.table, loaded.assignment).get("test") == expected
