"""A column type, a target kind and a task are each one module. Nothing in dlcli knows of those in `extensions`."""

import colorsys
import importlib
import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from samples import assert_same_weights

import dlcli
from dlcli import InputError
from dlcli.inference.export.verify import load_example
from dlcli.inference.server import create_app

STATED = {
    "task": "alternating",
    "data": {"path": "paints.csv", "target": "hue", "columns": {"hue": {"period": 360}}},
    "model": {"layers": [{"type": "Dense", "units": 32, "activation": "tanh"}, "Head"]},
    "optimizer": {"learning_rate": 0.01},
    "training": {"epochs": 20},
}


@pytest.fixture
def extensions(own_registries):
    for name in ("colour", "angle", "alternating"):
        sys.modules.pop(f"extensions.{name}", None)
        importlib.import_module(f"extensions.{name}")


@pytest.fixture(autouse=True)
def paints():
    hues = np.random.default_rng(0).uniform(0, 360, 400).round(1)
    colours = [bytes(int(255 * part) for part in colorsys.hsv_to_rgb(hue / 360, 1, 1)).hex() for hue in hues]
    pd.DataFrame({"paint": [f"#{colour}" for colour in colours], "hue": hues}).to_csv("paints.csv", index=False)


def test_new_kinds_train_resume_predict_explain_export_and_serve(extensions, monkeypatch):
    run = dlcli.train(STATED)
    encoding = dlcli.load(run).predictor.encoding
    assert (encoding.columns["paint"].type, encoding.targets[0].kind) == ("colour", "angle")
    assert encoding.task.name == "alternating"
    assert run.metrics["test"]["hue"]["arc"] < 15 < 60 < run.metrics["test"]["hue"]["baseline"]["arc"]
    assert run.history.val_arc.min() < 15 and run.history.head_gain[0] > 0
    assert "arc" in run.directory.report.read_text("utf-8") and run.directory.record().onnx.used

    rows = [{"paint": "#00ff00"}, {"paint": "#0000ff"}, {"paint": "#ff0020"}]
    assert run.predict(rows).hue.tolist() == pytest.approx([120, 240, 352], abs=25)
    with pytest.raises(InputError, match="row 0, column 'paint': expected a colour"):
        run.predict([{"paint": "red"}])
    assert run.explain()["columns"][0]["importance"] > 50
    assert run.export("onnx", "out")["checked_rows"] > 80
    with monkeypatch.context() as elsewhere:  # where neither dlcli nor the extension can be imported
        for name in [name for name in sys.modules if name.partition(".")[0] in ("dlcli", "extensions")]:
            elsewhere.setitem(sys.modules, name, None)
        exported = load_example(Path("out").absolute())(rows)
    assert exported["hue"].ravel() == pytest.approx(run.predict(rows).hue.tolist(), abs=0.01)
    client = TestClient(create_app(run.predictor), base_url="http://localhost")
    served = [row["hue"] for row in client.post("/predict", json=rows).json()]
    assert served == pytest.approx(run.predict(rows).hue.tolist())

    assert_same_weights(dlcli.resume(dlcli.train(STATED, ["training.epochs=3"]), 20), run)


def test_new_kinds_get_a_default_model_and_a_written_config(extensions, bare):
    dlcli.init("paints.csv", "hue", "paints.yaml", ["data.columns.hue.period=360", "task=alternating"])
    assert "type: colour" in Path("paints.yaml").read_text() and "task: alternating" in Path("paints.yaml").read_text()
    assert dlcli.train("paints.yaml").metrics["test"]["hue"]["arc"] < 30


def test_their_options_are_checked_and_in_the_schema(extensions, cli):
    assert dlcli.check(STATED, ["data.columns.paint.grey=true"])["config"]["data"]["columns"]["paint"]["grey"]
    with pytest.raises(InputError, match="grey: expected true or false"):
        dlcli.check(STATED, ["data.columns.paint.grey=3"])
    with pytest.raises(InputError, match=r"'paint' is colour, which has no option 'period'\. Its options: grey"):
        dlcli.check(STATED, ["data.columns.paint.period=3"])
    schema = json.dumps(json.loads(cli("schema").out))
    assert all(f'"{word}"' in schema for word in ("colour", "grey", "period"))


def test_unregistered_kinds_are_refused_by_name():
    with pytest.raises(InputError) as refusal:
        dlcli.check(STATED, ["data.columns.paint=colour"])
    for words in ("there is no task 'alternating'", "unknown key 'period'", "found 'colour'"):
        assert words in str(refusal.value)
