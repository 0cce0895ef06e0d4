"""A cross-validation can be finished after a stop, and its rows joined back to the data."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from faults import remains_of_kills, stop_at
from samples import config, people, prepared, write

import dlcli
from dlcli.encoding.places import needed_places
from dlcli.errors import Stopped

LAYER = "import keras\nclass Twice(keras.layers.Layer):\n    def call(self, x):\n        return 2 * x\n"


def test_resume_finishes_it_with_the_same_results(cli, monkeypatch):
    """The data is a glob and a validation file, whose ids repeat."""
    frames = {name: people(40, seed) for seed, name in enumerate(["parts/a.csv", "parts/b.csv", "v.csv"])}
    for name, frame in frames.items():
        write(name, frame.to_csv(index=False))
    layers = [{"type": f"{write('mine.py', LAYER)}:Twice"}, {"type": "Dropout", "rate": 0.1}, "Head"]
    data = {"path": "parts/*.csv", "split": {"validation": "v.csv"}}
    write("c.yaml", config("Spend ($)", layers, data, runtime={"compile": "graph"}))
    with remains_of_kills("whole") as kills:
        whole = dlcli.cross_validate("c.yaml", folds=2, run_dir="whole")
    said = pd.read_csv(whole["predictions"])
    actual = [frames[Path(file).as_posix()]["Spend ($)"][row] for file, row in zip(said.file, said.row, strict=True)]
    assert actual == said["Spend ($)_actual"].tolist() and len(set(actual)) == 120
    split = dlcli.load("whole/fold-1").predict(split="test")
    assert split[["file", "row"]].values.tolist() == said[said.fold == 1][["file", "row"]].values.tolist()

    stop_at(monkeypatch, 3, Stopped("Stopped", 15))
    message = cli("train", "c.yaml", "--folds", 2, status=143).err
    (folder,) = Path("runs").iterdir()
    assert message.endswith(f"dlcli resume {folder}\n")
    assert "dlcli resume" in cli("train", "c.yaml", "--folds", 2, "--run-dir", folder, status=2).err
    write("mine.py", "raise ValueError")  # the folder has its own copy
    shutil.copy("v.csv", "v.bak")
    write("v.csv", people(40, 9).to_csv(index=False))
    assert "the data has changed" in cli("resume", status=2).err
    shutil.copy("v.bak", "v.csv")
    before_its_record = [copy for copy in kills if copy.name.endswith("splits.npz")][-1]
    for arguments in ([], [before_its_record], [folder]):
        result = json.loads(cli("resume", *arguments, "--json").out)
        assert result["metrics"] == whole["metrics"]
        assert Path(result["predictions"]).read_bytes() == Path(whole["predictions"]).read_bytes()


def test_code_from_elsewhere_needs_trust(cli):
    write("cv/config.yaml", config(layers=[{"type": "code/theirs.py:Layer"}, "Head"]))
    write("cv/setup.json", json.dumps({"format": 1, "status": "running", "name": "a", "created": "0", "folds": 2}))
    assert "--trust-code" in cli("resume", "cv", status=2).err


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        ({"path": "a.csv", "id": "id"}, None),
        ({"path": "a.csv", "id": "tier"}, ["row"]),
        ({"path": "a.csv", "split": {"test": "b.csv"}}, ["row"]),
        ({"path": "*.csv"}, ["row", "file"]),
        ({"path": "d.npz", "target": "y", "split": {"test": 0.5}}, ["row"]),
    ],
)
def test_a_split_names_its_rows_only_where_it_must(data, expected):
    for seed, name in enumerate(["a.csv", "b.csv"]):
        people(60, seed).to_csv(name, index=False)
    x = np.random.default_rng(0).normal(size=(60, 3))
    np.savez("d.npz", x_train=x[:40], y_train=x[:40, 0], x_val=x[40:], y_val=x[40:, 0])
    loaded = prepared({"data": {"target": "bought"} | data})
    assert needed_places(loaded.dataset.encoding, loaded.dataset.table, loaded.assignment).get("test") == expected
