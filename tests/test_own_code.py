"""What nested layers, the user's models and callbacks ask for is honoured, or refused by name."""

import keras
import numpy as np
import pytest
from samples import DENSE, config, weights, write

import dlcli
from dlcli import InputError
from dlcli.config.load import load_config
from dlcli.model.build import build
from dlcli.model.factory import KerasFactory
from dlcli.pipeline.data import describe_data
from dlcli.training.update import Updater

pytestmark = pytest.mark.usefixtures("bare", "table", "code")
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

class Does(keras.callbacks.Callback):
    def __init__(self, hook, action):
        super().__init__()
        setattr(self, hook, lambda *args, **kwargs: exec(action, {"model": self.model, "keras": keras}))
"""
IDS = {"path": "ids.npz", "columns": {"x": {"encode": "ids"}}}
HIDDEN = "model.get_layer('the-network').get_layer('hidden')"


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


def built(layers, path="images.npz", revision=2, **data):
    loaded = load_config({"data": {"path": path, **data}, "model": {"layers": [*layers, "Head"]}})
    return build(KerasFactory(loaded, revision), describe_data(loaded).encoding)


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
        built([layer], **data)


def test_layers_that_get_what_they_expect_are_left_alone():
    built([holder("layers.Rescaling(1 / 255)", times=255)])
    built([pipeline({"type": "Embedding", "input_dim": "auto", "output_dim": 2}, DENSE)], **IDS)
    built(["mine.py:Tokens"], **IDS)
    built([pipeline("MixUp")], revision=1)


def test_nested_image_layers_get_the_range_of_their_pixels():
    stated = {"type": "RandomBrightness", "factor": 0.1}
    layers = [pipeline("AutoContrast", stated | {"value_range": [0, 2]}), holder("layers.RandomBrightness(0.1)")]
    layers.append(holder("layers.RandomBrightness(0.1)", times=255))
    configured, own, scaled, _ = built(layers).network.layers
    ranges = [tuple(layer.value_range) for layer in (*configured.layers, own.inner, scaled.inner)]
    assert ranges == [(0, 1), (0, 2), (0, 1), (0, 255)]
    assert tuple(built(layers, revision=1).network.layers[0].layers[0].value_range) == (0, 255)


def with_callback(hook, action, **sections):
    callback = {"type": "mine.py:Does", "hook": hook, "action": action}
    return config(training={"callbacks": [callback]}, **sections)


@pytest.mark.parametrize(
    ("hook", "action", "words"),
    [
        ("on_train_begin", f"{HIDDEN}.trainable = False", r"\(Does\) sets 'trainable' on the layer 'hidden'"),
        ("on_epoch_end", f"{HIDDEN}.kernel.trainable = False", "sets 'trainable' on the weight"),
        ("on_train_batch_end", "model.optimizer.beta_1 = 0.5", "changes 'beta_1' of the optimizer"),
        ("on_epoch_begin", "model.optimizer.exclude_from_weight_decay(var_names=['bias'])", "exclude_from_weight"),
        ("on_epoch_begin", "model.compile('sgd')", "replaces the optimizer"),
        ("on_predict_end", "pass", "calls no predict hook"),
    ],
)
def test_a_callback_whose_change_would_be_ignored_is_refused(hook, action, words):
    with pytest.raises(InputError, match=words):
        dlcli.train(with_callback(hook, action))


def test_unfreezing_by_callback_is_refused_too():
    stated = with_callback(
        "on_epoch_begin", f"{HIDDEN}.trainable = True", layers=[DENSE | {"trainable": False}, "Head"]
    )
    with pytest.raises(InputError, match="sets 'trainable' on the layer 'hidden'"):
        dlcli.train(stated)


def test_test_batch_hooks_rates_and_added_losses_are_honoured():
    layers = [DENSE, "mine.py:Plain", "Head"]
    run = dlcli.train(with_callback("on_test_batch_end", "model.optimizer.learning_rate = 0.5", layers=layers))
    assert run.history.learning_rate.tolist() == [0.5, 0.5] and run.history.loss.min() > 100


def test_weights_that_a_callback_sets_outlast_the_moving_average():
    action = (
        f"assert not model.optimizer.iterations > 7 or {HIDDEN}.bias.numpy().min() > 4; {HIDDEN}.bias.assign([5.] * 8)"
    )
    dlcli.train(with_callback("on_epoch_end", action, optimizer={"use_ema": True, "ema_momentum": 0.1}))


@pytest.mark.parametrize("kind", ["AdamW", "SGD", "Lion"])
def test_a_weight_with_no_gradient_is_left_alone_as_in_keras(kind):
    def trained(bundled):
        options = {"momentum": 0.9} if kind == "SGD" else {}
        optimizer = getattr(keras.optimizers, kind)(0.1, weight_decay=0.5, use_ema=True, ema_momentum=0.5, **options)
        variables = [keras.Variable(np.full(2, value, np.float32)) for value in (1, 2, 3)]
        updater = Updater(optimizer, variables, [], may_bundle=bundled)
        for _ in range(3):
            updater.apply([keras.ops.ones(2), None, keras.ops.ones(2)])
        before_averaging = [variable.numpy() for variable in variables]
        updater.use_averages()
        return before_averaging + [variable.numpy() for variable in variables]

    with pytest.warns(UserWarning, match="Gradients do not exist"):
        np.testing.assert_allclose(trained(bundled=True), trained(bundled=False), 1e-6)


def test_a_layer_behind_stop_gradient_does_not_decay():
    layers = [DENSE | {"kernel_initializer": "ones"}, "ops.stop_gradient", "Head"]
    run = dlcli.train(config(layers=layers, optimizer={"type": "AdamW", "weight_decay": 5}, runtime={"compile": "xla"}))
    assert (weights(run)["hidden/kernel"] == 1).all()
