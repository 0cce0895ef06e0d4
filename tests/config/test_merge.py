"""How `extends` and overrides layer one config over another."""

from samples import refusal, write

from dlcli.config.load import load_config

BASE = """\
data: {path: data/a.csv, target: y, drop: [a, b]}
model:
  layers:
    - Flatten
    - {type: Dense, name: hidden, units: 4, from: x}
optimizer: adam
training: {epochs: 3, early_stopping: {patience: 2}}
"""


def test_extends_merges_maps_replaces_lists_and_anchors_paths(tmp_path):
    write("base/base.yaml", BASE.replace("optimizer: adam", "optimizer: {type: SGD, momentum: 0.9}"))
    found = load_config(
        write(
            "child.yaml",
            "extends: base/base.yaml\ndata: {drop: [c]}\noptimizer: {type: Adam}\ntraining: {early_stopping: null}",
        )
    )
    assert (found.name, found.data.path, found.data.drop) == ("child", str(tmp_path / "base/data/a.csv"), ["c"])
    assert (found.optimizer.arguments, found.training.epochs, found.training.early_stopping) == ({}, 3, None)


def test_overrides_reach_any_key_and_their_mistakes_are_named(tmp_path):
    overrides = [
        "optimizer.learning_rate=1e-4",
        "model.layers.hidden.units=9",
        "model.layers.0.name=flat",
        "data.path=b.csv",
        "training.epochs=null",
        'data.columns."a.b".scale=none',
    ]
    found = load_config(write("sub/c.yaml", BASE), overrides)
    assert (found.optimizer.type, found.optimizer.arguments) == ("adam", {"learning_rate": 1e-4})
    assert [(layer.name, layer.arguments) for layer in found.model.layers] == [("flat", {}), ("hidden", {"units": 9})]
    assert (found.data.path, found.training.epochs, found.data.columns["a.b"].scale) == (
        str(tmp_path / "b.csv"),
        10,
        "none",
    )
    changed = load_config("sub/c.yaml", ["model.layers.hidden={type: Dropout, rate: 0.5}"]).model.layers[1]
    assert (changed.name, changed.source, changed.arguments) == ("hidden", "x", {"rate": 0.5})
    assert "Did you mean 'hidden'" in refusal(BASE, "model.layers.hiden.units=3")
    assert "override 'training.epochs=x': training.epochs: expected a whole number" in refusal(
        BASE, "training.epochs=x"
    )
