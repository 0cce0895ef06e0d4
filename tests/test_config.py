import json
from pathlib import Path

import jsonschema
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from samples import ROOT, config, loaded_modules, write

from dlcli import InputError
from dlcli.config import document
from dlcli.config.layers import leaves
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
HERE = document.Place("text", Path(), 1)


def refusal(text, *overrides):
    with pytest.raises(InputError) as caught:
        leaves(load_config(write("c.yaml", text), overrides))
    return str(caught.value)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1e-3", 0.001),
        ("no", "no"),
        ("on", "on"),
        ("010", 10),
        ("1:30", "1:30"),
        ("2024-13-45", "2024-13-45"),
        ("'1'", "1"),
        ("~", None),
        ("true", True),
        ("10_000", 10000),
    ],
)
def test_scalars_follow_yaml_1_2(text, value):
    found = document.parse(f"a: {text}", HERE).plain()["a"]
    assert found == value and type(found) is type(value)


@given(
    st.recursive(
        st.none()
        | st.booleans()
        | st.integers(-(10**9), 10**9)
        | st.floats(allow_nan=False)
        | st.text()
        | st.sampled_from(["1e3", "no", "007", "<<"]),
        lambda inner: st.lists(inner) | st.dictionaries(st.text() | st.just("<<"), inner),
        max_leaves=8,
    )
)
def test_what_is_dumped_reads_back(value):
    assert document.parse(document.dump({"a": value}), HERE).plain() == {"a": value}


def test_all_mistakes_are_reported_with_line_and_fix():
    message = refusal(
        "data: {path: a.csv}\ntraining:\n  epoch: 3\n  batch_size: many\n  keep: bets\nepochs: 4\nseed: '3'\n"
    )
    assert "c.yaml:3: training.epoch: unknown key 'epoch'. Did you mean 'epochs'?" in message
    assert "c.yaml:4: training.batch_size: expected a whole number, found 'many'" in message
    assert "c.yaml:5: training.keep: expected 'best' or 'last', found 'bets'. Did you mean 'best'?" in message
    assert "c.yaml:6: epochs: unknown key 'epochs'. It belongs at training.epochs" in message
    assert "Remove the quotes" in message


BOMB = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 9)
)
NESTED = "model:\n  layers: [{type: b9}]\n  blocks:\n    b0: {layers: [Flatten]}\n" + "".join(
    f"    b{n}: {{layers: [{{type: b{n - 1}, repeat: 9}}]}}\n" for n in range(1, 10)
)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("seed: 1\nseed: 2\n", "c.yaml:2: duplicate key 'seed', first set at c.yaml:1"),
        ("data:\n\tpath: a\n", "not tabs"),
        ("", "found nothing"),
        ("a: !!python/object/apply:os.getcwd []", "is not supported"),
        pytest.param("#" * 1_000_001, "at most 1 MB", id="large"),
        pytest.param("a: " + "[" * 5000 + "]" * 5000, "at most 50 levels", id="deep"),
        pytest.param(BOMB, "100,000 nodes", id="aliases"),
        pytest.param(NESTED, "may have 10,000 layers", id="blocks"),
        ("a: &a [*a]", "no complete"),
        ("extends: c.yaml", "cycle"),
        ("data: {path: a, split: {validation: 0.5, test: 0.5}}", "leave no rows"),
        ("data: {path: a, split: {test: 1.5}}", "less than 1"),
        ("data: {path: a, window: {length: 3}}", "needs split.order"),
        ("data: {target: y}", "data.path: this key is required"),
        ("runtime: {memory: lots}", "500MB"),
        ("model: {layers: [{units: 3}]}", "either 'type' or 'reuse'"),
        ("model: {layers: [{type: Dense, name: a}, {reuse: b}]}", "no earlier layer is called 'b'"),
        ("model: {layers: [{type: Dense, name: a}, {type: Dense, name: a}]}", "already taken"),
        ("model: {layers: [b], blocks: {b: {layers: [b]}}}", "contains itself"),
        (
            "model: {layers: [b], blocks: {b: {params: {width: 1}, layers: [{type: Dense, units: $widht}]}}}",
            "Did you mean 'width'",
        ),
    ],
)
def test_refusals(text, words):
    assert words in refusal(text)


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


def test_overrides(tmp_path):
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


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_config_as_windows_saves_it(encoding):
    Path("c.yaml").write_bytes("name: café\r\ndata: {path: 'in\\a.csv', target: Größe}\r\n".encode(encoding))
    found = load_config("c.yaml")
    assert (found.name, found.data.target, Path(found.data.path).parts[-2:]) == ("café", ["Größe"], ("in", "a.csv"))


def test_the_schema_accepts_the_examples_and_refuses_a_typo(cli):
    schema = json.loads(cli("schema").out)
    for path in ROOT.glob("configs/**/*.yaml"):
        jsonschema.validate(document.read(path).plain(), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(yaml.safe_load("training: {epoch: 3}"), schema)


def test_light_commands_never_load_tensorflow(table, trained):
    heavy = {"tensorflow", "keras", "sklearn"}
    assert not (heavy | {"numpy", "pydantic"}) & loaded_modules("--help")
    assert not heavy & loaded_modules("train", write("c.yaml", config(training={"epoch": 1})), status=2)
    assert not (heavy | {"numpy"}) & (loaded_modules("summary", trained.path) | loaded_modules("compare", trained.path))
    assert not heavy & (
        loaded_modules("predict", trained.path, "--data", "people.csv") | loaded_modules("evaluate", trained.path)
    )
    assert not heavy & loaded_modules("init", "people.csv", "--target", "bought")
