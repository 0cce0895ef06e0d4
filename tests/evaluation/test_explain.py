"""`explain` finds what was planted in the data."""

import json
import shutil
from pathlib import Path

import numpy as np

import dlcli


def test_explain_ranks_the_planted_column_first(trained, cli):
    shutil.copytree(trained.path, "copy")
    columns = json.loads(cli("explain", "copy", "--data", trained.data, "--json").out)["columns"]
    assert [row["column"] for row in columns] == ["age", "city", "noise"] and abs(columns[2]["importance"]) < columns[
        0
    ]["importance"] / 30
    assert 0 < columns[0]["spread"] < columns[0]["importance"]
    cli("explain", "copy")
    assert Path("copy/report.html").read_text().count("What the model relies on") == 1


def test_explain_finds_the_words_and_pixels_that_matter(made, bare):
    stated = {
        "data": {"path": str(made / "reviews.csv"), "target": "mood", "inputs": {"text": ["text"]}},
        "training": {"epochs": 5},
    }
    for sample in dlcli.train(stated).explain()["words"]:
        assert (
            max(sample["words"], key=lambda pair: pair[1])[0] in "great lovely fast perfect broken awful late useless"
        )
    x, y = np.random.default_rng(0).integers(0, 60, (200, 8, 8), np.uint8), np.arange(200) % 2
    x[y == 1, 2, 5], x[y == 0, 6, 1] = 255, 255
    np.savez("d.npz", x=x, y=y)
    for sample in dlcli.train(
        {"data": {"path": "d.npz"}, "model": {"layers": ["Head"]}, "optimizer": {"learning_rate": 0.1}}
    ).explain()["pixels"]:
        assert np.argmax(sample["patches"]) == (2 * 8 + 5 if sample["predicted"] == "1" else 6 * 8 + 1)
