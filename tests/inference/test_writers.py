"""Predictions as files."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from samples import frame_of, people, write


@pytest.mark.parametrize("suffix", ["csv", "parquet", "jsonl", "npz"])
def test_every_output_format_holds_the_same_predictions(trained, cli, suffix):
    cli("predict", trained.path, "--data", trained.data, "-o", f"out.{suffix}")
    read = {
        "csv": lambda p: pd.read_csv(p, dtype={"id": str}),
        "parquet": pd.read_parquet,
        "jsonl": lambda p: pd.read_json(p, lines=True, dtype=False),
        "npz": lambda p: pd.DataFrame(dict(np.load(p))),
    }
    pd.testing.assert_frame_equal(
        read[suffix](f"out.{suffix}"), trained.predict(people()), check_dtype=False, rtol=1e-6
    )


def test_formulas_stay_text(trained, cli):
    ids = ["=1+1", "@x", "-2", "+", "-a", " =b,c"]
    people()[:6].assign(id=ids).to_parquet("new.parquet")
    assert frame_of(cli("predict", trained.path, "--data", "new.parquet").out).id.tolist() == [
        "'=1+1",
        "'@x",
        "-2",
        "+",
        "'-a",
        "'=b,c",
    ]
    assert frame_of(cli("predict", trained.path, "--data", "new.parquet", "--exact").out).id.tolist()[:5] == ids[:5]


def test_a_failure_halfway_leaves_the_earlier_output(trained, cli):
    frame = people(70_000).astype({"age": object})
    frame.loc[69_000, "age"] = "old"
    frame.to_csv("new.csv", index=False)
    write("out.csv", "earlier")
    assert (
        "new.csv, line 69002 (row 69000), column 'age': expected a number, found 'old'"
        in cli("predict", trained.path, "--data", "new.csv", "-o", "out.csv", status=2).err
    )
    assert Path("out.csv").read_text() == "earlier" and {path.name for path in Path().iterdir()} == {
        "new.csv",
        "out.csv",
    }
    assert "would destroy it" in cli("predict", trained.path, "--data", "new.csv", "-o", "new.csv", status=2).err
