"""The guards and defaults reach layers inside other layers."""

import numpy as np
import pytest
from samples import DENSE, write

from dlcli import InputError
from dlcli.config.load import load_config
from dlcli.model.build import build_model
from dlcli.model.factory import KerasFactory
from dlcli.pipeline.data import describe_data
from dlcli.rundir.migration import RULES_OF_FORMAT_1

pytestmark = pytest.mark.usefixtures("code")
CODE = """
import keras
from keras import layers

class Holder(layers.Layer):
    def __init__(self, holds, times=1.0):
        super().__init__()
        self.inner, self.times = eval(holds), times
    def call(self, x, training=None):
        return self.inner(x * self.times, training=training)

class Tokens(layers.Layer):
    def __init__(self):
        super().__init__()
        self.units, self.words, self.places = 2, layers.Embedding(99, 2), layers.Embedding(4, 2)
    def call(self, x):
        return self.words(x) + self.places(keras.ops.arange(4))

class MyMix(layers.MixUp):
    pass

MIX = layers.MixUp()

def augment(x):
    return MIX(x)

class Plain(keras.Model):
    def call(self, x):
        self.add_loss(keras.ops.convert_to_tensor(100.0))
        return x

def model_with(method):
    return type("Mine", (Plain,), {method: lambda self, *args, **kwargs: None})()
"""
IDS = {"path": "ids.npz", "columns": {"x": {"encode": "ids"}}}


@pytest.fixture
def code():
    write("mine.py", CODE)
    rng = np.random.default_rng(0)
    np.savez("images.npz", x=rng.integers(256, size=(30, 8, 8, 3), dtype=np.uint8), y=np.arange(30) % 2)
    np.savez("ids.npz", x=rng.integers(20, size=(30, 4)), y=np.arange(30) % 2)


def holder(holds, **arguments):
    return {"type": "mine.py:Holder", "holds": holds, **arguments}


def pipeline(*layers):
    return {"type": "Pipeline", "layers": list(layers)}


def graph_of(layers, path="images.npz", rules=None, **data):
    loaded = load_config({"data": {"path": path, **data}, "model": {"layers": [*layers, "Head"]}})
    return build_model(KerasFactory(loaded, rules), describe_data(loaded).encoding)


@pytest.mark.parametrize(
    ("layer", "data", "words"),
    [
        (pipeline("RandomFlip", pipeline("MixUp")), {}, "in the MixUp inside 'pipeline': .* not their labels"),
        (holder("layers.CutMix()"), {}, "CutMix would blend"),
        ("mine.py:augment", {}, "MixUp inside 'augment'"),
        (pipeline("IntegerLookup", {"type": "Embedding", "input_dim": 30, "output_dim": 2}), IDS, "nothing to go by"),
        ("mine.py:MyMix", {}, "MixUp would blend"),
        (pipeline("RandomFlip"), {"target": "x"}, "labels would be wrong"),
        (holder("layers.Rescaling(1 / 255)"), {}, "already arrive as floats"),
        (pipeline("Normalization"), {}, "needs its mean and variance"),
        (pipeline({"type": "Embedding", "input_dim": 5, "output_dim": 2}), IDS, "input_dim is 5"),
        (holder("model_with('train_step')"), {}, "Mine has its own train_step"),
        (holder("keras.Sequential([model_with('compute_loss')])"), {}, "its own compute_loss"),
        (holder("model_with('test_step')"), {}, "its own test_step"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_guards_look_inside_layers(layer, data, words):
    with pytest.raises(InputError, match=words):
        graph_of([layer], **data)


def test_layers_that_get_what_they_expect_are_left_alone():
    graph_of([holder("layers.Rescaling(1 / 255)", times=255)])
    graph_of([pipeline({"type": "Embedding", "input_dim": "auto", "output_dim": 2}, DENSE)], **IDS)
    graph_of(["mine.py:Tokens"], **IDS)
    graph_of([pipeline("MixUp")], rules=RULES_OF_FORMAT_1)


def test_nested_image_layers_get_the_range_of_their_pixels():
    stated = {"type": "RandomBrightness", "factor": 0.1}
    layers = [pipeline("AutoContrast", stated | {"value_range": [0, 2]}), holder("layers.RandomBrightness(0.1)")]
    layers.append(holder("layers.RandomBrightness(0.1)", times=255))
    configured, unscaled, scaled, _ = graph_of(layers).network.layers
    ranges = [tuple(layer.value_range) for layer in (*configured.layers, unscaled.inner, scaled.inner)]
    assert ranges == [(0, 1), (0, 2), (0, 1), (0, 255)]
    assert tuple(graph_of(layers, rules=RULES_OF_FORMAT_1).network.layers[0].layers[0].value_range) == (0, 255)
