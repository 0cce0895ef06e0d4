"""What the schema of a config accepts."""

import json

import jsonschema
import pytest
import yaml
from samples import ROOT, config

import dlcli
from dlcli.config import document


def test_the_schema_accepts_the_examples_and_refuses_a_typo(cli):
    schema = json.loads(cli("schema").out)
    for path in ROOT.glob("configs/**/*.yaml"):
        jsonschema.validate(document.read(path).plain(), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(yaml.safe_load("training: {epoch: 3}"), schema)


@pytest.mark.usefixtures("bare")
def test_a_target_may_be_called_type(table):
    table.rename(columns={"tier": "type"}).to_csv("people.csv", index=False)
    stated = config(["bought", "type"], None, {"drop": []}, loss={"type": "categorical_crossentropy"})
    assert set(dlcli.train(dlcli.train(stated).path / "config.yaml").metrics["test"]) == {"bought", "type"}
