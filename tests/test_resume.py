"""Stopping, resuming and scaling out, with real processes."""

import errno
import json
import random
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from samples import DENSE, assert_same_weights, config, finished, people, spawn, write

import dlcli
from dlcli.rundir.directory import RunDir

PLATEAU = {
    "callbacks": [
        {"type": "ReduceLROnPlateau", "patience": 1, "min_delta": 0.02},
        {"type": "EarlyStopping", "patience": 50, "min_delta": 1e-4},
    ]
}
LAYERS = [DENSE, "BatchNormalization", {"type": "Dropout", "rate": 0.2}, "Head"]
# Kills the process at the Nth step, in the middle of the Nth checkpoint, or in the final save.
KILLER = """
import os, sys
from dlcli import cli
from dlcli.rundir import files
from dlcli.training import engine, plan
plan.MAX_BLOCK_STEPS = 3
where, left = sys.argv.pop(1), [int(sys.argv.pop(1))]
def killing(original, applies):
    def wrapper(*args):
        left[0] -= applies(*args)
        if not left[0]:
            os.kill(os.getpid(), 9)
        return original(*args)
    return wrapper
if where == "step":
    engine.Engine.run_block = killing(engine.Engine.run_block, lambda *_: True)
else:
    final_files = ("metrics.json", "model.keras", "model.onnx", "report.html")
    names = ("state.safetensors", "weights.safetensors", "history.csv") if where == "checkpoint" else final_files
    files.Path.replace = killing(files.Path.replace, lambda draft, final: final.name in names)
cli.main()
"""


def history(run):
    return pd.read_csv(Path(run) / "history.csv").drop(columns="seconds")


def resumable(number):
    training = {
        "epochs": 12,
        "batch_size": 16,
        "early_stopping": {"patience": 3, "min_delta": 0.02},
        "checkpoint_seconds": 0,
    }
    rate = {"type": "CosineDecay", "initial_learning_rate": 0.03, "decay_steps": "auto"} if number % 2 else 0.03
    extras = {"metrics": ["auc", "BinaryCrossentropy"], "runtime": {"compile": "xla" if number % 2 else "graph"}}
    return write(
        f"{number % 2}.yaml",
        config(
            layers=LAYERS,
            optimizer={"learning_rate": rate},
            training=training | ({} if number % 2 else PLATEAU),
            **extras,
        ),
    )


def killed(where, count, *arguments):
    return subprocess.run(
        [sys.executable, "-c", KILLER, where, str(count), *map(str, arguments)], capture_output=True, text=True
    )


def survives_kills(kills, seed=0):
    rng = random.Random(seed)
    for number in range(min(kills, 2)):
        assert killed("step", -1, "train", resumable(number), "--run-dir", f"whole-{number}").returncode == 0
        assert len(history(f"whole-{number}")) < 12
    for number in range(kills):
        where = ["step", "checkpoint", "save"][number % 3]
        count = rng.randint(1, {"step": 20, "checkpoint": 60, "save": 4}[where])
        assert killed(where, count, "train", resumable(number), "--run-dir", number).returncode == -signal.SIGKILL
        finished(spawn("resume", number))
        assert_same_weights(str(number), f"whole-{number % 2}")
        pd.testing.assert_frame_equal(history(str(number)), history(f"whole-{number % 2}"), check_exact=True)
        assert RunDir(Path(str(number))).status() == "finished" and not list(Path(str(number)).rglob(".partial*"))


def test_a_killed_run_resumes_exactly(table):
    survives_kills(3)


@pytest.mark.stress
@pytest.mark.parametrize("half", [1, 2])
def test_fifty_kills(table, half):
    survives_kills(25, half)


def wait_for(process, words):
    for line in process.stderr:
        if words in line:
            return
    raise AssertionError(f"the process ended before it said {words!r}")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_checkpoints_and_the_run_already_predicts(table, cli, number):
    process = spawn("train", write("c.yaml", config(training={"epochs": 10**6})), "--run-dir", "run")
    wait_for(process, "Epoch       3/")
    assert "Another process is training" in cli("resume", "run", status=2).err
    process.send_signal(number)
    assert "dlcli resume run" in finished(process, 128 + number)[1]
    run = dlcli.load("run")
    assert run.directory.status() == "interrupted"
    assert run.evaluate(split="validation")["bought"]["log_loss"] == pytest.approx(run.history.val_loss.min(), 1e-4)


def test_extending_a_finished_run(table, cli, bare):
    stated = config(layers=LAYERS, training={"epochs": 4})
    whole = dlcli.train(stated, run_dir="whole")
    dlcli.train(stated, ["training.epochs=2"], "part")
    assert (
        "already finished" in cli("resume", "part").err
        and "already trained 2" in cli("resume", "part", "--epochs", 1, status=2).err
    )
    assert_same_weights(dlcli.resume("part", epochs=4), whole)
    dlcli.train(config(optimizer={"learning_rate": "cosine"}), run_dir="scheduled")
    assert "stretched over 4 epochs, so the rate goes from 0 to 0.0005" in cli("resume", "scheduled", "--epochs", 4).err


