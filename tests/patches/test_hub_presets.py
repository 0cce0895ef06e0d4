"""What dlcli assumes about the insides of keras-hub."""

import json
import re
from pathlib import Path

import keras
import numpy as np
import pytest
import safetensors.numpy

from dlcli.patches import hub_presets

TINY = {"num_layers": 1, "num_heads": 1, "hidden_dim": 4}
TINY_TEXT = TINY | {"vocabulary_size": 9, "intermediate_dim": 4, "max_sequence_length": 6}


@pytest.fixture
def models():
    return pytest.importorskip("keras_hub").models


@pytest.mark.usefixtures("models")
def test_a_presets_own_files_can_be_read():
    Path("preset").mkdir()
    Path("preset/config.json").write_text('{"model_type": "roberta"}')
    safetensors.numpy.save_file({"roberta.embeddings.weight": np.arange(3.0)}, "preset/model.safetensors")
    assert hub_presets.read_json("preset") == {"model_type": "roberta"}, "preset_utils.load_json has changed"
    present = [hub_presets.has_file("preset", name) for name in ("config.json", "other.json")]
    assert present == [True, False], "preset_utils.check_file_exists has changed"
    (tensor,) = hub_presets.read_tensors("preset", "embeddings.weight")
    assert tensor.tolist() == [0, 1, 2], "SafetensorLoader has changed"


def test_a_saved_backbone_names_only_the_modules_that_a_run_may_load(models):
    saved = json.dumps(keras.saving.serialize_keras_object(models.BertBackbone(**TINY_TEXT)))
    modules = re.findall(r'"module": "([^"]*)"', saved)
    assert modules and all(map(hub_presets.is_backbone_module, modules)), f"a backbone now names {modules}"
    assert not hub_presets.is_backbone_module("keras.layers")


def test_the_position_table_of_roberta_is_found(models):
    table = hub_presets.roberta_position_table(models.RobertaBackbone(**TINY_TEXT))
    assert tuple(table.shape) == (6, 4), "RobertaBackbone keeps its positions elsewhere"


def test_a_vision_transformer_has_one_position_table(models):
    backbone = models.ViTBackbone(image_shape=(4, 4, 3), patch_size=2, mlp_dim=4, **TINY)
    shapes = [tuple(weight.shape) for weight in backbone.weights if hub_presets.is_position_table(weight)]
    assert shapes == [(5, 4)], "ViTBackbone's weights have other names"


def test_a_new_activation_is_both_computed_and_saved(models):
    backbone = models.BertBackbone(**TINY_TEXT)
    (encoder,) = backbone.transformer_layers
    tokens = np.random.default_rng(0).normal(size=(1, 6, 4)).astype("float32")
    before = encoder(tokens).numpy()
    hub_presets.set_feedforward_activation(backbone, keras.activations.sigmoid)
    assert not np.allclose(encoder(tokens), before), "TransformerEncoder applies its activation elsewhere"
    assert encoder.get_config()["activation"] == "sigmoid", "TransformerEncoder saves its activation from elsewhere"
