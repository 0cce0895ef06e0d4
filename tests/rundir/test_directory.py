"""What a run directory holds, and what is said when it is damaged."""

import pytest


def test_a_finished_run_has_all_of_its_files(trained):
    names = (
        "config.yaml run.json model.keras weights.safetensors encoders.json splits.npz history.csv metrics.json"
        " summary.txt report.html plots train.log checkpoint cache"
    )
    assert set(names.split()) <= {path.name for path in trained.path.iterdir()}
    record = trained.directory.record()
    assert (record.format, record.status, record.onnx.used) == (2, "finished", True)
    assert list(trained.history)[:5] == ["epoch", "loss", "val_loss", "bought_accuracy", "val_bought_accuracy"]
    assert (
        list(trained.history)[-2:] == ["learning_rate", "seconds"] and "Epoch 8/8" in trained.directory.log.read_text()
    )


@pytest.mark.parametrize("name", ["run.json", "config.yaml", "encoders.json", "weights.safetensors", "splits.npz"])
def test_a_damaged_run_gets_a_clear_error(copy, cli, name):
    (copy / name).write_bytes((copy / name).read_bytes()[:40] + b"[")
    assert f"is damaged: {name}" in cli("predict", copy, status=2).err
