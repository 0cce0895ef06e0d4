"""Notices when a callback changes something that the training step has already read, and would never read again."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from dlcli.model import catalog
from dlcli.model.optimizer import unwrap_optimizer
from dlcli.patches import keras_optimizers
from dlcli.patches.keras_layers import sublayers

_PLAIN = (bool, int, float, str, type(None))

_USE_STAGES = (
    "Which weights train is fixed when training starts: set 'trainable' in model.layers, and train a further stage with"
    " training.init_from."
)
_USE_CONFIG = "State it under 'optimizer'. A callback can only assign a number to optimizer.learning_rate."
_USE_SUBCLASS = "Call it in the __init__ of your own optimizer class, and name that class under 'optimizer'."
_USE_EAGER = "The compiled step holds the old value. Keep the value in a keras.Variable, or set runtime.compile: eager."


class _Setting:
    """Something that a callback could change, with its value when training began."""

    def __init__(self, read: Callable[[], object], change: str, fix: str) -> None:
        self.read = read
        self.first_value = read()
        self.change = change  # what a callback that changes it does, in words
        self.fix = fix

    @property
    def is_changed(self) -> bool:
        value = self.read()
        if value is self.first_value:
            return False
        return not (isinstance(value, _PLAIN) and value == self.first_value)


def _attribute(owner: Any, name: str, change: str, fix: str) -> _Setting:
    return _Setting(partial(getattr, owner, name, None), change, fix)


def _arguments(owner: Any, label: str) -> Iterator[_Setting]:
    """The plain attributes that hold a layer's or an optimizer's arguments."""
    parameters, _ = catalog.parameters(type(owner))
    for name in parameters:
        if name != "name" and name in vars(owner) and isinstance(vars(owner)[name], _PLAIN):
            yield _attribute(owner, name, f"changes '{name}' of {label}", _USE_EAGER)


def _settings(model: Any, is_compiled: bool) -> Iterator[_Setting]:
    for layer in reversed(sublayers(model)):  # inner layers first: the config names those
        label = f"the layer '{layer.name}'"
        if layer.weights:
            yield _attribute(layer, "trainable", f"sets 'trainable' on {label}", _USE_STAGES)
        if is_compiled:
            yield from _arguments(layer, label)
    for weight in model.weights:
        yield _attribute(weight, "trainable", f"sets 'trainable' on the weight '{weight.path}'", _USE_STAGES)
    optimizer = unwrap_optimizer(model.optimizer)
    yield _attribute(model, "optimizer", "replaces the optimizer, or compiles the model", _USE_CONFIG)
    read_rate = partial(keras_optimizers.learning_rate_source, optimizer)
    yield _Setting(read_rate, "gives the optimizer a schedule", _USE_CONFIG)
    for read in (keras_optimizers.variables_without_weight_decay, keras_optimizers.names_without_weight_decay):
        yield _Setting(partial(read, optimizer), "calls exclude_from_weight_decay", _USE_SUBCLASS)
    if is_compiled:
        yield from _arguments(optimizer, "the optimizer")


class FixedSettings:
    """The settings of a model and its optimizer that training cannot follow once it has begun."""

    def __init__(self, model: Any, is_compiled: bool) -> None:
        self._settings = list(_settings(model, is_compiled))

    def find_problem(self) -> str | None:
        """What has been changed since, and what to do instead."""
        for setting in self._settings:
            if setting.is_changed:
                return f"{setting.change}, which would have no effect. {setting.fix}"
        return None
