"""Whole commands, one-row predictions and the server, beside their alternatives. Usage: commands.py [PART ...]"""

import asyncio
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from common import DLCLI, ROOT, data_folder, heading, row, timed, write_config
from layer_specs import dense
from prepare import prepare
from workloads import WORKLOADS

import dlcli

ROUNDS = int(os.environ.get("ROUNDS", 3))
DATA = data_folder()
NAMES = [f"column_{number}" for number in range(1, 16)]
KERAS_PREDICT = """
import sys, keras, numpy as np, pandas as pd
pd.read_csv(sys.argv[2], header=None)
pd.DataFrame(keras.saving.load_model(sys.argv[1]).predict(dict(np.load("encoded.npz")), verbose=0)).to_csv("keras.csv")
"""


def race(label, ours, against, theirs):
    """Each is a function that runs a command."""
    runs = [(ours(), theirs()) for _ in range(ROUNDS)]
    (mine, other), memory = (
        (statistics.median(pair[side].seconds for pair in runs) for side in (0, 1)),
        [f"{done.megabytes:.0f} MB" for done in runs[0]],
    )
    row(label, f"{mine:.2f} s, {memory[0]}", against, f"{other:.2f} s, {memory[1]}", other / mine)


def adult():
    frame = pd.read_csv(DATA / "tables/adult-train.csv", names=NAMES, skipinitialspace=True)
    frame.to_csv("adult.csv", index=False)
    layers = [dense(64) | {"repeat": 2}, "Head"]
    stated = {
        "data": {"path": "adult.csv", "target": "column_15"},
        "model": {"layers": layers},
        "training": {"epochs": 10, "batch_size": 128},
    }
    return frame, write_config(Path("adult.yaml"), stated)


def adult_run():
    if not Path("adult-run").exists():
        timed([*DLCLI, "train", adult()[1], "--run-dir", "adult-run"])
    return dlcli.load("adult-run")


def mnist():
    config = prepare(WORKLOADS["small"], Path("small"), epochs=20)
    script = [sys.executable, ROOT / "benchmarks/with_keras.py", config.parent, "--epochs=20"]
    race(
        "`train`: the small MNIST network, 20 epochs",
        lambda: timed([*DLCLI, "train", config]),
        "Keras script",
        lambda: timed(script),
    )


def ludwig():
    frame, config = adult()
    features = [
        {"name": name, "type": "number" if frame[name].dtype.kind == "i" else "category"} for name in NAMES[:-1]
    ]
    theirs = {
        "input_features": features,
        "output_features": [{"name": "column_15", "type": "category"}],
        "combiner": {"type": "concat", "num_fc_layers": 2, "output_size": 64},
        "trainer": {"epochs": 10, "batch_size": 128, "early_stop": -1},
    }
    command = [
        ROOT / ".bench/ludwig/bin/ludwig",
        "train",
        "--config",
        write_config(Path("ludwig.yaml"), theirs),
        "--dataset",
        "adult.csv",
        "--backend",
        "local",
    ]
    race(
        "`train`: Adult, 2 × 64 units, 10 epochs",
        lambda: timed([*DLCLI, "train", config]),
        "Ludwig",
        lambda: timed(command),
    )


def predict():
    run, test = adult_run(), DATA / "tables/adult-test.csv"
    np.savez("encoded.npz", **run.encode(test))
    command, script = (
        [*DLCLI, "predict", run.path, "--data", test, "-o", "out.csv"],
        [sys.executable, "-c", KERAS_PREDICT, run.path / "model.keras", test],
    )
    race("`predict`: Adult's 16,281 test rows", lambda: timed(command), "Keras script", lambda: timed(script))


def one_row():
    run, frame = adult_run(), adult()[0][:1]
    rows, encoded = frame.to_dict("records"), run.encode(frame)
    with serving() as (port, _):
        loop = asyncio.new_event_loop()
        connection = loop.run_until_complete(asyncio.open_connection("127.0.0.1", port))
        calls = {
            "Keras": lambda: run.model.predict(encoded, verbose=0),
            "`Run.predict`: one row": lambda: run.predict(frame),
            "`POST /predict`: one row": lambda: loop.run_until_complete(post(*connection, rows)),
        }
        seconds = {name: [] for name in calls}
        for name, call in list(calls.items()) * 10:
            for _ in range(10):
                start = time.perf_counter()
                call()
                seconds[name].append(time.perf_counter() - start)
    keras, *ours = map(statistics.median, seconds.values())
    for name, mine in zip(list(calls)[1:], ours, strict=True):
        row(name, f"{mine * 1e3:.2f} ms", "`model.predict`", f"{keras * 1e3:.1f} ms", keras / mine)


