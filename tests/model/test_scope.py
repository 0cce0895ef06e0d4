"""What layers are called, and what their `from` refers to."""

import pytest
import yaml

from dlcli import InputError, api


def wiring(layers, inputs=("x",)):
    """The sources of each layer, by its name."""
    model = {"inputs": {name: [3] for name in inputs}, "layers": yaml.safe_load(layers)}
    rows = api.summary({"model": model})["layers"]
    return {row["name"]: row["from"] for row in rows if row["type"] != "input"}


def test_a_stated_name_goes_to_the_last_copy_and_from_to_the_first():
    layers = "[{type: ReLU, name: deep, from: y, repeat: 3}]"
    assert wiring(layers, inputs=("x", "y")) == {"deep_1": ["y"], "deep_2": ["deep_1"], "deep": ["deep_2"]}


def test_numbering_skips_the_names_that_are_stated_later():
    layers = "[Identity, Identity, {type: ReLU, name: identity_1}]"
    assert list(wiring(layers)) == ["identity", "identity_2", "identity_1"]


@pytest.mark.parametrize(
    ("layers", "words"),
    [
        ("[ReLU]", "there are several inputs, so say which this layer reads with 'from': x, y"),
        ("[{type: ReLU, from: z}]", "no input or earlier layer is called 'z'"),
        ("[{type: ReLU, from: 'x[1]'}]", r"'x' has 1 output\(s\), counted from 0"),
        ("[{type: ReLU, name: y, from: x}]", "'y' is the name of an input"),
    ],
)
def test_a_name_that_is_unclear_is_refused(layers, words):
    with pytest.raises(InputError, match=words):
        wiring(layers, inputs=("x", "y"))
