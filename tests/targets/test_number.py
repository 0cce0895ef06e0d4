"""A number as the target."""

import numpy as np
import pandas as pd
import pytest
from samples import write

import dlcli


def test_large_close_values_keep_their_precision_and_odd_names_export(cli):
    x = np.linspace(-1, 1, 200).round(3)
    pd.DataFrame({"class": x, "row": 1.7e9 + 10 * x + 0.5}).to_csv("d.csv", index=False)
    run = dlcli.train(
        {
            "data": {"path": "d.csv", "target": "row"},
            "model": {"layers": ["Head"]},
            "optimizer": {"learning_rate": 0.1},
            "training": {"epochs": 30},
        }
    )
    said = run.predict(write("new.csv", 'class\n1\n""\n-1\n'))
    assert said.row_number.tolist() == [0, 1, 2] and (said.row[[0, 2]] - 1.7e9).tolist() == pytest.approx(
        [10.5, -9.5], abs=0.1
    )
    assert run.directory.record().onnx.used and run.export("savedmodel", "out")["checked_rows"]
