"""Training that has stopped meaning anything fails with its cause."""

import pytest
from samples import config, write

import dlcli

pytestmark = pytest.mark.usefixtures("bare", "table")


def test_a_nan_loss_fails_with_a_cause(cli):
    stated = config("Spend ($)", optimizer={"type": "SGD", "learning_rate": 1e6})
    assert (
        "learning rate of 1e+06 is too high" in cli("train", write("c.yaml", stated), "--run-dir", "run", status=1).err
    )
    assert dlcli.compare(["run"])[0]["status"] == "failed"


def test_float16_that_keeps_skipping_fails_with_the_cause():
    stated = config(
        data={"columns": {"Spend ($)": {"scale": "none"}}, "drop": []},
        runtime={"precision": "mixed_float16"},
        training={"epochs": 30},
    )
    with pytest.raises(dlcli.JobError, match="keeps skipping updates"):
        dlcli.train(stated)
