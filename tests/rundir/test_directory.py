"""What a run directory holds, and what is said when it is damaged."""

import json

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


@pytest.mark.parametrize(
    ("contract", "field", "part_of"),
    [
        ("column type", "type", lambda saved: saved["inputs"][0]["columns"][0]),
        ("column type", "type", lambda saved: saved["targets"][0]["encoder"]),
        ("target kind", "kind", lambda saved: saved["targets"][0]),
        ("task", "name", lambda saved: saved["task"]),
    ],
)
def test_a_run_names_the_unregistered_kind_that_it_needs(copy, cli, contract, field, part_of):
    saved = json.loads((copy / "encoders.json").read_bytes())
    part_of(saved)[field] = "outside"
    (copy / "encoders.json").write_text(json.dumps(saved))
    message = " ".join(cli("predict", copy, status=2).err.split())
    assert f"needs the {contract} 'outside', which dlcli does not have. First import the module that" in message
    assert "damaged" not in message


def test_an_unregistered_kind_in_a_config_is_no_damage(copy, cli):
    with (copy / "config.yaml").open("a") as config:
        config.write("task: outside\n")
    assert "needs the task 'outside'" in cli("predict", copy, status=2).err
