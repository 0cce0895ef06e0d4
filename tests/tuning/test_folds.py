"""A cross-validation scores each row once, and can be finished after a stop."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from faults import remains_of_kills, stop_at
from samples import config, people, write
from sklearn import metrics

import dlcli
from dlcli.errors import Stopped


@pytest.mark.parametrize("split", [{}, {"group": "family"}, {"order": "family"}])
def test_folds_keep_to_the_split_and_fit_their_own_encoders(table, cli, split):
    table.assign(family=table.index // 7).to_csv("people.csv", index=False)
    result = json.loads(
        cli(
            "train",
            write("c.yaml", config(data={"split": split}, training={"epochs": 1})),
            "--folds",
            3,
            "--run-dir",
            "cv",
            "--json",
        ).out
    )
    predicted = pd.read_csv("cv/out_of_fold.csv")
    by_fold = [metrics.roc_auc_score(rows.bought_actual, rows.bought_prob_yes) for _, rows in predicted.groupby("fold")]
    assert (result["metrics"]["bought"]["auc"]["mean"], result["metrics"]["bought"]["auc"]["std"]) == pytest.approx(
        (np.mean(by_fold), np.std(by_fold, ddof=1))
    )
    assert predicted.id.is_unique and (len(predicted) == 301 or "order" in split)
    assert (predicted.groupby(predicted.id // 7).fold.nunique().max() == 1) == bool(split)
    for fold in (1, 2, 3):
        rows = np.load(f"cv/fold-{fold}/splits.npz")
        assert dlcli.load(f"cv/fold-{fold}").predictor.encoding.columns["noise"].shift == pytest.approx(
            table.noise[rows["train"]].mean()
        )
        assert "order" not in split or rows["train"].max() < rows["test"].min()


LAYER = "import keras\nclass Twice(keras.layers.Layer):\n    def call(self, x):\n        return 2 * x\n"


def test_resume_finishes_the_folds_with_the_same_results(cli, monkeypatch):
    """The data is a glob and a validation file, whose ids repeat."""
    frames = {name: people(40, seed) for seed, name in enumerate(["parts/a.csv", "parts/b.csv", "v.csv"])}
    for name, frame in frames.items():
        write(name, frame.to_csv(index=False))
    layers = [{"type": f"{write('mine.py', LAYER)}:Twice"}, {"type": "Dropout", "rate": 0.1}, "Head"]
    data = {"path": "parts/*.csv", "split": {"validation": "v.csv"}}
    write("c.yaml", config("Spend ($)", layers, data, runtime={"compile": "graph"}))
    with remains_of_kills("whole") as kills:
        whole = dlcli.cross_validate("c.yaml", folds=2, run_dir="whole")
    predicted = pd.read_csv(whole["predictions"])
    actual = [
        frames[Path(file).as_posix()]["Spend ($)"][row] for file, row in zip(predicted.file, predicted.row, strict=True)
    ]
    assert actual == predicted["Spend ($)_actual"].tolist() and len(set(actual)) == 120
    split = dlcli.load("whole/fold-1").predict(split="test")
    assert split[["file", "row"]].values.tolist() == predicted[predicted.fold == 1][["file", "row"]].values.tolist()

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
    setup = {"format": 1, "status": "running", "name": "a", "created": "0", "folds": 2, "threads": 2, "ingredients": {}}
    write("cv/setup.json", json.dumps(setup))
    assert "--trust-code" in cli("resume", "cv", status=2).err
