"""Encoders that 0.1.0 fitted read cells as it did. It wrote each folder of `format_1/cells`."""

import numpy as np
import pytest
from samples import ROOT

from dlcli.data.sources import read
from dlcli.data.sources.memory import from_memory
from dlcli.data.table import Origin
from dlcli.encoding.encoding import Encoding
from dlcli.rundir.directory import RunDir

CELLS = ROOT / "tests/format_1/cells"


@pytest.mark.parametrize("rows", ["spelt/rows.csv", "typed/rows.parquet"])
def test_a_file_is_encoded_as_it_was(rows):
    folder = (CELLS / rows).parent
    encoding = Encoding.load(RunDir(folder))
    (chunk,) = read(str(CELLS / rows), encoding.reading())
    expected = np.load(folder / "encoded.npz")
    encoded = encoding.encode(chunk)
    assert set(encoded) == set(expected)
    for name, array in encoded.items():
        np.testing.assert_allclose(array, expected[name], atol=1e-6)


def test_a_row_alone_takes_the_training_file_s_spellings(tmp_path):
    encoding = Encoding.load(RunDir(CELLS / "spelt"))
    cells = {"price": ["1,125", 1.125], "day": ["01.02.60", "1960-02-01"], "clock": ["10.03.04", "10:03:04"]}
    spelt, plain = encoding.encode(from_memory(cells, Origin("rows", tmp_path)))["features"]
    np.testing.assert_array_equal(spelt, plain)
