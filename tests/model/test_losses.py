"""The user's own losses."""

import pytest
from samples import assert_same_weights, config, write

import dlcli

pytestmark = pytest.mark.usefixtures("bare", "table")


def test_own_losses_train_on_replicas_and_their_mistakes_are_named():
    write(
        "mine.py",
        "from keras import ops\ndef one(y, p):\n    return ops.mean((y - p) ** 2)\ndef eager(y, p):\n    return p *"
        " y.numpy()",
    )
    stated = config(loss="mine.py:one", optimizer="sgd", training={"class_weight": {"yes": 1}})
    assert_same_weights(dlcli.train(stated), dlcli.train(stated, ["runtime.replicas=2"]), 1e-5)
    with pytest.raises(dlcli.InputError, match="compile: eager"):
        dlcli.check(config(loss="mine.py:eager"))
    with pytest.raises(dlcli.InputError, match="which way 'val_one' is better"):
        dlcli.check(
            config(metrics="mine.py:one", training={"callbacks": {"type": "EarlyStopping", "monitor": "val_one"}})
        )
