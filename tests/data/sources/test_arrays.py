import gzip
import struct
from pathlib import Path

import numpy as np
import pytest
from samples import prepared

from dlcli import InputError


def test_npz_and_idx_bring_their_own_splits():
    x, y = np.random.default_rng(0).integers(0, 256, (50, 4, 4), np.uint8), np.arange(50, dtype=np.uint8) % 3
    np.savez("d.npz", x_train=x[:40], y_train=np.eye(3)[y[:40]], x_test=x[40:], y_test=np.eye(3)[y[40:]])
    Path("idx").mkdir()
    for name, array in {
        "train-images-idx3": x[:40],
        "train-labels-idx1": y[:40],
        "t10k-images-idx3": x[40:],
        "t10k-labels-idx1": y[40:],
    }.items():
        Path(f"idx/{name}-ubyte.gz").write_bytes(
            gzip.compress(struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape) + array.tobytes())
        )
    for path, memory in (("d.npz", "4GB"), ("d.npz", "100B"), ("idx", "4GB")):
        dataset = prepared({"data": {"path": path}, "runtime": {"memory": memory}}).dataset
        np.testing.assert_equal(
            (dataset.arrays["x"][..., 0], dataset.labels["y"], dataset.splits["test"]), (x, y, np.arange(40, 50))
        )
    np.savez("o.npz", x=np.array([{}], object))
    with pytest.raises(InputError, match="pickle"):
        prepared({"data": {"path": "o.npz"}})
