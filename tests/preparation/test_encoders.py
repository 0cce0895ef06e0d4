"""What the encoders are fitted on."""

import numpy as np
import pytest
from frames import with_columns
from samples import people


def test_encoders_see_only_training_rows():
    held = with_columns().assignment > 0
    data = with_columns(noise=np.where(held, 1e6, people().noise), city=np.where(held, "Atlantis", people().city))
    columns = data.dataset.encoding.columns
    assert (
        columns["noise"].shift == pytest.approx(people().noise[~held].mean())
        and "Atlantis" not in columns["city"].values
    )
    assert not data.dataset.arrays["features_ids"][held].any()
