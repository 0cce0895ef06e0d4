"""An export agrees with Keras, or is refused."""

import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from samples import DENSE, ROOT, config, write

import dlcli

FORMATS = ("savedmodel", "onnx", "litert")
# Runs each export's own example, where dlcli cannot be imported.
STRANGER = """
import pickle, runpy, sys
sys.modules["dlcli"] = None
rows, found = pickle.load(open("rows.pickle", "rb")), {}
for folder in sys.argv[1:]:
    sys.path.insert(0, folder)
    sys.modules.pop("prepare", None)
    found[folder] = runpy.run_path(folder + "/example.py", run_name="__main__")["predict"](rows)
pickle.dump(found, open("found.pickle", "wb"))
"""


def models(made):
    reviews = {"path": str(made / "reviews.csv"), "target": "mood", "id": "review_id"}
    stem = [{"type": "Dense", "name": "hidden", "units": 8, "activation": "gelu"}]
    return {
        "two targets": config(
            ["tier", "Spend ($)"],
            [DENSE, *({"type": "Head", "from": "hidden", "target": name} for name in ("tier", "Spend ($)"))],
        ),
        "augmented cnn": {
            "data": {"path": str(made / "shapes")},
            "model": {
                "layers": [
                    "RandomFlip",
                    {"type": "RandomRotation", "factor": 0.1},
                    {"type": "Conv2D", "filters": 2, "kernel_size": 3},
                    "BatchNormalization",
                    "Head",
                ]
            },
        },
        "gelu": config(layers=[*stem, "Head"]),
        "lstm": {
            "data": {
                "path": str(made / "sales.csv"),
                "target": "units",
                "split": {"order": "date"},
                "window": {"length": 4, "horizon": 2, "series": "shop"},
            },
            "model": {"layers": [{"type": "LSTM", "units": 4}, "Head"]},
        },
        "text": {"data": reviews | {"columns": {"text": {"bigrams": True}}}},
        "mixed precision": config(runtime={"precision": "mixed_bfloat16"}),
        "custom layer": config(layers=[f"{ROOT}/configs/layers.py:Gate", "Head"]),
    }


@pytest.mark.parametrize("name", models(Path()))
def test_every_export_agrees_with_keras_without_dlcli(name, made, table):
    stated = models(made)[name]
    run = dlcli.train(stated, {"training.epochs": 1})
    assert run.directory.record().onnx.used
    for kind in FORMATS:
        run.export(kind, kind)
    if name == "augmented cnn":
        data = pd.DataFrame({"image": [str(path) for path in sorted(made.glob("shapes/*/*1.png"))]})
    else:
        data = pd.read_csv(stated["data"]["path"], keep_default_na=False, na_values="")[:40]
    if "city" in data:
        data.loc[:1, ["city", "noise"]] = [["Atlantis", np.nan], [None, 1.0]]
    rows = (
        [data[-4:].to_dict("list")]
        if name == "lstm"
        else data.astype(object).where(data.notna(), None).to_dict("records")
    )
    Path("rows.pickle").write_bytes(pickle.dumps(rows))
    done = subprocess.run([sys.executable, "-c", STRANGER, *FORMATS], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    expected, said = run.predictor.keras_forward(run.encode(data)), run.predict(data)
    for found in pickle.loads(Path("found.pickle").read_bytes()).values():
        for target in run.predictor.encoding.targets:
            if target.class_names:
                np.testing.assert_allclose(
                    found[f"{target.name}_prob"][:, -target.shape[0] :], expected[target.key], atol=1e-4
                )
                assert list(found[target.name]) == said[target.name].astype(str).tolist()
            else:
                values = found.get(target.name, found.get(f"{target.name}_predicted"))
                np.testing.assert_allclose(
                    values.ravel(), expected[target.key].ravel(), atol=1e-4 * target.spread[0], rtol=1e-6
                )


def test_what_cannot_convert_falls_back_to_keras_and_is_refused_for_export(table, cli):
    write("mine.py", "import tensorflow as tf\ndef odd(x):\n    return tf.math.bessel_i0e(x)")
    run = dlcli.train(config(layers=["mine.py:odd", "Head"]))
    assert "Bessel" in run.directory.record().onnx.reason and len(run.predict()) == 60
    for kind in ("onnx", "litert"):
        assert "Bessel" in cli("export", "--format", kind, "-o", "out", status=1).err and not list(
            Path().glob("*out*")
        ) + list(Path().glob(".partial*"))


def test_an_export_that_disagrees_is_refused(table, cli, bare):
    write("mine.py", "import tensorflow as tf\ndef jitter(x):\n    return x + tf.random.normal(tf.shape(x))")
    dlcli.train(config(layers=["mine.py:jitter", "Head"]))
    assert (
        "differ from" in cli("export", "--format", "savedmodel", "-o", "out", status=1).err and not Path("out").exists()
    )
