"""The rows of each epoch, and their order."""

import numpy as np
import pytest
from jobs import job_of
from samples import config

from dlcli.pipeline.fit import make_loop

pytestmark = pytest.mark.usefixtures("bare", "table")


def test_each_epoch_uses_every_row_in_a_new_order():
    loader = make_loop(job_of(config()), None).loader
    first, second = loader.order(42, 0), loader.order(42, 1)
    assert (
        sorted(first) == sorted(second) == loader.dataset.splits["train"].tolist() and first.tolist() != second.tolist()
    )
    np.testing.assert_equal(
        np.concatenate([block.unpadded().labels["bought"] for block in loader.blocks(first, 32, 4, 0)]),
        loader.dataset.labels["bought"][first],
    )
