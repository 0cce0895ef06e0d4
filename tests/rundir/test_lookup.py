"""From what the user calls a run to its directory."""

import json
from pathlib import Path

from samples import config, write


def test_the_latest_run_of_a_name_is_used_and_changed_data_is_refused(table, cli, bare):
    assert "no run" in cli("predict", status=2).err
    for name in ("a", "b", "a"):
        cli("train", write(f"{name}.yaml", config(training={"epochs": 1})))
    runs = sorted(Path("runs").iterdir(), key=lambda path: json.loads((path / "run.json").read_text())["created"])
    for name, run in ((None, 2), ("b", 1), ("b.yaml", 1), ("a", 2)):
        assert f"Using the run {runs[run]}\n" in cli("evaluate", *filter(None, [name])).err
    assert "never overwrites" in cli("train", "a.yaml", "--run-dir", runs[0], status=2).err
    table[::-1].to_csv("people.csv", index=False)
    assert "has changed" in cli("evaluate", status=2).err + cli("resume", "--epochs", 2, status=2).err
