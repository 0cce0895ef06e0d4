"""The splits that a config states."""

import numpy as np
import pandas as pd
from frames import with_columns
from samples import config


def test_splits_follow_a_group_an_order_or_a_column():
    groups = np.arange(301) // 7
    by_group = with_columns(config(data={"split": {"group": "family"}}), family=groups).assignment
    assert all(len(set(by_group[groups == group])) == 1 for group in set(groups))
    assert set(by_group) == {0, 1, 2}
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.random.default_rng(0).integers(0, 99, 301), "D")
    codes = with_columns(config(data={"split": {"order": "day"}}), day=days.strftime("%d/%m/%Y")).assignment
    assert days[codes == 0].max() < days[codes == 1].min() and days[codes == 1].max() < days[codes == 2].min()
    named = with_columns(
        config(data={"split": {"column": "part"}}), part=[["train", "Val", "test"][k % 3] for k in range(301)]
    )
    assert named.assignment.tolist() == [k % 3 for k in range(301)] and "part" not in named.dataset.encoding.columns
