"""Every file of a folder, and every array of a file, is either used or named."""

from pathlib import Path

import numpy as np
import pytest
from reading import chunks_of, columns_of, for_predicting, messages, saved_as
from samples import prepared

from dlcli import InputError


def images(*folders):
    for folder in folders:
        saved_as(f"im/{folder}/1.png", b"")
    return "im"


def contents(location, reading=None):
    return [
        (chunk.origin.split, label)
        for chunk in chunks_of(location, reading)
        for label in (chunk.columns["label"].to_pylist() if "label" in chunk.columns else [None] * len(chunk))
    ]


def test_several_folders_for_one_split_are_all_used():
    assert contents(images("train/a", "Training/b", "val/a", "dev/b", "test/a")) == [
        ("train", "b"),
        ("train", "a"),
        ("validation", "b"),
        ("validation", "a"),
        ("test", "a"),
    ]


@pytest.mark.parametrize("classes", [["bus", "car", "train"], ["control", "test"], ["freight_train", "road_test"]])
def test_a_class_may_be_called_like_a_split(classes):
    assert contents(images(*classes)) == [(None, name) for name in classes]


def test_split_folders_may_have_other_spellings():
    assert contents(images("seg_train/a", "seg_test/a")) == [("train", "a"), ("test", "a")]


@pytest.mark.parametrize(("stray", "name"), [(".", "1.png"), ("extra/a", "extra")])
def test_images_beside_the_splits_are_refused_for_training_and_predicted(stray, name):
    with pytest.raises(InputError, match=f"{name} lie"):
        chunks_of(images("train/a", "test/a", stray))
    assert len(contents("im", for_predicting("image", "label"))) == 3


def test_loose_images_beside_a_plain_folder_called_train_are_read():
    assert len(contents(images("train", "."))) == 2


def test_a_run_among_the_data_holds_no_examples():
    saved_as("im/runs/first/run.json", "")
    saved_as("im/runs/first/config.yaml", "")
    assert contents(images("train/a", "runs/first/plots")) == [("train", "a")]


def test_other_files_are_named():
    saved_as("im/labels/boxes.xml", "")
    saved_as("im/train/a/2.heic", "")
    with messages() as said:
        chunks_of(images("train/a"))
    assert "labels" in said[0] and "2.heic" in said[1]


def arrays(**lengths):
    np.savez("d.npz", **{name: np.arange(length) for name, length in lengths.items()})
    return [(chunk.origin.split, list(chunk.columns), len(chunk)) for chunk in chunks_of("d.npz")]


@pytest.mark.parametrize("spelling", ["{x}_{split}", "{split}_{x}", "{x}{split}", "{x}_{Split}", "{split}-{x}"])
def test_split_arrays_may_have_other_spellings(spelling):
    sizes = {"train": 5, "test": 3}
    names = {spelling.format(x=x, split=split, Split=split.title()): sizes[split] for split in sizes for x in "xy"}
    assert arrays(**names) == [("train", ["x", "y"], 5), ("test", ["x", "y"], 3)]


def test_no_array_vanishes():
    assert arrays(x_train=5, x_val=2, x_dev=3) == [
        ("train", ["x"], 5),
        ("validation", ["x"], 2),
        ("validation", ["x"], 3),
    ]
    assert arrays(x=5, y=5, x_test=2, y_test=2) == [("train", ["x", "y"], 5), ("test", ["x", "y"], 2)]
    assert arrays(x=5, y=5, p_val=5, test_score=5) == [(None, ["x", "y", "p_val", "test_score"], 5)]
    with messages() as said:
        assert arrays(x_train=5, y_train=5, classes=2) == [("train", ["x", "y"], 5)]
    assert "classes" in said[0]


@pytest.mark.parametrize("location", ["d", "d/*"])
def test_what_lies_beside_tables_is_named(location):
    for name in ("a.csv", "b.csv", "old/c.csv"):
        saved_as(f"d/{name}", "x,y\n1,2\n")
    for name in ("README.txt", "plot.png", "~$a.xlsx"):
        saved_as(f"d/{name}", "Hello")
    with messages() as said:
        assert columns_of(location)["x"] == ["1", "1"]
    assert all(name in said[0] for name in ("README.txt", "old", "plot.png"))


def test_tables_in_sub_folders_get_a_glob():
    saved_as("d/2024/a.csv", "x,y\n1,2\n")
    with pytest.raises(InputError, match="glob such as") as caught:
        chunks_of("d")
    assert columns_of(Path(str(caught.value).split()[-1]))["x"] == ["1"]


def test_a_column_that_only_later_files_have_is_named():
    saved_as("d/a.csv", "x,y\n" + "".join(f"{n}.5,{'ab'[n % 2]}\n" for n in range(20)))
    saved_as("d/b.csv", "x,z,y\n1.5,2,a\n")
    with messages() as said:
        prepared({"data": {"path": "d", "target": "y"}})
    assert "b.csv: left out column(s) that the first file lacks: z" in said[0]
