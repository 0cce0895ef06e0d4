"""What a callback changes is honoured, or refused by name."""

import pytest
from samples import DENSE, config, write

import dlcli
from dlcli import InputError

pytestmark = pytest.mark.usefixtures("bare", "table", "code")
CODE = """
import keras

class Plain(keras.Model):
    def call(self, x):
        self.add_loss(keras.ops.convert_to_tensor(100.0))
        return x

class Does(keras.callbacks.Callback):
    def __init__(self, hook, action):
        super().__init__()
        setattr(self, hook, lambda *args, **kwargs: exec(action, {"model": self.model, "keras": keras}))
"""
HIDDEN = "model.get_layer('the-network').get_layer('hidden')"


@pytest.fixture
def code():
    write("mine.py", CODE)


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
