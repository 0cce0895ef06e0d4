"""Rows that were published without their labels are never scored."""

import numpy as np
import pandas as pd
import pytest
from frames import measurements, split
from samples import people, prepared

from dlcli import InputError

NO_LABELS = r"test\.csv: This file has no labels: .*dlcli predict"


@pytest.mark.parametrize("key", ["validation", "test"])
@pytest.mark.parametrize(("target", "label"), [("y", -1), ("y", "?"), ("y", ""), ("y", None), ("a", -1), ("a", 0)])
def test_a_stated_file_without_labels_is_refused(key, target, label):
    held = measurements(50, seed=1)
    held = held.drop(columns=target) if label is None else held.assign(**{target: label})
    held.to_csv("test.csv", index=False)
    with pytest.raises(InputError, match=NO_LABELS):
        split(measurements(), target, split={key: "test.csv"})


@pytest.mark.parametrize(("labels", "held"), [([-1, 1], -1), ([0.0] * 19 + [2.5], 0)])
def test_real_labels_may_all_be_the_same(labels, held):
    measurements(30, seed=1).assign(y=held).to_csv("test.csv", index=False)
    data = split(measurements().assign(y=np.resize(labels, 400)), split={"test": "test.csv"})
    assert len(data.dataset.splits["test"]) == 30


def test_a_sources_own_placeholder_never_becomes_a_class():
    x = np.random.default_rng(0).normal(size=(150, 3))
    np.savez("d.npz", x_train=x[:100], y_train=np.arange(100) % 2, x_test=x[100:], y_test=np.full(50, -1))
    frame = pd.DataFrame(x).add_prefix("x").assign(y=[0, 1] * 50 + [-1] * 50, part=["train"] * 100 + ["test"] * 50)
    for data in (prepared({"data": {"path": "d.npz"}}), split(frame, split={"column": "part"})):
        assert data.dataset.encoding.targets[0].classes == ["0", "1"]
        assert (data.assignment[100:] == -1).all()
        assert len(data.dataset.splits["test"]) == 20


def test_evaluate_points_to_predict(trained):
    frame = people(40)
    for unlabelled in (frame.assign(bought=-1), frame.drop(columns="bought"), frame.assign(**{"Spend ($)": 0})):
        unlabelled.to_csv("test.csv", index=False)
        with pytest.raises(InputError, match=NO_LABELS):
            trained.evaluate("test.csv")
