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


@isolated()
def check_objects(factory: KerasFactory) -> None:
    config, problems = factory.config, Problems()
    for spec, key in leaves(config):
        with problems.collect():
            _check_layer(factory, spec, key)
    with problems.collect():
        make_optimizer(factory, total_steps=1)
    with problems.collect():
        make_callbacks(factory, None)
    for target in config.loss if isinstance(config.loss, dict) else [""]:
        loss, key = config.loss_for(target)
        with problems.collect():
            if loss:
                make_loss(factory, loss, key)
    for target in config.metrics if isinstance(config.metrics, dict) else [""]:
        for metric, key in config.metrics_for(target):
            with problems.collect():
                _check_metric(factory, metric, key)
    problems.raise_any()


def _check_layer(factory: KerasFactory, spec: Layer, key: Key) -> None:
    if fold(spec.type) == "head":
        head_arguments(factory, spec.arguments, key)
    elif fold(spec.type) == "pretrained":
        preset_arguments(factory.config, spec.arguments, key)
    elif fold(spec.type) != "positionembedding":
        if wrapped_block(factory.config, spec):
            spec = spec.model_copy(update={"layer": keras.layers.Dense(1)})
        make_layer_call(
            factory,
            spec,
            key,
            "layer",
            dict.fromkeys(["units", "filters", "input_dim"], 2),
            {"input_dim": 2, "value_range": VALUE_RANGE},
        )


def _check_metric(factory: KerasFactory, spec: KerasObject, key: Key) -> None:
    arguments = {name: value for name, value in spec.arguments.items() if name != "name"}
    if arguments or not is_formula(spec.type):
        maker = factory.find("metric", spec.type, key)
        known = {"num_classes": 2} if "IoU" in maker.__name__ and "Binary" not in maker.__name__ else {}
        factory.arguments(maker, known | arguments, key)
