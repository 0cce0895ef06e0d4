"""A search survives failed trials and killed processes."""

import io
import json
import re
from pathlib import Path

import pandas as pd
from PIL import Image
from samples import assert_same_weights, config, finished, spawn, write

import dlcli


def test_a_grid_search_survives_a_failed_trial_and_ends_with_the_best_run(table, cli):
    space = {"model.layers.hidden.units": [-1, 8], "optimizer.learning_rate": [1e-5, 0.05]}
    result = json.loads(
        cli(
            "tune", write("c.yaml", config(tune={"method": "grid", "space": space})), "--run-dir", "study", "--json"
        ).out
    )
    assert [trial["state"] for trial in result["trials"]] == [
        "fail",
        "fail",
        "complete",
        "complete",
    ] and "units" in result["trials"][0]["error"]
    assert result["best"]["settings"] == {"model.layers.hidden.units": 8, "optimizer.learning_rate": 0.05}
    best = dlcli.load("study/best")
    assert (
        result["best"]["value"] == best.history.val_loss.min()
        and len(list(Path("study").rglob("weights.safetensors"))) == 1
    )
    assert_same_weights(dlcli.train("study/best.yaml"), best, 1e-6)
    assert (
        Image.open("study/search.png").width > 500 and len(pd.read_csv(io.StringIO(cli("predict", "study").out))) == 60
    )
    assert "different config" in cli("tune", "c.yaml", "seed=1", "--run-dir", "study", status=2).err


def test_a_search_survives_a_kill_and_takes_two_processes(table):
    write(
        "c.yaml",
        config(
            training={"epochs": 8},
            tune={"trials": 12, "space": {"optimizer.learning_rate": {"low": 1e-5, "high": 0.1, "log": True}}},
        ),
    )
    first = spawn("tune", "c.yaml")
    assert any(line.startswith("Trial 1 ") for line in first.stderr)
    first.kill()
    outputs = [finished(process) for process in [spawn("tune", "c.yaml", "--json") for _ in range(2)]]
    trials = json.loads(outputs[0][0])["trials"]
    assert (
        len(trials) == 12 == len({trial["settings"]["optimizer.learning_rate"] for trial in trials})
        and len(list(Path("runs").iterdir())) == 1
    )
    assert {trial["state"] for trial in trials} <= {"complete", "pruned"} and json.loads(outputs[1][0])[
        "trials"
    ] == trials
    assert sum(len(re.findall("^Trial ", err, re.MULTILINE)) for _, err in outputs) <= 10
