"""How numbers are scaled, and which cells count as missing."""

import numpy as np
import pytest
from frames import with_columns
from samples import config, prepared

from dlcli.columns.inputs import NUMPY_OPS


def test_each_scale_gives_its_range_even_to_constant_and_huge_numbers():
    scales = {"noise": {"scale": "minmax"}, "flat": "number", "stamp": "number", "age": {"scale": "bins", "bins": 4}}
    dataset = with_columns(
        config(data={"columns": scales, "inputs": {name: [name] for name in scales}}),
        flat=7.1,
        stamp=1.7e9 + np.arange(301),
    ).dataset
    seen = {
        item.name: item.preprocess(NUMPY_OPS, dataset.inputs(dataset.splits["train"]))
        for item in dataset.encoding.inputs
    }
    assert (seen["noise"].min(), seen["noise"].max()) == pytest.approx((0, 1), abs=1e-6)
    assert np.abs(seen["flat"]).max() < 1e-5 and len(np.unique(seen["stamp"])) == len(seen["stamp"])
    assert seen["age"].shape[1] == 6 and set(seen["age"][:, -1]) == {0, 1} and np.abs(seen["age"][:, 1:5]).max() == 0.5


def test_infinite_numbers_are_missing_and_counted_in_every_split(table, cli):
    table.assign(noise=np.where(table.index % 10, table.noise, -np.inf)).to_csv("people.csv", index=False)
    said = cli("init", "people.csv", "--target", "bought").err
    assert "noise: 31 cell(s) are infinite" in said


def test_a_stray_word_may_lie_in_any_split(table):
    held_out = np.flatnonzero(prepared(config()).assignment == 2)[0]
    table.assign(noise=table.noise.astype(object).where(table.index != held_out, "ask Tom")).to_csv(
        "people.csv", index=False
    )
    assert np.isnan(prepared(config()).dataset.arrays["features"][held_out, 1])
