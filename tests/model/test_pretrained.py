"""Pretrained backbones: their vectors against PyTorch's, and what trains in them."""

import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from backbones.make_reference import REFERENCE, TEXTS, kept, picture
from PIL import Image
from samples import prepared, weights, write

import dlcli
from dlcli.config.load import load_config
from dlcli.errors import InputError

SMALLEST = ("all-MiniLM-L6-v2", "resnet18.a1_in1k", "dinov2-small", "distilgpt2")
TOLERANCE = 5e-4  # as a share of a vector's typical value


def references():
    for entry in json.loads(REFERENCE.read_text()):
        name = entry["name"].split("/")[1]
        marks = [] if name in SMALLEST else [pytest.mark.stress]
        yield pytest.param(entry, id=f"{name}-{entry.get('size', 'text')}", marks=marks)


def texts_config(preset, **column):
    longer = "This text is longer than the others, so that they are padded. " * 3
    pd.DataFrame({"text": [*TEXTS, longer] * 8, "y": [0, 1] * 12}).to_csv("texts.csv", index=False)
    data = {"path": "texts.csv", "target": "y", "columns": {"text": {"type": "text", **column}}}
    data["split"] = {"validation": 0, "test": 0}
    return {"data": data, "model": {"layers": [{"type": "Pretrained", "preset": preset}, "Head"]}}


def pictures_config(preset, size):
    Image.fromarray(picture(size)).save("picture.png")
    pd.DataFrame({"image": "picture.png", "y": [0, 1] * 4}).to_csv("pictures.csv", index=False)
    column = {"type": "image"} if size == 224 else {"type": "image", "size": size}
    data = {"path": "pictures.csv", "target": "y", "columns": {"image": column}, "split": {"validation": 0, "test": 0}}
    return {"data": data, "model": {"layers": [{"type": "Pretrained", "preset": preset}, "Head"]}}


def vectors(stated, rows):
    from dlcli.model.build import build_model
    from dlcli.model.factory import KerasFactory

    dataset = prepared(stated).dataset
    graph = build_model(KerasFactory(load_config(stated)), dataset.encoding)
    return np.asarray(graph.intermediate_model(graph.nodes[0])(dataset.inputs(np.arange(rows))))


@pytest.mark.skipif(not os.environ.get("DLCLI_TEST_DOWNLOADS"), reason="DLCLI_TEST_DOWNLOADS is not set")
@pytest.mark.parametrize("entry", references())
def test_a_backbone_gives_the_vectors_that_pytorch_does(entry):
    preset = f"hf://{entry['name']}"
    stated = pictures_config(preset, entry["size"]) if "size" in entry else texts_config(preset)
    actual = vectors(stated, len(entry["values"]))
    typical = min(entry["lengths"]) / actual.shape[1] ** 0.5
    np.testing.assert_allclose(kept(actual), entry["values"], rtol=0, atol=TOLERANCE * typical)
    np.testing.assert_allclose(np.linalg.norm(actual, axis=1), entry["lengths"], rtol=TOLERANCE)


@pytest.fixture
def fine_tuning():
    """A config that trains a tiny ResNet, saved as a preset, on noise."""
    import keras_hub

    backbone = keras_hub.models.ResNetBackbone([64], [3], [64], [1], [1], "basic_block")
    backbone.save_to_preset("resnet")
    keras_hub.layers.ResNetImageConverter(scale=1 / 255, offset=-0.5).save_to_preset("resnet")
    pixels = np.random.default_rng(0).integers(0, 255, (20, 8, 8, 3), np.uint8)
    np.savez("noise.npz", x=pixels, y=np.arange(20) % 2)
    layer = {"type": "Pretrained", "name": "backbone", "preset": str(Path("resnet").absolute()), "trainable": True}
    return {
        "data": {"path": "noise.npz", "columns": {"x": {"size": 8}}},
        "model": {"layers": [layer, "Head"]},
        "training": {"epochs": 1, "keep": "last"},
    }


def test_fine_tuning_at_no_rate_leaves_the_frozen_result(fine_tuning, bare):
    fine_tuning["optimizer"] = {"learning_rate": 1e-12}
    tuned = dlcli.train(fine_tuning)
    frozen = dlcli.train(fine_tuning, ["model.layers.backbone.trainable=false"])
    assert tuned.summary()["trainable_parameters"] > frozen.summary()["trainable_parameters"]
    for name, values in weights(frozen).items():
        np.testing.assert_allclose(weights(tuned)[name], values, atol=1e-9, err_msg=name)
    assert tuned.history.loss[0] == pytest.approx(frozen.history.loss[0], rel=1e-5)


def test_a_run_that_records_no_frozen_batch_norm_goes_on_training_it(fine_tuning, bare):
    run = dlcli.train(fine_tuning, ["model.layers.backbone.train_batch_norm=true"])
    before = weights(run)["backbone/moving_mean"]
    assert before.any()
    write(run.directory.config, run.directory.config.read_text().replace("batch_norm: true", "batch_norm: false"))
    write(run.directory.presets, run.directory.presets.read_text().replace("freezes_batch_norm", "unknown"))
    assert (weights(dlcli.resume(run.path, epochs=2))["backbone/moving_mean"] != before).all()


def test_a_backbone_that_cannot_be_made_right_is_refused_by_name():
    write("bert/config.json", json.dumps({"model_type": "bert", "hidden_act": "relu"}))
    with pytest.raises(InputError, match=r"cannot use .*bert.* hidden_act is relu"):
        vectors(pictures_config(str(Path("bert").absolute()), 8), 1)


def test_a_text_backbone_sets_the_longest_length():
    import keras_hub
    from tokenizers import Tokenizer, models, pre_tokenizers

    keras_hub.models.GPT2Backbone(2, 1, 1, 4, 4, max_sequence_length=12).save_to_preset("gpt")
    tokenizer = Tokenizer(models.WordLevel({"!": 0, "?": 1}, unk_token="?"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save("gpt/tokenizer.json")
    preset = str(Path("gpt").absolute())
    data = prepared(texts_config(preset))
    assert data.dataset.encoding.columns["text"].max_length == 12
    assert any("'text' is cut in 16 of 24 rows" in finding for finding in data.findings)
    with pytest.raises(InputError, match=r"up to 12 tokens.* Set data.columns.text.max_length to 12 or less"):
        vectors(texts_config(preset, max_length=13), 1)


def test_a_frozen_backbone_takes_smaller_batches_when_memory_runs_out(fine_tuning, bare, monkeypatch):
    from dlcli.inference.traced import TracedModel

    call = TracedModel.__call__
    sizes = []

    def cramped_call(traced, arrays):
        sizes.append(len(arrays["x"]))
        if sizes[-1] > 5:
            raise MemoryError
        return call(traced, arrays)

    monkeypatch.setattr(TracedModel, "__call__", cramped_call)
    fine_tuning["model"]["layers"][0]["trainable"] = False
    monkeypatch.setenv("DLCLI_CACHE", "cache")  # which holds no other test's vectors
    assert dlcli.train(fine_tuning).metrics
    assert sizes[:6] == [20, 10, 5, 5, 5, 5]
