"""A search refuses to go on, or to report again, once what its trials used has changed."""

import shutil
from pathlib import Path

import pytest
from samples import config, people, weights, write

import dlcli
from dlcli.config.load import load_config
from dlcli.rundir.tensors import write_tensors
from dlcli.tuning.study import Study
from dlcli.tuning.worker import work

LAYER = "import keras\nclass Scale(keras.layers.Layer):\n    def call(self, x):\n        return {} * x\n"


def test_changed_data_code_or_parent_is_refused(table, trained, bare):
    shutil.copytree(trained.path, "parent")
    stated = config(
        layers=[{"type": "mine.py:Scale"}, "Head"],
        training={"epochs": 1, "init_from": "parent"},
        tune={"trials": 1, "space": {"training.batch_size": [64]}},
    )
    Path("study").mkdir()

    def search():
        return work(load_config(stated), Path("study"))["result"]

    write("mine.py", LAYER.format("undefined"))
    with pytest.raises(dlcli.InputError, match="undefined"):
        search()
    write("mine.py", LAYER.format(2))  # no trial has a score yet
    first = search()
    changes = {
        "people.csv": lambda path: people(seed=1).to_csv(path, index=False),
        "mine.py": lambda path: write(path, LAYER.format(3)),
        "parent/weights.safetensors": lambda path: write_tensors(path, weights("parent"), {"saved": "again"}),
    }
    for name, change in changes.items():
        original = Path(name).read_bytes()
        change(Path(name))
        with pytest.raises(dlcli.InputError, match="has changed since the search"):
            search()
        Path(name).write_bytes(original)
    assert search() == first


def test_a_trial_killed_before_it_had_settings_repeats_no_other(tmp_path):
    space = {"optimizer.learning_rate": {"low": 1e-5, "high": 0.1}}
    study = Study(load_config(config(tune={"trials": 3, "space": space})), tmp_path)
    study.study.ask()
    rates = set()
    for _ in range(3):
        with study.next_trial() as trial:
            rates.update(trial.params.values())
            study.study.tell(trial, 1.0)
    assert len(rates) == 3