class serving:
    def __enter__(self):
        self.process = subprocess.Popen(
            [*DLCLI, "serve", adult_run().path, "--port", "0"], stderr=subprocess.PIPE, text=True
        )
        return int(self.process.stderr.readline().split("127.0.0.1:")[1].split()[0]), psutil.Process(self.process.pid)

    def __exit__(self, *_):
        self.process.kill()


async def post(reader, writer, rows):
    body = json.dumps(rows).encode()
    writer.write(b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))
    head = await reader.readuntil(b"\r\n\r\n")
    assert head.startswith(b"HTTP/1.1 200"), head
    return json.loads(await reader.readexactly(int(head.split(b"content-length: ")[1].split()[0])))


def load(clients=32, seconds=30):
    frame, column = adult()[0][:1000], "column_15_prob_>50K"
    rows, expected, latencies, memory = frame.to_dict("records"), adult_run().predict(frame)[column].tolist(), [], []

    async def client(port, number, end):
        connection = await asyncio.open_connection("127.0.0.1", port)
        while (start := time.perf_counter()) < end:
            number = (number + 31) % len(rows)
            assert abs((await post(*connection, [rows[number]]))[0][column] - expected[number]) < 1e-5
            latencies.append(time.perf_counter() - start)

    async def crowd(port, process):
        tasks = asyncio.gather(*(client(port, number, time.perf_counter() + seconds) for number in range(clients)))
        for _ in range(9):
            await asyncio.sleep(seconds / 10)
            memory.append(process.memory_info().rss / 1e6)
        await tasks

    with serving() as (port, process):
        asyncio.run(crowd(port, process))
    figures = (
        f"{len(latencies) / seconds:,.0f} requests/s, p99 {np.quantile(latencies, 0.99) * 1e3:.0f} ms, {memory[0]:.0f}"
        f" to {memory[-1]:.0f} MB"
    )
    row(f"`serve`: {clients} clients for {seconds} s, every answer checked", figures, "", "", "")


def light():
    run = adult_run()
    for number in range(200):
        shutil.copytree(
            run.path, f"many/runs/{number}", ignore=shutil.ignore_patterns("plots", "c*e", "checkpoint", "*.html")
        )
    for label, arguments in (
        ("`--help`", ["--help"]),
        ("`summary` of a run", ["summary", run.path]),
        ("`compare`: 200 runs", ["compare"]),
        ("`evaluate`: Adult", ["evaluate", run.path]),
    ):
        row(
            label,
            f"{statistics.median(timed([*DLCLI, *arguments], cwd='many').seconds for _ in range(5)):.2f} s",
            "",
            "",
            "",
        )
    row("The report's part of `train` on Adult", f"{run.directory.record().timings['report']:.2f} s", "", "", "")


def search():
    space = {
        "optimizer.learning_rate": {"low": 1e-4, "high": 1e-1, "log": True},
        "model.layers.0.units": [16, 32, 64, 128],
    }
    data = {"path": str(DATA / "tables/telco-churn.csv"), "target": "Churn"}
    config = write_config(
        Path("telco.yaml"), {"data": data, "model": {"layers": [dense(32), "Head"]}, "tune": {"space": space}}
    )
    single = statistics.median(timed([*DLCLI, "train", config]).seconds for _ in range(ROUNDS))
    for trials in (20, 100):
        done = timed([*DLCLI, "tune", config, f"tune.trials={trials}", "--run-dir", f"study-{trials}"])
        row(
            f"`tune`: {trials} trials on Telco",
            f"{done.seconds:.1f} s, {done.megabytes:.0f} MB",
            f"{trials} × `train`",
            f"{trials * single:.0f} s",
            trials * single / done.seconds,
        )


PARTS = {part.__name__: part for part in (mnist, ludwig, predict, light, search, load, one_row)}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        heading("What", "dlcli", "Against", "It takes", "Ratio")
        for name in sys.argv[1:] or PARTS:
            PARTS[name]()
