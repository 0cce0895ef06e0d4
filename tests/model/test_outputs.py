"""Which layers count as outputs, and so stay float32 under mixed precision."""

import pytest
import yaml

from dlcli.config.layers import top_layers
from dlcli.config.load import load_config
from dlcli.model.outputs import output_indices


@pytest.mark.parametrize(
    ("layers", "indices"),
    [
        ("[Dense, Dense]", {1}),
        ("[Dense, Dense, Reshape, Softmax]", {1, 2, 3}),
        ("[Dense, Activation, Dense]", {2}),
        ("[{type: GRU, name: trunk}, {type: Dense, from: 'trunk[0]'}, {type: Dense, from: 'trunk[1]'}]", {1, 2}),
    ],
)
def test_outputs_are_the_layers_that_nothing_reads_but_an_activation_or_a_reshape(layers, indices):
    config = load_config({"model": {"inputs": {"x": [3]}, "layers": yaml.safe_load(layers)}})
    assert output_indices(top_layers(config)) == indices
