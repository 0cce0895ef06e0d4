import math

import numpy as np
import pytest
from samples import column, fitted

from dlcli import InputError
from dlcli.cells.arrays import to_array

NAN = math.nan
MATRIX = np.array([[1.5, -2e-9], [NAN, 4]])


@pytest.mark.parametrize(
    "cell",
    [
        str(MATRIX),
        repr(MATRIX),
        repr(MATRIX.astype(np.float32)),
        str(MATRIX.tolist()),
        str(list(MATRIX)),
        str([tuple(row) for row in MATRIX]),
        "[[1.5, -2e-9], [null, 4]]",
        "tensor([[1.5, -2e-9], [nan, 4.]], device='cuda:0')",
        [[1.5, -2e-9], [None, 4]],
    ],
)
def test_an_array_is_read_however_it_is_printed(cell):
    np.testing.assert_allclose(to_array(cell), MATRIX, 1e-6)


def test_a_bad_array_is_named_by_its_own_row():
    encoder = fitted("array", ["[1. 2.]", "[3. 4.]"])
    for cell, words in ((str(np.arange(2000)), "'...' in place of its middle"), ("[1 2 3]", "one shape"), ("x", "'x'")):
        with pytest.raises(InputError, match=f"row 1.*{words}"):
            encoder.encode(column(["[1 2]", cell]))
    np.testing.assert_equal(encoder.encode(column(["[inf 2]"])), [[NAN, 2]])
