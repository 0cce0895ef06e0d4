"""A column's name may have another letter case in every step that reads it."""

import shutil

import pytest
from frames import measurements, split
from samples import DENSE, config, prepared

import dlcli
from dlcli import InputError
from dlcli.config.load import load_config
from dlcli.tuning import worker


def test_names_match_in_another_letter_case(table):
    targets = ["BOUGHT", "spend ($)"]
    layers = [{"type": "Dense", "units": 2, "name": "Age", "from": "features"}]
    layers += [{"type": "Embedding", "output_dim": 2, "from": "CITY", "name": "place"}]
    layers += [{"type": "Concatenate", "from": ["Age", "place"], "name": "both"}]
    layers += [{"type": "Head", "from": "both", "target": name} for name in targets]
    data = {
        "path": "people.csv",
        "target": targets,
        "id": "ID",
        "drop": "Tier",
        "columns": {"AGE": {"scale": "minmax"}},
    }
    training = {"loss_weights": {"Bought": 2}, "class_weight": {"Bought": "balanced"}, "monitor": "val_BOUGHT_auc"}
    stated = {"data": data, "model": {"layers": layers}, "loss": {"SPEND ($)": "mae"}, "metrics": {"Bought": ["auc"]}}
    resolved = dlcli.check(stated | {"training": training})["config"]
    assert resolved["data"]["target"] == ["bought", "Spend ($)"]
    assert resolved["data"]["id"] == "id"
    assert resolved["data"]["columns"]["age"]["scale"] == "minmax"
    assert resolved["loss"]["Spend ($)"] == "mae"
    assert resolved["training"]["monitor"] == "val_bought_auc"
    assert [layer["from"] for layer in resolved["model"]["layers"][1:3]] == ["city", ["Age", "place"]]
    assert "target: bought" in dlcli.init("people.csv", "Bought").read_text()


def test_a_name_that_two_columns_could_mean_is_refused():
    frame = measurements().rename(columns={"a": "Size", "b": "SIZE"})
    assert split(frame, "SIZE").dataset.encoding.targets[0].name == "SIZE"
    with pytest.raises(InputError, match="no column 'size'"):
        split(frame, "size")


def test_the_weight_column_may_have_another_case(table):
    table.assign(Weight=2.0).to_csv("people.csv", index=False)
    assert set(prepared(config(data={"weight": "weight"})).dataset.weights) == {2.0}


def test_the_metric_of_a_search_may_have_another_case(table, tmp_path, bare):
    heads = [{"type": "Head", "from": "hidden", "target": name} for name in ("bought", "tier")]
    tune = {"trials": 1, "metric": "val_BOUGHT_auc", "space": {"seed": [1]}}
    stated = config(["bought", "tier"], [DENSE, *heads], tune=tune)
    (tmp_path / "study").mkdir()
    assert worker.work(load_config(stated), tmp_path / "study")["result"]["metric"] == "val_bought_auc"


def test_the_target_to_explain_may_have_another_case(trained):
    shutil.copytree(trained.path, "run")
    assert dlcli.load("run").explain(target="SPEND ($)")["target"] == "Spend ($)"
