"""What is particular to LiteRT."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from samples import DENSE, config

import dlcli


@pytest.mark.parametrize("quantize", ["float16", "int8"])
def test_quantisation_reports_its_size_and_cost(table, cli, bare, quantize):
    dlcli.train(config("Spend ($)", [DENSE | {"units": 128, "repeat": 2}, "Head"]))
    result = json.loads(cli("export", "--format", "litert", "--quantize", quantize, "-o", "small", "--json").out)
    assert result["bytes"] == Path("small/model.tflite").stat().st_size < 0.6 * result["float32_bytes"]
    assert 0 < abs(result["changes"][2]["after"] - result["changes"][2]["before"]) < 0.01


def test_two_embedded_categories_export_to_litert(bare):
    rng = np.random.default_rng(0)
    columns = {name: rng.choice(list("abc"), 40) for name in ("first", "second")}
    pd.DataFrame(columns | {"y": np.arange(40) % 2}).to_csv("d.csv", index=False)
    data = {"path": "d.csv", "target": "y", "columns": {name: {"encode": "embedding"} for name in columns}}
    run = dlcli.train({"data": data, "model": {"layers": ["Head"]}, "training": {"epochs": 1}})
    assert run.export("litert", "out")["checked_rows"]