def test_a_full_disk_leaves_the_last_checkpoint_whole(table, cli, bare, monkeypatch):
    whole, original, writes = dlcli.train(config(training={"epochs": 4})), Path.write_bytes, []

    def filling(path, content):
        writes.extend([path] * (path.name == "state.safetensors"))
        if len(writes) > 3:
            original(path, content[:10])
            raise OSError(errno.ENOSPC, "No space left on device")
        return original(path, content)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", filling)
        message = cli(
            "train",
            write("c.yaml", config(training={"epochs": 4, "checkpoint_seconds": 0})),
            "--run-dir",
            "run",
            status=1,
        ).err
    assert "No space left on device" in message and "dlcli resume run" in message
    assert_same_weights(dlcli.resume("run"), whole)
    assert "Cannot create" in cli("train", "c.yaml", "--run-dir", "c.yaml/run", status=1).err


def test_eight_commands_at_once_get_eight_whole_runs(table):
    write("c.yaml", config(training={"epochs": 1}))
    for out, err in [finished(process) for process in [spawn("train", "c.yaml") for _ in range(8)]]:
        assert "baseline" in out and not any(
            noise in err.lower() for noise in ("tensorflow", "cuda", "absl", "warning", "\x1b")
        )
    runs = list(Path("runs").iterdir())
    assert len(runs) == 8 and all(RunDir(run).status() == "finished" for run in runs)
    for run in runs:
        assert_same_weights(run, runs[0])


def scalable(epochs=3, batch_size=15):
    """211 training rows: uneven shares, and a last batch of one row."""
    people().assign(w=1 + np.arange(301) % 3).to_csv("people.csv", index=False)
    optimizer = {
        "type": "SGD",
        "learning_rate": 0.05,
        "momentum": 0.9,
        "clipnorm": 0.3,
        "gradient_accumulation_steps": 2,
    }
    layers = [DENSE | {"kernel_regularizer": "l2"}, "BatchNormalization", "Head"]
    return write(
        "c.yaml",
        config(
            layers=layers,
            data={"weight": "w", "columns": {"city": {"encode": "embedding"}}},
            optimizer=optimizer,
            metrics=["accuracy", "TruePositives"],
            training={"epochs": epochs, "batch_size": batch_size, "checkpoint_seconds": 0},
        ),
    )


def assert_like_one_device(run):
    single = dlcli.train("c.yaml", run_dir="single")
    assert_same_weights(run, single, 1e-5)
    pd.testing.assert_frame_equal(history(run), history(single), atol=1e-5)
    assert json.loads(Path(run, "run.json").read_text())["devices"]["count"] == 2


@pytest.mark.parametrize("batch_size", [15, 32])
def test_two_logical_devices_match_one(bare, batch_size):
    dlcli.train(scalable(batch_size=batch_size), ["runtime.replicas=2", "training.epochs=2"], "mirrored")
    assert_like_one_device(dlcli.resume("mirrored", epochs=3))


@pytest.fixture
def cluster():
    """Starts two workers. They listen on every interface, so where possible they get a network of their own."""
    prefix, holder, started = [], None, []
    if (
        shutil.which("unshare")
        and shutil.which("ip")
        and not subprocess.run(["unshare", "-n", "true"], capture_output=True).returncode
    ):
        holder = subprocess.Popen(
            ["unshare", "-n", "sh", "-c", "ip link set lo up && echo up && cat"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        holder.stdout.readline()
        prefix = ["nsenter", "-n", "-t", str(holder.pid)]

    def start(*arguments):
        with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
            workers = [f"localhost:{listener.getsockname()[1]}" for listener in (first, second)]
        tasks = [{"cluster": {"worker": workers}, "task": {"type": "worker", "index": index}} for index in range(2)]
        started.extend(spawn(*arguments, prefix=prefix, TF_CONFIG=json.dumps(task)) for task in tasks)
        return started[-2:]

    yield start
    for process in filter(None, (*started, holder)):
        process.kill()


def test_two_workers_match_one_device_even_after_one_is_killed(cluster, bare):
    chief, other = cluster("train", scalable(epochs=12))
    wait_for(chief, "Epoch  2/")
    other.kill()
    start = time.monotonic()
    assert "Lost contact with another worker" in finished(chief, 1)[1] and time.monotonic() - start < 60
    (run,) = Path("runs").iterdir()
    assert len(history(run)) < 12
    for process in cluster("resume", run):
        finished(process)
    assert list(Path("runs").iterdir()) == [run]
    assert_like_one_device(run)


def test_a_signal_while_the_step_is_traced_is_a_stop_and_no_fault_of_the_model(table, bare, monkeypatch):
    from dlcli.training.engine import Engine

    trace = Engine.trace

    def trace_as_tensorflow_does(engine):
        try:
            signal.raise_signal(signal.SIGINT)
        except BaseException:
            raise TypeError("Failed to convert elements") from None
        trace(engine)

    with monkeypatch.context() as patch, pytest.raises(dlcli.Stopped):
        patch.setattr(Engine, "trace", trace_as_tensorflow_does)
        dlcli.train(config(), run_dir="run")
    assert len(dlcli.resume("run").history) == 2
