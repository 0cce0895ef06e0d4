"""Cutting rows into splits."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from dlcli.splits.partition import by_stratum


@given(st.lists(st.integers(0, 4), min_size=1, max_size=300), st.floats(0, 0.5), st.floats(0, 0.4))
def test_stratified_splits_keep_every_class_in_training(strata, test, validation):
    strata = np.array(strata)
    codes = by_stratum(strata, test, validation, np.random.default_rng(0))
    assert set(strata[codes == 0]) == set(strata)
    assert all(abs((codes[strata == kind] == 2).sum() - test * (strata == kind).sum()) < 3.5 for kind in set(strata))
