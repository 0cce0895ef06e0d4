"""A config is loaded, or refused with the line and the fix."""

from pathlib import Path

import pytest
from samples import refusal

from dlcli.config.load import load_config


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
        ("data: {path: a, window: {frequency: often}}", "expected a step such as month"),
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
def test_a_malformed_or_oversized_config_is_refused_with_the_reason(text, words):
    assert words in refusal(text)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_config_loads_as_windows_saves_it(encoding):
    Path("c.yaml").write_bytes("name: café\r\ndata: {path: 'in\\a.csv', target: Größe}\r\n".encode(encoding))
    loaded = load_config("c.yaml")
    assert loaded.name == "café"
    assert loaded.data.target == ["Größe"]
    assert Path(loaded.data.path).parts[-2:] == ("in", "a.csv")
