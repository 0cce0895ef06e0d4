"""The rows of each epoch, and their order."""

import numpy as np
import pytest
from jobs import job_of
from samples import config

from dlcli.pipeline.fit import make_loop

pytestmark = pytest.mark.usefixtures("bare", "table")


def test_each_epoch_uses_every_row_in_a_new_order():
    feed = make_loop(job_of(config()), None).feed
    first, second = feed.order(42, 0), feed.order(42, 1)
    assert (
        sorted(first) == sorted(second) == feed.dataset.splits["train"].tolist() and first.tolist() != second.tolist()
    )
    np.testing.assert_equal(
        np.concatenate([block.truth("bought") for block in feed.blocks(first, 32, 4, 0)]),
        feed.dataset.labels["bought"][first],
    )
