"""Columns whose cells name files of data, and files that are damaged."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from samples import assert_same_weights, prepared, write

import dlcli
from dlcli import InputError

ROWS = 30
SHADES = np.arange(ROWS) * 8
LINEAR = {"model": {"layers": ["Head"]}, "training": {"epochs": 1}}


def save_images(folder, names, shades=SHADES):
    Path(folder).mkdir(parents=True, exist_ok=True)
    for name, shade in zip(names, shades, strict=False):
        Image.new("L", (4, 4), int(shade)).save(f"{folder}/{name}")


def save_table(name, ids, **columns):
    pd.DataFrame({"id": ids, **columns, "y": np.where(SHADES > 100, "light", "dark")[: len(ids)]}).to_csv(
        name, index=False
    )


def dataset(**data):
    return prepared({"data": {"path": "labels.csv", "target": "y"} | data} | LINEAR).dataset


@pytest.mark.parametrize(
    ("folder", "file", "cell"),
    [
        ("images", "f{:x}a.png", "f{:x}a"),
        ("images", "f{:x}a.PNG", "f{:x}a.PNG"),
        ("images/train", "{:05}.png", "{}"),
        (".", "p{}.png", "p{}"),
    ],
)
def test_images_are_found_by_their_names_or_ids(folder, file, cell):
    save_images(folder, map(file.format, range(ROWS)))
    save_table("labels.csv", list(map(cell.format, range(ROWS))))
    np.testing.assert_equal(dataset().arrays["id"][:, 0, 0, 0], SHADES)
    np.testing.assert_equal(dataset(id="id").arrays["image"][:, 0, 0, 0], SHADES)


@pytest.mark.parametrize("cell", ["d{}", "d{}.{}", "files/d{}.{}"])
def test_texts_and_arrays_are_read_from_their_files(cell):
    for number in range(ROWS):
        write(f"files/d{number}.txt", "light" if SHADES[number] > 100 else "dark")
    save_table("labels.csv", [cell.format(number, "txt") for number in range(ROWS)])
    tokens = dataset().arrays["id"][:, 1]
    np.testing.assert_equal(tokens == tokens[-1], SHADES > 100)
    for number in range(ROWS):
        Path(f"files/d{number}.txt").unlink()
        np.save(f"files/d{number}.npy", [number, 1.5])
    save_table("labels.csv", [cell.format(number, "npy") for number in range(ROWS)])
    assert dataset().arrays["id"].tolist() == [[number, 1.5] for number in range(ROWS)]


def test_images_and_masks_of_one_name_are_told_apart():
    names = [f"{number}.png" for number in range(ROWS)]
    save_images("images", names)
    save_images("masks", names, SHADES > 100)
    pd.DataFrame({"image": names, "mask": names}).to_csv("labels.csv", index=False)
    by_name = dataset(target="mask")
    pd.DataFrame({"id": range(ROWS), "site": ["a", "b"] * 15}).to_csv("labels.csv", index=False)
    columns = {"image": {"folder": "images"}, "mask": {"type": "mask", "folder": "masks"}}
    for data in (by_name, dataset(target="mask", id="id", columns=columns, drop="site")):
        np.testing.assert_equal(
            (data.arrays["image"][:, 0, 0, 0], data.labels["mask"][:, 0, 0]), (SHADES, SHADES > 100)
        )


def test_numbers_and_classes_that_only_happen_to_fit_a_folder_stay_what_they_are():
    save_images("plots", [f"{number}.png" for number in range(200)], [0] * 200)
    save_images("icons", ["a.png", "b.png"])
    save_table("labels.csv", range(ROWS), age=np.arange(ROWS) % 7 + 20, kind=["a", "b"] * 15)
    assert {name: column.type for name, column in dataset().encoding.columns.items()} == {
        "age": "number",
        "kind": "category",
    }


@pytest.mark.parametrize("data", [{}, {"id": "id"}])
def test_a_model_that_was_written_for_the_table_does_not_get_the_files(data):
    save_images("images", [f"{number}.png" for number in range(ROWS)])
    save_table("labels.csv", range(ROWS), age=np.arange(ROWS) % 7 + 20)
    assert list(dataset(**data).encoding.columns) == ["age"]
    assert not dataset(**data, inputs={"table": ["age"]}).encoding.files
    name = "image" if data else "id"
    default = {"path": "labels.csv", "target": "y"} | data
    assert set(prepared({"data": default}).dataset.encoding.columns) == {"age", name}
    assert list(prepared({"data": default | {"drop": name}}).dataset.encoding.columns) == ["age"]
    layers = [{"type": "Head", "from": name}]
    assert name in prepared({"data": default, "model": {"layers": layers}}).dataset.encoding.files


def test_columns_that_are_no_features_leave_the_model_to_the_files():
    save_images("images", [f"{number}.png" for number in range(ROWS)])
    save_table("labels.csv", range(ROWS), width=4, source=[f"s{number}" for number in range(ROWS)])
    np.testing.assert_equal(dataset().arrays["id"][:, 0, 0, 0], SHADES)


def test_a_table_without_a_header_keeps_its_columns_beside_the_files():
    save_images("images", [f"{number}.png" for number in range(ROWS)])
    write("labels.csv", "".join(f"{number},{number % 7},{'ab'[number % 2]}\n" for number in range(ROWS)))
    encoding = prepared({"data": {"path": "labels.csv", "target": "column_3", "id": "column_1"}}).dataset.encoding
    assert list(encoding.columns) == ["column_2", "image"]
    assert encoding.reading().layouts == (("column_1", "column_2"), ("column_1", "column_2", "column_3"))


def test_two_folders_that_fit_are_named():
    for folder in ("left", "right"):
        save_images(folder, [f"p{number}.png" for number in range(ROWS)])
    save_table("labels.csv", [f"p{number}" for number in range(ROWS)])
    with pytest.raises(InputError, match=r"left, right\. Set data\.columns\.id\.folder"):
        dataset()
    assert dataset(columns={"id": {"folder": "right"}}).encoding.files["id"].folder.endswith("right")


def test_a_new_table_reads_its_own_folder_and_the_run_trains_again(cli, bare):
    names = [f"{number}.png" for number in range(ROWS)]
    save_images("train", names)
    save_images("test", names, SHADES[::-1])
    save_table("train.csv", range(ROWS))
    save_table("test.csv", range(ROWS))
    run = dlcli.train({"data": {"path": "train.csv", "target": "y"}} | LINEAR, run_dir="run")
    own, new = run.predict("train.csv"), run.predict("test.csv")
    assert new.id.tolist() == list(map(str, range(ROWS))) and len(run.predict()) == 6
    np.testing.assert_allclose(new.y_prob_light, own.y_prob_light[::-1], 1e-5)
    with pytest.raises(InputError, match="could be those in"):
        run.predict(pd.DataFrame({"id": [1]}))
    assert run.predict(pd.DataFrame({"id": ["test/0.png"]})).y_prob_light[0] == pytest.approx(new.y_prob_light[0])
    assert_same_weights(dlcli.train("run/config.yaml"), run)
    assert len(dlcli.resume("run", epochs=2).history) == 2
    save_images("train", names[:1], [77])
    assert "has changed" in cli("evaluate", "run", status=2).err


def test_the_training_files_never_stand_in_for_those_of_a_new_table(cli, bare):
    names = [f"{number}.png" for number in range(ROWS)]
    save_images("train", names)
    save_table("train.csv", names)
    run = dlcli.train({"data": {"path": "train.csv", "target": "y"}} | LINEAR, run_dir="run")
    for table in ("test.csv", "sample_submission.csv", "few.csv"):
        save_table(table, names)
    assert "belong to the training table" in cli("predict", "run", "--data", "test.csv", status=2).err
    assert "reading the files in train" in cli("predict", "run", "--data", "few.csv").err
    save_images("holdout", names, SHADES[::-1])
    assert "could be those in train, holdout" in cli("predict", "run", "--data", "few.csv", status=2).err
    expected = run.predict("train.csv").y_prob_light[::-1]
    paths = pd.DataFrame({"id": [str(Path("holdout", name).absolute()) for name in names]})
    for data in ("test.csv", "sample_submission.csv", paths):
        np.testing.assert_allclose(run.predict(data).y_prob_light, expected, 1e-5)


@pytest.mark.parametrize("by_table", [False, True])
def test_a_damaged_file_is_named_and_can_be_left_out(cli, bare, by_table):
    for label in ("dark", "light"):
        save_images(f"images/{label}", [f"{label}{number}.png" for number in range(ROWS // 2)])
    save_table("labels.csv", [path.stem for path in sorted(Path("images").rglob("*.png"))])
    cut = Path("images/light/light3.png")
    cut.write_bytes(cut.read_bytes()[:45])
    data = {"path": "labels.csv", "target": "y"} if by_table else {"path": "images"}
    write("c.yaml", {"data": data} | LINEAR)
    refusal = cli("train", "c.yaml", status=2).err
    assert "light3.png" in refusal and "data.read.damaged: skip" in refusal
    assert "light3.png" in cli("train", "c.yaml", "data.read.damaged=skip", "--run-dir", "run").err
    run = dlcli.load("run")
    assert sum(run.directory.record()["data"]["splits"].values()) == len(run.predict(data["path"])) == ROWS - 1
    assert len(dlcli.resume("run", epochs=2).predict()) == run.metrics["test"][data.get("target", "label")]["rows"]
    assert "light3.png" in cli("predict", "run", "--data", data["path"], "--read", "damaged=error", status=2).err
    shutil.copy("images/light/light4.png", cut)
    assert "has changed" in cli("evaluate", "run", status=2).err
