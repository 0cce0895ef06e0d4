"""Every registered column type, target kind and task goes through every command."""

import base64
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from PIL import Image
from samples import assert_same_weights

import dlcli
from dlcli.config.load import load_config
from dlcli.inference.server import create_app
from dlcli.pipeline.data import describe_data
from dlcli.registry import COLUMN_TYPES, TARGET_KINDS, TASKS

ROWS = 80
TABLE = ["amount", "city", "topics", "day", "review"]
# For each case, the `data` section. It gets the default model.
CASES = {
    "classes and a number": {"features": TABLE, "target": ["mood", "tier", "price"]},
    "tags": {"features": ["amount", "signal"], "target": "topics"},
    "array": {"features": ["amount", "photo"], "target": "signal"},
    "mask": {"features": ["photo"], "target": "mask"},
    "image": {"features": ["photo"], "target": "negative"},
    "reconstruction": {"features": ["amount", "city"], "target": "features"},
    "quantiles": {"features": ["amount"], "target": "price", "columns": {"price": {"quantiles": [0.025, 0.975]}}},
    "windows": {
        "task": "windows",
        "features": ["day", "amount", "price"],
        "target": "price",
        "split": {"order": "day"},
        "window": {"length": 4, "horizon": 2},
    },
    "forecast": {
        "features": ["day", "amount", "price"],
        "target": "price",
        "split": {"order": "day"},
        "window": {"length": 4, "horizon": 2},
    },
}


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    """A table with a column of every type."""
    folder = tmp_path_factory.mktemp("every-kind")
    rng = np.random.default_rng(0)
    photos = rng.integers(0, 256, (ROWS, 8, 8), np.uint8)
    files = {}
    for name, pictures in {"photo": photos, "negative": 255 - photos, "mask": photos // 128}.items():
        files[name] = [str(folder / f"{name}-{number}.png") for number in range(ROWS)]
        for file, pixels in zip(files[name], pictures, strict=True):
            Image.fromarray(pixels).save(file)
    words = ["good", "bad", "fast", "slow", "cheap", "dear", "new", "old"]
    columns = {
        "amount": rng.normal(50, 10, ROWS).round(2),
        "city": rng.choice(["Oslo", "Lima", "Pune"], ROWS),
        "topics": rng.choice(["a", "b", "a|b", "b|c", "a|b|c"], ROWS),
        "day": pd.date_range("2024-01-01", periods=ROWS).astype(str),
        "review": [" ".join(rng.choice(words, 5)) for _ in range(ROWS)],
        "signal": [str(values) for values in rng.normal(size=(ROWS, 3)).round(2).tolist()],
        "mood": rng.choice(["yes", "no"], ROWS),
        "tier": rng.choice(["low", "mid", "high"], ROWS),
        "price": rng.normal(9, 2, ROWS).round(2),
    }
    return pd.DataFrame(columns | files)


def config_of(case, rows):
    data = dict(CASES[case])
    wanted = {*data.pop("features"), *np.ravel(data["target"])}
    rows[[name for name in rows if name in wanted]].to_csv("rows.csv", index=False)
    return {
        "task": data.pop("task", None),
        "data": {"path": "rows.csv"} | data,
        "optimizer": "Adam",
        "training": {"epochs": 2},
    }


def test_the_cases_cover_every_registered_kind(rows):
    encodings = [describe_data(load_config(config_of(case, rows))).encoding for case in CASES]
    targets = [target for encoding in encodings for target in encoding.targets]
    inputs = {column.type for encoding in encodings for column in encoding.columns.values()}
    assert inputs == {name for name, column_type in COLUMN_TYPES.items() if column_type.can_be_input}
    assert inputs | {target.encoder.type for target in targets if target.encoder} == set(COLUMN_TYPES)
    assert {target.kind for target in targets} == set(TARGET_KINDS)
    assert {encoding.task.name for encoding in encodings} == set(TASKS)


@pytest.mark.parametrize("case", CASES)
def test_a_kind_trains_resumes_evaluates_predicts_explains_exports_and_serves(case, rows):
    stated = config_of(case, rows)
    run = dlcli.load(dlcli.train(stated))
    encoding = run.predictor.encoding
    assert run.directory.report.exists() and run.directory.record().onnx.used
    assert_same_weights(dlcli.resume(dlcli.train(stated, ["training.epochs=1"]), 2), run)

    for target, scores in run.evaluate().items():
        recorded = run.metrics["test"][target]
        assert scores.pop("baseline") == pytest.approx(recorded.pop("baseline"))
        assert scores == pytest.approx(recorded, rel=1e-3, abs=1e-5)

    predicted = run.predict("rows.csv")
    assert len(predicted) == (ROWS if encoding.task.rows_are_examples else encoding.task.target_steps)
    assert all(predicted.columns.str.startswith(target.name).any() for target in encoding.targets)

    for target in encoding.targets:
        importances = run.explain(target=target.name)["columns"]
        assert {each["column"] for each in importances} == set(encoding.columns)
        assert any(each["importance"] for each in importances)

    assert run.export("onnx", "out")["checked_rows"] > 17  # real rows beside the made-up ones

    request = pd.read_csv("rows.csv")
    for name in encoding.upload_columns:
        request[name] = [base64.b64encode(Path(file).read_bytes()).decode() for file in request[name]]
    client = TestClient(create_app(run.predictor), base_url="http://localhost")
    served = pd.DataFrame(client.post("/predict", json=json.loads(request.to_json(orient="records"))).json())
    for name in served.columns[1:]:  # the first is the id, which a request does not have
        assert_same_cells(served[name], predicted.filter(regex=f"^{name}(_\\d+)?$"))


def assert_same_cells(served, predicted):
    """An array that is one cell of an answer may be several columns of a table."""
    actual, expected = (np.ravel(np.array(each.to_numpy().tolist())) for each in (served, predicted))
    if expected.dtype.kind in "fiu":
        np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-6)
    else:
        np.testing.assert_array_equal(actual, expected)
