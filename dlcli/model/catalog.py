"""Keras's public objects by name, found by introspection."""

import inspect
from functools import cache
from typing import Any

import keras

from dlcli.config.merge import fold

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


@cache
def entries(kind: str) -> dict[str, tuple[str, Any]]:
    """Folded name to Keras's spelling and the object. A class wins over a function of the same name."""
    module, base = KINDS[kind]
    public = {
        name: value for name, value in vars(module).items() if not name.startswith("_") and name not in _NOT_OBJECTS
    }
    takes_functions = kind in ("loss", "metric", "activation")
    functions = {name: value for name, value in public.items() if takes_functions and inspect.isfunction(value)}
    classes = {
        name: value
        for name, value in public.items()
        if inspect.isclass(value) and issubclass(value, base) and value is not base
    }
    ranked = [*functions.items(), *sorted(classes.items(), reverse=True)]
    found = {fold(name): (name, value) for name, value in ranked}
    for short, names in SHORT_FORMS.items():
        if meant := next((found[fold(name)] for name in names if fold(name) in found), None):
            found[short] = meant
    return found


def operation(name: str) -> Any:
    """The `keras.ops` function called `ops.NAME`, or None."""
    found: Any = keras.ops
    for part in name.split(".")[1:]:
        members = vars(found) if inspect.ismodule(found) else {}
        found = next((value for key, value in members.items() if fold(key) == fold(part) and key[0] != "_"), None)
    return found if inspect.isfunction(found) else None


def parameters(maker: Any) -> tuple[dict[str, inspect.Parameter], bool]:
    """The named parameters, through each `**kwargs` up the classes, and whether any other name may be taken too."""
    functions = (
        [vars(base)["__init__"] for base in maker.__mro__[:-1] if "__init__" in vars(base)]
        if inspect.isclass(maker)
        else [maker]
    )
    named: dict[str, inspect.Parameter] = {}
    is_open = False
    for depth, function in enumerate(functions):
        found = list(inspect.signature(function).parameters.values())[inspect.isclass(maker) :]
        for parameter in found:
            if parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL):
                inherited = depth and parameter.default is parameter.empty
                named.setdefault(
                    parameter.name,
                    parameter.replace(default=None, kind=parameter.KEYWORD_ONLY) if inherited else parameter,
                )
        if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in found):
            break
        is_open = is_open or not function.__module__.startswith("keras.")
    return named, is_open


def call_parameters(layer_class: Any) -> dict[str, inspect.Parameter]:
    found = list(inspect.signature(layer_class.call).parameters.values())[1:]
    return {p.name: p for p in found if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)}
