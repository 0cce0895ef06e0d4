"""No output replaces or joins data, a config or a run."""

import json
import shutil
from pathlib import Path

import pytest
from PIL import Image
from samples import config, people, write

import dlcli
from dlcli.config import document
from dlcli.config.load import load_config


def every_file():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def run_on(trained, **data):
    """A copy of the trained run, whose config names other data."""
    shutil.copytree(trained.path, "run")
    stated = load_config("run/config.yaml").root.plain()
    stated["data"] |= data
    write("run/config.yaml", document.dump(stated))


@pytest.fixture
def files(trained, tmp_path, monkeypatch):
    for name in ("own/a.csv", "test.csv", "new.csv", "parts/a.csv", "parts/b.csv", "deep/x/a.csv", "elsewhere.csv"):
        write(name, people(5).to_csv(index=False))
    run_on(trained, path=str(tmp_path / "own"), split={"test": str(tmp_path / "test.csv")})
    shutil.copytree(trained.path, "other")
    shutil.copytree(trained.path, "cv/fold-1")
    write("study/study.id", "")
    write("c.json", json.dumps(config()))
    write("c.yaml", config())
    Path("parts/c.csv").symlink_to("../elsewhere.csv")
    Path("soft.csv").symlink_to("parts/a.csv")
    Path("yaml.csv").symlink_to("c.yaml")
    Path("door").symlink_to("parts")
    Path("hard.csv").hardlink_to("parts/b.csv")
    Path("history.csv").hardlink_to("run/history.csv")
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))


@pytest.mark.parametrize(
    ("data", "output"),
    [
        *(("parts", output) for output in ("parts/a.csv", "soft.csv", "hard.csv", "elsewhere.csv", "door/new.jsonl")),
        *(("parts/*.csv", output) for output in ("parts/a.csv", "hard.csv", "parts/new.csv", "door/new.csv")),
        ("parts", "parts/below/new.csv"),
        ("deep/**/*.csv", "deep/y/z/new.csv"),
        ("~/new.csv", "new.csv"),
        ("new.csv", "~/new.csv"),
        *(("new.csv", output) for output in ("own/a.csv", "own/new.parquet", "test.csv", "c.json", "yaml.csv")),
        *(("new.csv", output) for output in ("history.csv", "other/metrics.json", "other/assets/tokenizer.json")),
        *(("new.csv", output) for output in ("study/trials.csv", "cv/out_of_fold.csv", "cv/fold-1/splits.npz")),
    ],
)
def test_predictions_never_replace_or_join_an_input(files, cli, data, output):
    before = every_file()
    assert "Choose" in cli("predict", "run", "--data", data, "-o", output, status=2).err
    assert every_file() == before


@pytest.mark.parametrize(
    ("data", "output"),
    [
        *(("parts/*.csv", output) for output in ("parts/out.json", "parts/below/out.csv", "parts/.out.csv")),
        *(("parts", output) for output in ("out.csv", "parts.csv", "run/out.csv", "cv/mine.csv", "study/mine.json")),
    ],
)
def test_an_ordinary_output_can_be_written_again(files, cli, data, output):
    for _ in range(2):
        cli("predict", "run", "--data", data, "-o", output)


def test_every_other_command_that_writes_asks_too(files, cli):
    before = every_file()
    in_folder = write("folder.yaml", config(data={"path": "parts"}, tune={"space": {"training.epochs": [1]}}))
    for command in (
        ["evaluate", "run", "--data", "new.csv", "--report", "run/report.html"],
        ["evaluate", "run", "--data", "parts/*", "--report", "parts/report.html"],
        ["compare", "run", "--plot", "other/plots/learning_curves.png"],
        ["compare", "run", "--plot", "own/curves.png"],
        ["export", "run", "--format", "onnx", "-o", "own/export"],
        ["init", "parts/*", "--target", "bought", "-o", "parts/c.yaml"],
        ["train", in_folder, "--run-dir", "parts/run"],
        ["train", in_folder, "--run-dir", "other/checkpoint/run"],
        ["train", in_folder, "data.path=./**/*.csv"],
        ["train", in_folder, "--folds", 2, "--run-dir", "parts/cv"],
        ["tune", in_folder, "--run-dir", "parts/study"],
    ):
        assert "part of the" in cli(*command, status=2).err, command
    Path(in_folder).unlink()
    assert every_file() == before


@pytest.mark.parametrize("name", ["../new.csv", "../c.yaml", "../other/history.csv"])
def test_a_callback_is_held_to_the_same_rule(files, name):
    stated = config(data={"path": "new.csv"}, training={"callbacks": [{"type": "CSVLogger", "filename": name}]})
    with pytest.raises(dlcli.InputError, match=r"callbacks\.0\.filename.*would destroy it"):
        dlcli.train(stated, run_dir="next")
    assert not Path("next").exists()


def test_a_text_that_a_column_names_is_part_of_the_data(trained, cli, tmp_path):
    for name in ("a", "b"):
        write(f"texts/{name}.txt", "some words")
    write("t.csv", "doc\na\nb\n")
    run_on(trained, path=str(tmp_path / "t.csv"), columns={"doc": {"type": "text", "folder": str(tmp_path / "texts")}})
    Path("out.csv").symlink_to("texts/a.txt")
    assert "would destroy it" in cli("predict", "run", "--data", trained.data, "-o", "out.csv", status=2).err


def test_the_files_of_a_runs_callbacks_are_part_of_it(files, cli):
    stated = load_config("other/config.yaml").root.plain()
    stated["training"]["callbacks"] = [{"type": "CSVLogger", "filename": "logs/epochs.csv"}]
    write("other/config.yaml", document.dump(stated))
    assert "part of the run" in cli("predict", "run", "-o", "other/logs/epochs.csv", status=2).err


@pytest.mark.parametrize(
    ("path", "cells"), [("images", ""), ("t.csv", "images/cat/1.png\nimages/cat/2.png"), ("t.csv", "1\n2")]
)
def test_a_plot_never_replaces_an_image_of_the_data(trained, cli, tmp_path, path, cells):
    Path("images/cat").mkdir(parents=True)
    for number in (1, 2):
        Image.new("RGB", (4, 4)).save(f"images/cat/{number}.png")
    write("t.csv", f"photo\n{cells}\n")
    run_on(trained, path=str(tmp_path / path), columns={"photo": {"type": "image"}})
    assert "would destroy it" in cli("compare", "run", "--plot", "images/cat/1.png", status=2).err
    cli("compare", "run", "--plot", write("plots/1.png", "an earlier plot"))
