"""Each layer's gradients and updates."""

import json

import pytest
from samples import DENSE, config, write

pytestmark = pytest.mark.usefixtures("bare", "table")


def test_diagnostics_flag_what_is_wrong(cli):
    deep = [
        {"type": "Dense", "name": "deep", "units": 4, "activation": "sigmoid", "repeat": 14},
        DENSE,
        "Head",
    ]
    stated = config(layers=deep, optimizer={"type": "SGD", "learning_rate": 1}, training={"diagnostics": True})
    found = " ".join(json.loads(cli("train", write("c.yaml", stated), "--json").out)["findings"])
    assert (
        "Vanishing gradients in deep_1" in found
        and "ratio is above 0.01" in found
        and "no better than the baseline" in found
        and "never predicted" in found
    )
