"""Notices when a callback changes something that the training step has already read, and would never read again."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from dlcli.model import catalog
from dlcli.model.nested import sublayers
from dlcli.model.optimizer import inner

_PLAIN = (bool, int, float, str, type(None))
_EXCLUSIONS = ("_exclude_from_weight_decay", "_exclude_from_weight_decay_pattern")

_USE_STAGES = (
    "Which weights train is fixed when training starts: set 'trainable' in model.layers, and train a further stage with"
    " training.init_from."
)
_USE_CONFIG = "State it under 'optimizer'. A callback can only assign a number to optimizer.learning_rate."
_USE_SUBCLASS = "Call it in the __init__ of your own optimizer class, and name that class under 'optimizer'."
_USE_EAGER = "The compiled step holds the old value. Keep the value in a keras.Variable, or set runtime.compile: eager."


class _Setting(NamedTuple):
    """One attribute, with its value when training began."""

    owner: Any
    attribute: str
    value: Any
    change: str  # what a callback that changes it does, in words
    fix: str

    @property
    def is_changed(self) -> bool:
        now = getattr(self.owner, self.attribute, None)
        return now is not self.value and not (isinstance(now, _PLAIN) and now == self.value)


def _setting(owner: Any, attribute: str, change: str, fix: str) -> _Setting:
    return _Setting(owner, attribute, getattr(owner, attribute, None), change, fix)


def _arguments(owner: Any, label: str) -> Iterator[_Setting]:
    """The plain attributes that hold a layer's or an optimizer's arguments."""
    for name in catalog.parameters(type(owner))[0]:
        if name != "name" and name in vars(owner) and isinstance(vars(owner)[name], _PLAIN):
            yield _setting(owner, name, f"changes '{name}' of {label}", _USE_EAGER)


def _settings(model: Any, is_compiled: bool) -> Iterator[_Setting]:
    for layer in reversed(sublayers(model)):  # inner layers first: the config names those
        label = f"the layer '{layer.name}'"
        if layer.weights:
            yield _setting(layer, "trainable", f"sets 'trainable' on {label}", _USE_STAGES)
        if is_compiled:
            yield from _arguments(layer, label)
    for weight in model.weights:
        yield _setting(weight, "trainable", f"sets 'trainable' on the weight '{weight.path}'", _USE_STAGES)
    optimizer = inner(model.optimizer)
    yield _setting(model, "optimizer", "replaces the optimizer, or compiles the model", _USE_CONFIG)
    yield _setting(optimizer, "_learning_rate", "gives the optimizer a schedule", _USE_CONFIG)
    for name in _EXCLUSIONS:
        yield _setting(optimizer, name, "calls exclude_from_weight_decay", _USE_SUBCLASS)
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
