"""Commands that run at once keep out of each other's way."""

from pathlib import Path

from samples import assert_same_weights, config, finished, spawn, write

from dlcli.rundir.directory import RunDir


def test_eight_commands_at_once_get_eight_whole_runs(table):
    write("c.yaml", config(training={"epochs": 1}))
    for out, err in [finished(process) for process in [spawn("train", "c.yaml") for _ in range(8)]]:
        assert "baseline" in out and not any(
            noise in err.lower() for noise in ("tensorflow", "cuda", "absl", "warning", "\x1b")
        )
    runs = list(Path("runs").iterdir())
    assert len(runs) == 8 and all(RunDir(run).status() == "finished" for run in runs)
    for run in runs:
        assert_same_weights(run, runs[0])
