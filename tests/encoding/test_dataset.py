"""Encoded data past the memory budget."""

import numpy as np
import pandas as pd
import pytest
from samples import config, people, prepared

import dlcli


def test_data_on_disk_trains_and_predicts_like_data_in_memory(bare, monkeypatch):
    monkeypatch.setattr("dlcli.data.sources.delimited.ARROW_BYTES", 1)
    people(6000).to_csv("people.csv", index=False)
    small = {"runtime.memory": "10kB"}
    assert isinstance(prepared(config(runtime={"memory": "10kB"})).dataset.arrays["features"].base, np.memmap)
    first, second = (dlcli.train(config(training={"epochs": 1}), overrides) for overrides in (None, small))
    pd.testing.assert_frame_equal(first.predict(), second.predict())
    assert second.evaluate()["bought"]["auc"] == pytest.approx(first.metrics["test"]["bought"]["auc"])
