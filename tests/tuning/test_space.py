"""The checks of a search space."""

import pytest
from samples import config, write


@pytest.mark.parametrize(
    ("tune", "words"),
    [
        ({"space": {"training.epoch": [1]}}, "Did you mean 'epochs'"),
        ({"space": {"seed": [1, 2]}}, "validation rows"),
        ({"space": {"training.epochs": [1]}, "metric": "auc"}, "validation data only"),
    ],
)
def test_mistakes_in_a_search_are_named(table, cli, tune, words):
    assert words in cli("tune", write("c.yaml", config(tune=tune)), status=2).err
