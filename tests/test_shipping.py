"""Exports and the server."""

import base64
import json
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from samples import DENSE, ROOT, config, people, spawn, write

import dlcli
from dlcli.inference.server import create_app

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
    assert run.directory.record()["onnx"]["used"]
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
            if target.has_classes:
                np.testing.assert_allclose(
                    found[f"{target.name}_prob"][:, -target.shape[0] :], expected[target.key], atol=1e-4
                )
                assert list(found[target.name]) == said[target.name].astype(str).tolist()
            else:
                values = found.get(target.name, found.get(f"{target.name}_predicted"))
                np.testing.assert_allclose(
                    values.ravel(), expected[target.key].ravel(), atol=1e-4 * target.spread[0], rtol=1e-6
                )


@pytest.mark.parametrize("quantize", ["float16", "int8"])
def test_quantisation_reports_its_size_and_cost(table, cli, bare, quantize):
    dlcli.train(config("Spend ($)", [DENSE | {"units": 128, "repeat": 2}, "Head"]))
    result = json.loads(cli("export", "--format", "litert", "--quantize", quantize, "-o", "small", "--json").out)
    assert result["bytes"] == Path("small/model.tflite").stat().st_size < 0.6 * result["float32_bytes"]
    assert 0 < abs(result["changes"][2]["after"] - result["changes"][2]["before"]) < 0.01


def test_what_cannot_convert_falls_back_to_keras_and_is_refused_for_export(table, cli):
    write("mine.py", "import tensorflow as tf\ndef odd(x):\n    return tf.math.bessel_i0e(x)")
    run = dlcli.train(config(layers=["mine.py:odd", "Head"]))
    assert "Bessel" in run.directory.record()["onnx"]["reason"] and len(run.predict()) == 60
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


@pytest.fixture(scope="module")
def server(trained):
    process = spawn("serve", trained.path, "--port", 0)
    with httpx.Client(
        base_url=process.stderr.readline().split(" on ")[1].split()[0], trust_env=False, timeout=60
    ) as client:
        yield client
    process.terminate()
    assert process.wait() == 143


def json_rows(count):
    return json.loads(people(count).to_json(orient="records"))


def test_the_server_answers_as_predict_does_to_many_clients(server, trained):
    assert server.get("/health").json() == {"status": "ok"} and server.base_url.host == "127.0.0.1"
    with ThreadPoolExecutor(32) as pool:
        answers = list(pool.map(lambda row: server.post("/predict", json=[row]).json()[0], json_rows(200)))
    for found in (answers, server.post("/predict", json=json_rows(200)).json()):
        pd.testing.assert_frame_equal(
            pd.DataFrame(found), trained.predict(people(200)), check_dtype=False, rtol=1e-4, atol=1e-6
        )
    schema = server.get("/openapi.json").json()["paths"]["/predict"]["post"]["requestBody"]["content"][
        "application/json"
    ]["schema"]
    assert schema["items"]["required"] == ["age", "noise", "city"] and server.post("/predict", json=[]).json() == []


@pytest.mark.parametrize("bad", [{"age": "old"}, {"age": [1]}, {"age": 1e300}, {"age": {"a": 1}}, {}])
def test_a_bad_row_gets_a_422_that_names_it(server, bad):
    rows = [{"age": 3, "noise": 0, "city": "Oslo"}, {"noise": 0, "city": "Oslo"} | bad]
    answer = server.post("/predict", json=rows)
    assert answer.status_code == 422 and answer.json()["detail"][0]["loc"] == ["body", 1, "age"]


def test_bad_bodies(server):
    for body in (b"{", b"{}", b"[1]", b"[" * 10**5, b"\xff"):
        assert server.post("/predict", content=body).status_code == 422
    assert server.post("/predict", content=b" " * 33_000_000).status_code == 413
    assert server.post("/predict", content=(b" " * 10**6 for _ in range(33))).status_code == 413
    assert server.post("/predict", json=[], headers={"Host": "rebound.example"}).status_code == 403


def test_any_other_address_needs_a_token(trained, cli):
    assert "needs a bearer token" in cli("serve", trained.path, "--host", "0.0.0.0", status=2).err
    client = TestClient(create_app(trained.predictor, "secret"))
    statuses = [
        client.post("/predict", json=[], headers=headers).status_code
        for headers in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": "Bearer secret"})
    ]
    assert statuses == [401, 401, 200] and client.get("/openapi.json").status_code == 401


def test_images_are_uploaded_and_paths_are_never_read(made, bare):
    run, path = (
        dlcli.train({"data": {"path": str(made / "shapes")}, "model": {"layers": ["Head"]}, "training": {"epochs": 1}}),
        made / "shapes/red/0.png",
    )
    client, expected = TestClient(create_app(run.predictor), "http://localhost"), run.predict(path).label_prob_red[0]
    uploaded = client.post(
        "/predict", files=[("file", ("a.png", path.read_bytes())), ("file", ("b.png", path.read_bytes()))]
    ).json()
    inline = client.post("/predict", json=[{"image": base64.b64encode(path.read_bytes()).decode()}]).json()
    assert [row["label_prob_red"] for row in uploaded + inline] == pytest.approx([expected] * 3, 1e-4) and uploaded[1][
        "path"
    ] == "b.png"
    for cell in (str(path), path.as_uri(), "http://localhost/a.png", [str(path)], None):
        assert client.post("/predict", json=[{"image": cell}]).status_code == 422
