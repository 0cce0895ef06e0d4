"""Keras's public objects by name, found by introspection."""

import inspect
from functools import cache
from inspect import Parameter
from types import ModuleType
from typing import Any

import keras

from dlcli.config.merge import fold

# The module that holds each kind, and the class that its members derive from.
KINDS: dict[str, tuple[Any, Any]] = {
    "layer": (keras.layers, keras.layers.Layer),
    "optimizer": (keras.optimizers, keras.optimizers.Optimizer),
    "schedule": (keras.optimizers.schedules, keras.optimizers.schedules.LearningRateSchedule),
    "loss": (keras.losses, keras.losses.Loss),
    "metric": (keras.metrics, keras.metrics.Metric),
    "initializer": (keras.initializers, keras.initializers.Initializer),
    "regularizer": (keras.regularizers, keras.regularizers.Regularizer),
    "constraint": (keras.constraints, keras.constraints.Constraint),
    "callback": (keras.callbacks, keras.callbacks.Callback),
    "activation": (keras.activations, ()),
}
# Each means the first of its names that the kind has.
SHORT_FORMS = {
    "mse": ["MeanSquaredError"],
    "mae": ["MeanAbsoluteError"],
    "mape": ["MeanAbsolutePercentageError"],
    "msle": ["MeanSquaredLogarithmicError"],
    "rmse": ["RootMeanSquaredError"],
    "r2": ["R2Score"],
    "f1": ["F1Score"],
    "kld": ["KLDivergence"],
    "bce": ["BinaryCrossentropy"],
    "cce": ["CategoricalCrossentropy"],
    "scce": ["SparseCategoricalCrossentropy"],
    "cosine": ["CosineDecay", "CosineSimilarity"],
    "normal": ["RandomNormal"],
    "uniform": ["RandomUniform"],
    "l1l2": ["L1L2"],
}
_NOT_OBJECTS = {"get", "serialize", "deserialize"}
_KINDS_WITH_FUNCTIONS = ("loss", "metric", "activation")


@cache
def entries(kind: str) -> dict[str, tuple[str, Any]]:
    """Folded name to Keras's spelling and the object. A class wins over a function of the same name."""
    module, base = KINDS[kind]
    functions = {}
    classes = {}
    for name, value in _public_members(module).items():
        if inspect.isclass(value) and issubclass(value, base) and value is not base:
            classes[name] = value
        elif inspect.isfunction(value) and kind in _KINDS_WITH_FUNCTIONS and name not in _NOT_OBJECTS:
            functions[name] = value
    ranked = [*functions.items(), *sorted(classes.items(), reverse=True)]  # of two that fold alike, the later wins
    table = {fold(name): (name, value) for name, value in ranked}
    for short_form, names in SHORT_FORMS.items():
        matches = [table[fold(name)] for name in names if fold(name) in table]
        if matches:
            table[short_form] = matches[0]
    return table


def _public_members(module: ModuleType) -> dict[str, object]:
    return {name: value for name, value in vars(module).items() if not name.startswith("_")}


def operation(name: str) -> Any:
    """The `keras.ops` function called `ops.NAME`, or None."""
    member: Any = keras.ops
    for part in name.split(".")[1:]:
        if not inspect.ismodule(member):
            return None
        matches = [value for key, value in _public_members(member).items() if fold(key) == fold(part)]
        member = matches[0] if matches else None
    return member if inspect.isfunction(member) else None


def parameters(maker: Any) -> tuple[dict[str, Parameter], bool]:
    """The named parameters, through each `**kwargs` up the classes, and whether any other name may be taken too."""
    is_class = inspect.isclass(maker)
    functions = _initializers(maker) if is_class else [maker]
    named: dict[str, Parameter] = {}
    is_open = False
    for depth, function in enumerate(functions):
        declared = _declared_parameters(function, is_method=is_class)
        for parameter in filter(_is_named, declared):
            if depth > 0 and parameter.default is Parameter.empty:  # the subclass may well pass it itself
                parameter = parameter.replace(default=None, kind=Parameter.KEYWORD_ONLY)
            named.setdefault(parameter.name, parameter)
        takes_kwargs = any(parameter.kind is Parameter.VAR_KEYWORD for parameter in declared)
        if not takes_kwargs:
            break
        if not function.__module__.startswith("keras."):
            is_open = True
    return named, is_open


def call_parameters(layer_class: Any) -> dict[str, Parameter]:
    declared = _declared_parameters(layer_class.call, is_method=True)
    return {parameter.name: parameter for parameter in declared if _is_named(parameter)}


def _initializers(cls: type) -> list[Any]:
    """Each `__init__` from the class's own upwards, less that of `object`."""
    return [vars(base)["__init__"] for base in cls.__mro__[:-1] if "__init__" in vars(base)]


def _declared_parameters(function: Any, is_method: bool) -> list[Parameter]:
    declared = list(inspect.signature(function).parameters.values())
    return declared[1:] if is_method else declared


def _is_named(parameter: Parameter) -> bool:
    return parameter.kind not in (Parameter.VAR_KEYWORD, Parameter.VAR_POSITIONAL)
