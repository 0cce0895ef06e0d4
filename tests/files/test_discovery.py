"""Which columns name files of data."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from named_files import LINEAR, ROWS, SHADES, save_images, save_table
from samples import prepared, write

from dlcli import InputError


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
