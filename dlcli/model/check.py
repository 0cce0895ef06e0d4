"""The second phase of checks: every Keras object in the config, before any data is read."""

import keras

from dlcli.config.document import Key
from dlcli.config.layers import leaves, wrapped_block
from dlcli.config.merge import fold
from dlcli.config.schema import KerasObject, Layer
from dlcli.errors import Problems
from dlcli.global_state import isolated
from dlcli.model.callbacks import make_callbacks
from dlcli.model.factory import VALUE_RANGE, KerasFactory
from dlcli.model.head import head_arguments
from dlcli.model.layers import make_layer_call
from dlcli.model.losses import make_loss
from dlcli.model.optimizer import make_optimizer
from dlcli.model.pretrained import preset_arguments
from dlcli.targets.base import is_formula

PLACEHOLDER_SIZE = 2  # for a size that the data will decide


@isolated()
def check_objects(factory: KerasFactory) -> None:
    config = factory.config
    problems = Problems()
    for spec, key in leaves(config):
        with problems.collect():
            _check_layer(factory, spec, key)
    with problems.collect():
        make_optimizer(factory, total_steps=1)
    with problems.collect():
        make_callbacks(factory, None)
    for target in _named_targets(config.loss):
        loss, key = config.loss_for(target)
        if loss:
            with problems.collect():
                make_loss(factory, loss, key)
    for target in _named_targets(config.metrics):
        for metric, key in config.metrics_for(target):
            with problems.collect():
                _check_metric(factory, metric, key)
    problems.raise_any()


def _named_targets(setting: object) -> list[str]:
    """The keys of a map by target. Any name finds a setting that is for all targets."""
    return list(setting) if isinstance(setting, dict) else [""]


def _check_layer(factory: KerasFactory, spec: Layer, key: Key) -> None:
    match fold(spec.type):
        case "head":
            head_arguments(factory, spec.arguments, key)
        case "pretrained":
            preset_arguments(factory.config, spec.arguments, key)
        case "positionembedding":
            pass  # its arguments are checked once its input is known
        case _:
            _check_keras_layer(factory, spec, key)


def _check_keras_layer(factory: KerasFactory, spec: Layer, key: Key) -> None:
    if wrapped_block(factory.config, spec):  # the block's own layers are checked by themselves
        spec = spec.model_copy(update={"layer": keras.layers.Dense(1)})
    auto = dict.fromkeys(["units", "filters", "input_dim"], PLACEHOLDER_SIZE)
    defaults = {"input_dim": PLACEHOLDER_SIZE, "value_range": VALUE_RANGE}
    make_layer_call(factory, spec, key, "layer", auto, defaults)


def _check_metric(factory: KerasFactory, spec: KerasObject, key: Key) -> None:
    arguments = {name: value for name, value in spec.arguments.items() if name != "name"}
    if is_formula(spec.type) and not arguments:
        return
    maker = factory.find("metric", spec.type, key)
    if "IoU" in maker.__name__ and "Binary" not in maker.__name__:
        arguments = {"num_classes": PLACEHOLDER_SIZE} | arguments
    factory.arguments(maker, arguments, key)
