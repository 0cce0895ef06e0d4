"""Several devices and several workers train as one device does."""

import json
import shutil
import socket
import subprocess
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from jobs import NOISY, job_of
from samples import DENSE, assert_same_weights, config, finished, history, people, spawn, wait_for, write

import dlcli
from dlcli.config.load import load_config
from dlcli.pipeline.fit import make_loop
from dlcli.training import devices


@pytest.mark.usefixtures("bare", "table")
def test_an_overflow_on_one_replica_never_reaches_the_weights():
    job = job_of(config("Spend ($)", optimizer={"type": "SGD"}, runtime={"precision": "mixed_float16", "replicas": 2}))
    loop = make_loop(job, None)
    batch, before = loop.loader.batch(job.data.dataset.splits["train"][:32]), job.network.model.get_weights()
    job.optimizers.first.dynamic_scale.assign(8)
    batch.labels["Spend"][-1] = 1e14
    loop.engine.run_batch(batch)
    np.testing.assert_equal(job.network.model.get_weights(), before)
    assert job.optimizers.first.dynamic_scale.numpy() == 4
    batch.labels["Spend"][-1] = 2e5
    loop.engine.run_batch(batch)
    assert not np.array_equal(job.network.model.get_weights()[0], before[0])


@pytest.mark.usefixtures("bare", "table")
def test_replicas_draw_different_dropout_masks():
    job = job_of(config(layers=NOISY, runtime={"replicas": 2}))
    loop = make_loop(job, None)
    predicted = loop.engine.run_batch(loop.loader.batch(np.tile(job.data.dataset.splits["train"][:16], 2))).predictions[
        "bought"
    ]
    assert not np.allclose(predicted[:16], predicted[16:])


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


def test_a_cluster_refuses_other_replicas_than_a_worker_has_unless_it_resumes(monkeypatch, caplog):
    task = {"cluster": {"worker": ["localhost:1", "localhost:2"]}, "task": {"type": "worker", "index": 0}}
    monkeypatch.setenv("TF_CONFIG", json.dumps(task))
    joined = SimpleNamespace(extended=SimpleNamespace(should_checkpoint=True))
    monkeypatch.setattr(devices, "_join_cluster", lambda: joined)
    stated = load_config(config(runtime={"replicas": 2}))
    with pytest.raises(dlcli.InputError, match=r"1 device\(s\) here\. Leave replicas out"):
        devices.start(stated)
    assert devices.start(load_config(config(runtime={"replicas": 1}))).name == "multi_worker"
    assert devices.start(stated, is_resumed=True).name == "multi_worker"
    assert "runtime.replicas does not apply" in caplog.text
