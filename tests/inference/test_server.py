"""Predictions over HTTP."""

import base64
import json
from concurrent.futures import ThreadPoolExecutor

import httpx
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from samples import people, spawn

import dlcli
from dlcli.inference.server import create_app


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


def test_a_bad_body_is_refused(server):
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
