"""Files that a column names, and that are damaged."""

import shutil
from pathlib import Path

import pytest
from named_files import LINEAR, ROWS, save_images, save_table
from samples import write

import dlcli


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
    assert sum(run.directory.record().data.splits.values()) == len(run.predict(data["path"])) == ROWS - 1
    assert len(dlcli.resume("run", epochs=2).predict()) == run.metrics["test"][data.get("target", "label")]["rows"]
    assert "light3.png" in cli("predict", "run", "--data", data["path"], "--read", "damaged=error", status=2).err
    shutil.copy("images/light/light4.png", cut)
    assert "has changed" in cli("evaluate", "run", status=2).err
