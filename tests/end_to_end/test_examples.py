"""The configs that ship with dlcli, and the default model for each kind of data."""

import json
import os
import shutil
import socket
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from samples import ROOT, assert_same_weights, weights

import dlcli


def assert_beats_the_baseline(run):
    for scores in run.metrics["test"].values():
        assert (
            scores["f1"] > scores["baseline"]["f1"] + 0.2
            if "f1" in scores
            else scores["rmse"] < 0.9 * scores["baseline"]["rmse"]
        )


@pytest.mark.parametrize("path", sorted(ROOT.glob("configs/*.yaml")), ids=lambda path: path.stem)
def test_each_example_config_beats_the_baseline(path, bare):
    assert_beats_the_baseline(dlcli.train(path, ["data.path=builtin:digits"] if "mnist" in path.name else []))


def example(name, made):
    if not Path("samples").exists():
        Path("samples").symlink_to(made)
    return shutil.copy(ROOT / f"configs/data/{name}.yaml", ".")


@pytest.mark.parametrize(
    "name", sorted(path.stem for path in ROOT.glob("configs/data/*.yaml") if "pretrained" not in path.name)
)
def test_each_kind_of_data_trains_takes_the_fast_path_and_predicts(name, made, cli):
    run = dlcli.train(example(name, made), run_dir="run")
    assert_beats_the_baseline(run)
    assert run.directory.record().onnx.used and run.directory.report.exists()
    for target, scores in run.evaluate().items():
        assert scores.pop("baseline") and scores == pytest.approx(
            {key: run.metrics["test"][target][key] for key in scores}, rel=1e-3, abs=1e-5
        )
    said = run.predict()
    if name == "segmentation":
        cli("predict", "run", "-o", "masks")
        table = pd.read_csv("masks/predictions.csv")
        assert (
            np.mean(
                np.asarray(Image.open(Path("masks", table["mask"][0])))
                == np.asarray(Image.open(made / "masks" / table["mask"][0]))
            )
            > 0.95
        )
    elif name == "forecast":
        sales = pd.read_csv(made / "sales.csv")
        future = run.predict(sales.assign(units=sales.units.where(sales.date < "2025-10-21")))
        assert (
            list(future) == ["shop", "date", "step", "units", "units_q10", "units_q90"]
            and future.date.tolist() == [f"2025-10-{day}" for day in range(21, 28)] * 2
        )
        assert np.abs(future.units - sales.units[sales.date >= "2025-10-21"].to_numpy()).mean() < 10
        assert "needs 7 more rows" in cli("predict", "run", "--data", made / "sales.csv", status=2).err
    elif name == "autoencoder":
        assert list(said) == ["row", "features_error"] and said.features_error.mean() == pytest.approx(
            run.evaluate()["features"]["rmse"] ** 2, 1e-4
        )
    elif name == "multi-label":
        assert list(said)[:3] == ["review_id", "topics", "topics_prob_delivery"] and "delivery|price" in set(
            said.topics
        )
    elif name == "images":
        assert all(Path(path).parent.name == label for path, label in zip(said.image, said.label, strict=True))


@pytest.mark.parametrize("name", ["pretrained-images", "pretrained-text"])
def test_a_frozen_backbone_runs_once_and_predicts_with_no_network(name, made, monkeypatch):
    if not os.environ.get("DLCLI_TEST_DOWNLOADS"):
        pytest.skip("DLCLI_TEST_DOWNLOADS is not set")
    run = dlcli.train(example(name, made), run_dir="run")
    assert_beats_the_baseline(run)
    fast, before = run.predict()[:8], weights(run)
    assert run.directory.record().onnx.used and run.directory.checkpoint.stat().st_size < 1e5
    monkeypatch.setattr(socket.socket, "connect", None)
    monkeypatch.setattr("keras_hub.models.Backbone.from_preset", None)
    shutil.rmtree("run/cache")
    pd.testing.assert_frame_equal(dlcli.load("run").predict()[:8], fast, atol=1e-4)
    after = weights(dlcli.resume("run", epochs=11))
    assert all(np.array_equal(before[key], after[key]) for key in before if key.startswith("pretrained"))


def test_init_writes_the_default_model_out(table, cli, bare):
    cli("init", "people.csv", "--target", "Spend ($)", "data.drop=[tier]", "-o", "sub/c.yaml")
    assert (
        "# " in Path("sub/c.yaml").read_text()
        and "never overwrites" in cli("init", "people.csv", "--target", "tier", "-o", "sub/c.yaml", status=2).err
    )
    assert "ready to train" in cli("check", "sub/c.yaml").out and not Path("runs").exists()
    default = dlcli.train(
        {"data": {"path": "people.csv", "target": "Spend ($)", "drop": "tier"}}, ["training.epochs=2"]
    )
    assert_same_weights(dlcli.train("sub/c.yaml", ["training.epochs=2"]), default)
    assert_same_weights(dlcli.train(default.path / "config.yaml"), default)


@pytest.mark.parametrize(
    ("name", "count"),
    [("shared-layer", 128), ("two-inputs", 5389), ("mnist-sgd", 25450), ("mnist-small", 16144), ("mnist-wide", 669706)],
)
def test_the_reference_configs_have_their_known_sizes(real, cli, name, count):
    if not (path := real.parent / f"examples/{name}.yaml").exists():
        pytest.skip("there are no reference configs beside the data")
    assert json.loads(cli("summary", path, "--json").out)["parameters"] == count
