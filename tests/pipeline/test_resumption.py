"""A run that was killed, failed or finished resumes to the weights of one that never stopped."""

import errno
import random
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from samples import DENSE, assert_same_weights, config, finished, history, spawn, write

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
def test_fifty_killed_runs_resume_exactly(table, half):
    survives_kills(25, half)


def test_an_extended_run_equals_one_trained_whole(table, cli, bare):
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
