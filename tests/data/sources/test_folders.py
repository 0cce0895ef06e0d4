from pathlib import Path

import pytest
from PIL import Image
from samples import prepared, write

from dlcli import InputError


def test_class_folders_share_one_numbering_and_skip_litter():
    for path in (
        "train/cat/1",
        "train/cat/2",
        "train/dog/1",
        "train/dog/2",
        "train/__MACOSX/1",
        "train/dog/._1",
        "test/dog/1",
    ):
        Path("pets", path).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (8, 8)).save(f"pets/{path}.png")
    dataset = prepared({"data": {"path": "pets", "split": {"validation": 0}}}).dataset
    assert dataset.encoding.targets[0].classes == ["cat", "dog"]
    assert dataset.labels["label"].tolist() == [0, 0, 1, 1, 1]
    Path("pets/train/cat/2.png").write_bytes(b"not a picture")
    with pytest.raises(InputError, match=r"cannot read pets/train/cat/2\.png"):
        prepared({"data": {"path": "pets", "split": {"validation": 0}}})


def test_class_folders_of_texts_give_a_text_column():
    for number in range(20):
        write(f"mail/{['ham', 'spam'][number % 2]}/{number}.txt", f"word{number % 2} über alles")
    assert {
        name: column.type for name, column in prepared({"data": {"path": "mail"}}).dataset.encoding.columns.items()
    } == {"text": "text"}
