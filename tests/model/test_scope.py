"""What layers are called, and what their `from` refers to."""

import pandas as pd
import pytest
import yaml
from safetensors.numpy import load_file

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


@pytest.mark.parametrize("references", [{"a": "few", "b": "many"}, {"b": "many", "a": "few"}])
def test_a_block_sizes_each_embedding_by_its_own_input_in_any_order(references):
    pd.DataFrame({"few": list("xy") * 60, "many": list("abcdef") * 20, "y": range(120)}).to_csv("ids.csv", index=False)
    block = [{"type": "Embedding", "name": f"of_{name}", "from": name, "output_dim": 1} for name in "ab"]
    block.append({"type": "Concatenate", "from": ["of_a", "of_b"]})
    config = {
        "data": {"path": "ids.csv", "target": "y", "columns": {"few": {"encode": "ids"}, "many": {"encode": "ids"}}},
        "model": {
            "blocks": {"pair": {"layers": block}},
            "layers": [{"type": "pair", "from": references}, "Flatten", "Head"],
        },
    }
    weights = load_file(api.train(config, ["training.epochs=1"]).path / "weights.safetensors")
    assert len(weights["pair/of_b/embeddings"]) - len(weights["pair/of_a/embeddings"]) == 6 - 2
