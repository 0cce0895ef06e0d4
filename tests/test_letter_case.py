"""A column's name may have another letter case in every step that reads it."""

import shutil

from samples import DENSE, config, prepared

import dlcli
from dlcli.config.load import load_config
from dlcli.tuning import worker


def test_the_weight(table):
    table.assign(Weight=2.0).to_csv("people.csv", index=False)
    assert set(prepared(config(data={"weight": "weight"})).dataset.weights) == {2.0}


def test_the_metric_of_a_search(table, tmp_path, bare):
    heads = [{"type": "Head", "from": "hidden", "target": name} for name in ("bought", "tier")]
    tune = {"trials": 1, "metric": "val_BOUGHT_auc", "space": {"seed": [1]}}
    stated = config(["bought", "tier"], [DENSE, *heads], tune=tune)
    (tmp_path / "study").mkdir()
    assert worker.work(load_config(stated), tmp_path / "study")["result"]["metric"] == "val_bought_auc"


def test_the_target_to_explain(trained):
    shutil.copytree(trained.path, "run")
    assert dlcli.load("run").explain(target="SPEND ($)")["target"] == "Spend ($)"
