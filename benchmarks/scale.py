"""Time and peak memory of each command on each kind of data, small and at ten times a usual size.

Usage: scale.py [CASE ...]. It needs about 10 GB of disk. Memory is what is not file cache.
"""

import io
import json
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
from common import DLCLI, heading, row, timed, write_config
from PIL import Image

RNG = np.random.default_rng(0)
ONE_EPOCH = {"training": {"epochs": 1}}
# Python and HTTP, on 100 rows: opening the run, then the mean of some calls.
IN_PROCESS = """
import base64, json, sys, time, dlcli, pandas as pd
from fastapi.testclient import TestClient
from dlcli.inference.server import create_app
run, frame = dlcli.load("run"), pd.read_csv("data.csv", nrows=100)
rows = json.loads(frame.to_json(orient="records"))
for row in rows if "image" in frame else []:
    row["image"] = base64.b64encode(open(row["image"], "rb").read()).decode()
with TestClient(create_app(run.predictor), "http://localhost") as client:
    for call in (lambda: run.predict(frame[:99]), lambda: client.post("/predict", json=rows).raise_for_status()):
        call()
        start = time.perf_counter()
        [call() for _ in range(3)]
        print(f"{(time.perf_counter() - start) / 3 * 1e3:.0f} ms")
"""


def save(make, rows):
    with Path("data.csv").open("wb") as file:
        for start in range(0, rows, 500_000):
            pa.csv.write_csv(
                pa.table(make(min(500_000, rows - start))),
                file,
                pa.csv.WriteOptions(include_header=not start, quoting_style="none"),
            )


def table(rows, columns=10, categories=20, **config):
    def make(count):
        x = RNG.normal(size=(columns, count))
        numbers = {f"x{index}": values.round(6) for index, values in enumerate(x)}
        return numbers | {
            "kind": np.char.add("k", RNG.integers(categories, size=count).astype(str)),
            "y": (x[0] * x[1] > 0).astype(int),
        }

    save(make, rows)
    return ONE_EPOCH | config


def text(rows):
    words = np.array([f"w{number}x" for number in range(30_000)])

    def make(count):
        ids = (30_000 * RNG.random((count, 12)) ** 3).astype(int)
        return {"text": [" ".join(line) for line in words[ids]], "y": (ids < 30).any(1).astype(int)}

    save(make, rows)
    return ONE_EPOCH


def images(count):
    Path("images").mkdir()
    for number in range(count):
        Image.fromarray(RNG.integers(0, 128 + number % 2 * 64, (32, 32, 3), np.uint8)).save(
            buffer := io.BytesIO(), "JPEG"
        )
        Path(f"images/{number}.jpg").write_bytes(buffer.getvalue())
    save(lambda _: {"image": [f"images/{number}.jpg" for number in range(count)], "y": np.arange(count) % 2}, count)
    return ONE_EPOCH


def series(rows):
    save(
        lambda _: {
            "time": np.datetime64("2000-01-01T00:00:00") + np.arange(rows) * 3600,
            "y": np.sin(np.arange(rows) / 4) + RNG.normal(0, 0.1, rows),
        },
        rows,
    )
    return ONE_EPOCH | {"data": {"split": {"order": "time"}, "window": {"length": 24, "horizon": 3}}}


def deep(layers):
    return {"model": {"layers": [{"type": "Dense", "units": 8, "activation": "tanh", "repeat": layers}, "Head"]}}


ON_DISK = {"runtime": {"memory": "500MB"}, "training": {"epochs": 1, "batch_size": 1024}} | deep(2)
CASES = {
    "1,000 rows": lambda: table(1000),
    "5,000,000 rows": lambda: table(5_000_000),
    "200 MB, `memory: 500MB`": lambda: table(1_000_000, 20, **ON_DISK),
    "2 GB, `memory: 500MB`": lambda: table(10_000_000, 20, **ON_DISK),
    "2,000 columns": lambda: table(10_000, 2000),
    "100,000 categories": lambda: table(500_000, categories=100_000),
    "1,000 texts": lambda: text(1000),
    "200,000 texts": lambda: text(200_000),
    "500 images": lambda: images(500),
    "50,000 images": lambda: images(50_000),
    "1,000 time steps": lambda: series(1000),
    "500,000 time steps": lambda: series(500_000),
    "500 layers": lambda: table(1000, **deep(500)),
    "1,000 epochs": lambda: table(1000, **deep(2), training={"epochs": 1000}),
}
COMMANDS = {
    "init": ["data.csv", "--target", "y", "runtime.memory=500MB"],
    "train": ["config.yaml", "--run-dir", "run"],
    "predict": ["run", "--data", "data.csv", "-o", "out.csv"],
    "evaluate": ["run"],
    "explain": ["run"],
    "export": ["run", "--format", "onnx", "-o", "exported"],
}

if __name__ == "__main__":
    heading("Data", *(f"`{name}`" for name in COMMANDS), "`Run.predict`", "HTTP")
    for name, make in CASES.items():
        if not sys.argv[1:] or any(word in name for word in sys.argv[1:]):
            with tempfile.TemporaryDirectory() as folder:
                os.chdir(folder)
                config = json.loads(json.dumps(make()))
                write_config(
                    Path("config.yaml"), config | {"data": {"path": "data.csv", "target": "y"} | config.get("data", {})}
                )
                runs = [
                    timed([*DLCLI, command, *arguments], env={"DLCLI_CACHE": folder})
                    for command, arguments in COMMANDS.items()
                ]
                row(
                    name,
                    *(f"{done.seconds:.1f} s, {done.private_megabytes:,.0f} MB" for done in runs),
                    *timed([sys.executable, "-c", IN_PROCESS]).output.splitlines(),
                )
