"""The server's memory, and the size of its answers, are bounded."""

import io
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import numpy as np
import pandas as pd
import pytest
import uvicorn
from PIL import Image
from samples import people

import dlcli
from dlcli.columns.image import Image as ImageColumn
from dlcli.inference import answering, sizes
from dlcli.inference.server import create_app


@contextmanager
def serving(run):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(create_app(run.predictor), log_level="critical", ws="none"))
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            with httpx.Client(base_url=f"http://127.0.0.1:{listener.getsockname()[1]}", trust_env=False) as client:
                client.timeout = 60
                yield client
        finally:
            server.should_exit = True
            thread.join()


def rows(count):
    return people(count).to_json(orient="records")


def png(side, shade=0):
    Image.new("RGB", (side, side), (shade, 0, 0)).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def test_a_large_answer_comes_whole_and_a_larger_one_is_refused_unpredicted(trained, monkeypatch):
    monkeypatch.setattr(answering, "SLICE_VALUES", 700)
    monkeypatch.setattr(sizes, "MAX_ANSWER_VALUES", 5 * 2000)
    with serving(trained) as client:
        answer = pd.DataFrame(client.post("/predict", content=rows(2000)).json())
        monkeypatch.setattr(answering, "predictions", None)
        refusal = client.post("/predict", content=rows(2001))
        brackets = client.post("/predict", content="[" * (sizes.MAX_CONTAINERS + 1))
    pd.testing.assert_frame_equal(answer, trained.predict(people(2000)), check_dtype=False, rtol=1e-4, atol=1e-6)
    assert refusal.status_code == 422 and "Send at most 2,000" in refusal.text and "lists and objects" in brackets.text


@pytest.mark.parametrize("kind", ["mask", "forecast"])
def test_the_size_of_an_answer_is_known_beforehand(bare, kind):
    pixels = np.random.default_rng(0).integers(0, 256, (20, 8, 8, 1), np.uint8)
    np.savez("d.npz", x=pixels, y=(pixels[..., 0] > 99).astype(int))
    days = pd.DataFrame({"shop": np.repeat(["a", "b"], 60), "day": np.tile(range(60), 2), "y": np.arange(120) / 7})
    days.to_csv("d.csv", index=False)
    data, sent = {"path": "d.npz", "columns": {"y": "mask"}}, [{"x": each.tolist()} for each in pixels[:3]]
    if kind == "forecast":
        window = {"length": 4, "horizon": 3, "series": "shop"}
        data = {"path": "d.csv", "target": "y", "split": {"order": "day"}, "window": window}
        sent = days.to_dict("records")
    run = dlcli.train({"data": data, "model": {"layers": ["Head"]}, "training": {"epochs": 1}})
    with serving(run) as client:
        answer = client.post("/predict", json=sent).json()
    work = sizes.measure(run.predictor.encoding, answering.requests.to_chunk(run.predictor.encoding, sent))
    assert work.values == sum(np.size(value) for row in answer for value in row.values())


def test_large_images_are_decoded_one_at_a_time_while_the_rest_goes_on(made, bare, monkeypatch):
    data = {"path": str(made / "shapes")}
    run = dlcli.train({"data": data, "model": {"layers": ["Head"]}, "training": {"epochs": 1}})
    monkeypatch.setattr(sizes, "PIECE_PIXELS", 1000)
    monkeypatch.setattr(answering, "PIECE_PIXELS", 1000)
    encode, decoding, most, begun, go_on = ImageColumn.encode, [], [], threading.Event(), threading.Event()

    def watched(encoder, column):
        if len(column.values[0].as_py()) < 500:
            return encode(encoder, column)
        decoding.append(len(column))
        most.append(sum(decoding))
        begun.set()
        go_on.wait(60)
        pixels = encode(encoder, column)
        decoding.pop()
        return pixels

    monkeypatch.setattr(ImageColumn, "encode", watched)
    uploads = [("image", (f"{shade}.png", png(1100, shade))) for shade in (0, 99, 255)]
    with serving(run) as client, ThreadPoolExecutor(4) as pool:
        answers = [pool.submit(client.post, "/predict", files=uploads) for _ in range(4)]
        begun.wait(60)
        statuses = [client.get("/health").status_code, client.post("/predict", files={"image": png(8)}).status_code]
        go_on.set()
        paths = [[row["path"] for row in answer.result().json()] for answer in answers]
    assert statuses == [200, 200] and most == [1] * 12 and paths == [["0.png", "99.png", "255.png"]] * 4


def test_clients_that_stall_give_up_their_turn(trained, monkeypatch):
    monkeypatch.setattr(answering, "IDLE_SECONDS", 0.2)
    head = f"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: {answering.MAX_BODY_BYTES}\r\n\r\n"
    with serving(trained) as client:
        stalled = [socket.create_connection(("127.0.0.1", client.base_url.port), 60) for _ in range(3)]
        for connection in stalled:
            connection.sendall(head.encode() + b" " * 20_000)
        assert len(client.post("/predict", content=rows(3) + " " * 2_000_000).json()) == 3
        for connection in stalled:
            with connection:
                assert b" 408 " in connection.recv(100)
