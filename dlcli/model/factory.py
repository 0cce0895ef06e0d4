"""`{type: Name, argument: value}` to the Keras object, with its arguments checked first."""

import functools
import inspect
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import keras

from dlcli.config import document
from dlcli.config.code import CodeLoader, is_code
from dlcli.config.document import Key
from dlcli.config.fields import Arguments
from dlcli.config.merge import fold
from dlcli.config.schema import Config
from dlcli.errors import DlcliError, InputError, Problems, suggest
from dlcli.model import catalog
from dlcli.model.memory import TooManyParameters
from dlcli.out_of_memory import is_out_of_memory
from dlcli.rundir.record import Rules

VALUE_RANGE = (0, 1)  # of the pixels that layers see
DLCLI_LAYERS = ("Head", "Pretrained", "PositionEmbedding")
MAX_ERROR_LENGTH = 600  # characters; Keras may quote a whole config or array
# Arguments that take a Keras object, and whose names do not end in its kind as `kernel_initializer` does.
_KIND_OF_ARGUMENT = {
    "learning_rate": "schedule",
    "inner_optimizer": "optimizer",
    "layer": "layer",
    "backward_layer": "layer",
    "cell": "layer",
    "cells": "layer",
    "layers": "layer",
}
_SHAPE_ARGUMENTS = ("input_shape", "input_dim", "input_length")  # of older Keras, which tutorials still show
_TERMINAL_STYLE = re.compile(r"\x1b\[\d+m")
_CALL_DETAILS = re.compile(r"Exception encountered when calling [^\n]*\n+|\s*Arguments received by.*", re.DOTALL)


def error_summary(error: BaseException) -> str:
    """The part of a Keras error that says what is wrong, on one line."""
    text = _TERMINAL_STYLE.sub("", str(error))
    text = _CALL_DETAILS.sub("", text)
    line = " ".join(text.split())
    return line[:MAX_ERROR_LENGTH] or type(error).__name__


def is_dlcli_layer(layer_type: str) -> bool:
    return fold(layer_type) in map(fold, DLCLI_LAYERS)


class KerasFactory:
    """Makes the Keras objects that one config names."""

    def __init__(self, config: Config, rules: Rules | None = None) -> None:
        self.config = config
        self.rules = rules or Rules()
        self.code = CodeLoader(config.root.place.folder)

    def with_config(self, config: Config) -> "KerasFactory":
        """For a fuller config, with the user's code still loaded."""
        factory = KerasFactory(config, self.rules)
        factory.code = self.code
        return factory

    @contextmanager
    def errors_at(self, key: Key, what: str, advice: str = "") -> Iterator[None]:
        """Whatever Keras or the user's code raises here is a mistake at this key, unless memory has run out."""
        try:
            yield
        except DlcliError:
            raise
        except Exception as error:
            if is_out_of_memory(error) and not isinstance(error, TooManyParameters):
                raise
            raise self.config.error(key, f"{what}: {error_summary(error)} {advice}") from error

    def find(self, kind: str, name: Any, key: Key) -> Any:
        """The class or function of this name. `kind` is one of `catalog.KINDS`."""
        if is_code(name):
            with self.errors_at(key, f"cannot load {name}"):
                return self.code.load(name)
        if kind == "layer" and fold(name).startswith("ops."):
            return self._find_operation(name, key)
        maker = _from_catalog(kind, name)
        if maker is None and kind == "activation":
            maker = _from_catalog("layer", name)
        if maker is None:
            raise self.config.error(key, f"there is no {kind} called '{name}'. {suggest(name, self._names(kind))}")
        return maker

    def _find_operation(self, name: str, key: Key) -> Any:
        if operation := catalog.operation(name):
            return operation
        function_name = name[len("ops.") :]
        raise self.config.error(
            key, f"keras.ops has no function '{function_name}'. {suggest(function_name, dir(keras.ops))}"
        )

    def _names(self, kind: str) -> list[str]:
        """All that the config could name of this kind."""
        names = [spelling for spelling, _ in catalog.entries(kind).values()]
        if kind != "layer":
            return names
        blocks = self.config.model.blocks if self.config.model else {}
        return [*names, *DLCLI_LAYERS, *blocks]

    def make(
        self, kind: str, name: Any, arguments: Mapping[str, Any], key: Key, auto: Mapping[str, Any] | None = None
    ) -> Any:
        """An instance of a class, or a function with its arguments bound."""
        maker = None
        if kind == "activation" and arguments:
            maker = _from_catalog("layer", name)  # a layer can be saved with its arguments
        if maker is None:
            maker = self.find(kind, name, key)
        if not callable(maker):
            raise self.config.error(key, f"expected a class or a function, but {name} is {type(maker).__name__}.")
        if kind == "layer" and self.rules.inspects_nested_layers:
            parameters, _ = catalog.parameters(maker)
            if "value_range" in parameters:
                arguments = {"value_range": VALUE_RANGE, **arguments}
        values = self.arguments(maker, arguments, key, auto)
        if inspect.isclass(maker):
            with self.errors_at(key, f"{maker.__name__} refuses these arguments"):
                return maker(**values)
        if not values:
            return maker
        if kind == "activation":
            return keras.layers.Lambda(maker, arguments=values)  # Keras cannot load a partial
        return functools.update_wrapper(functools.partial(maker, **values), maker)

    def arguments(
        self,
        maker: Any,
        given: Mapping[str, Any],
        key: Key,
        auto: Mapping[str, Any] | None = None,
        extra_parameters: Mapping[str, inspect.Parameter] | None = None,
    ) -> Arguments:
        """The config's arguments, checked, as `maker` takes them.

        `auto` has what the word `auto` means for each argument that allows it: a value, or a function that gives one.
        """
        parameters, takes_any_name = catalog.parameters(maker)
        accepted = {**(extra_parameters or {}), **parameters}
        problems = Problems()
        values = {}
        for name, value in given.items():
            with problems.collect():
                if name not in accepted and not takes_any_name:
                    raise self._unknown_argument(maker, name, accepted, key)
                default = accepted[name].default if name in accepted else inspect.Parameter.empty
                values[name] = self._convert(name, value, default, (*key, name), auto or {})
        problems.raise_any()
        missing = missing_arguments(parameters, given)
        if missing and inspect.isclass(maker):  # a function gets the rest when it is called
            raise self.config.error(key, f"{maker.__name__} needs the argument '{missing[0]}'.")
        return values

    def _unknown_argument(self, maker: Any, name: str, accepted: Iterable[str], key: Key) -> InputError:
        fix = "dlcli knows the shapes: remove it." if name in _SHAPE_ARGUMENTS else suggest(name, accepted)
        return self.config.error((*key, name), f"{maker.__name__} has no argument '{name}'. {fix}")

    def _convert(self, name: str, value: Any, default: Any, key: Key, auto: Mapping[str, Any]) -> Any:
        """An argument's value, or one item of it. Keras has no annotations, so its name and default show its type."""
        if isinstance(value, str):
            return self._convert_text(name, value, default, key, auto)
        if isinstance(value, list):
            return self._convert_list(name, value, key, auto)
        if isinstance(value, dict):
            return self._convert_map(name, value, key, auto)
        return self._convert_scalar(name, value, default, key)

    def _convert_text(self, name: str, text: str, default: Any, key: Key, auto: Mapping[str, Any]) -> Any:
        if text == "auto" and name in auto:
            return auto[name]() if callable(auto[name]) else auto[name]
        takes_function = name in ("function", "schedule") or name.startswith("on_")
        if takes_function:
            if not is_code(text) and not text.startswith("ops."):
                raise self.config.error(key, f"expected a function, such as my_code.py:name, found {text!r}.")
            return self.find("layer", text, key)
        is_quoted_scalar = not isinstance(document.scalar(text), str)
        takes_text = name == "name" or isinstance(default, str)
        is_list_item = key[-1] != name
        if is_quoted_scalar and not takes_text and not is_list_item:
            raise self.config.error(
                key, f"expected a number or true or false, found the text '{text}'. Remove the quotes."
            )
        kind = _kind_of_argument(name)
        # No default at all is `Parameter.empty`, which is a type.
        names_keras_object = kind is not None and isinstance(default, str | float | None | type)
        names_user_code = is_code(text) and name != "name"
        if names_keras_object or names_user_code:
            return self.make(kind or "layer", text, {}, key, auto)
        return self._convert_scalar(name, text, default, key)

    def _convert_list(self, name: str, values: list[Any], key: Key, auto: Mapping[str, Any]) -> Any:
        """Keras takes layers and words as a list, and sizes as a tuple."""
        items = [self._convert(name, value, None, (*key, index), auto) for index, value in enumerate(values)]
        if _kind_of_argument(name) == "layer" or any(isinstance(item, str) for item in items):
            return items
        return tuple(items)

    def _convert_map(self, name: str, values: dict[str, Any], key: Key, auto: Mapping[str, Any]) -> Any:
        """One with a `type` is a Keras object."""
        if "class_name" in values:
            raise self.config.error(key, "write a Keras object as {type: Name, argument: value}.")
        if "type" not in values:
            return {part: self._convert(part, value, None, (*key, part), auto) for part, value in values.items()}
        arguments = dict(values)
        type_name = arguments.pop("type")
        kind = _kind_of_argument(name) or _kind_of_object(type_name)
        return self.make(kind, type_name, arguments, key, auto)

    def _convert_scalar(self, name: str, value: Any, default: Any, key: Key) -> Any:
        is_word = isinstance(value, str) and value != "auto"
        if isinstance(default, bool):
            if is_word or isinstance(value, float):
                raise self.config.error(key, f"expected true or false, found {value!r}.")
        elif isinstance(default, int | float) and (is_word or isinstance(value, bool)):
            raise self.config.error(key, f"expected a number, found {value!r}.")
        is_rate = name.endswith("learning_rate")
        if is_rate and isinstance(value, int | float) and value < 0:
            raise self.config.error(key, f"expected a rate of 0 or more, found {value}.")
        takes_float = isinstance(default, float) or is_rate or name == "values"  # a piecewise schedule's rates
        return float(value) if takes_float and type(value) is int else value


def missing_arguments(parameters: Mapping[str, inspect.Parameter], given: Mapping[str, Any]) -> list[str]:
    """The parameters that have no default, and are not given."""
    required = [name for name, parameter in parameters.items() if parameter.default is parameter.empty]
    return [name for name in required if name not in given]


def _from_catalog(kind: str, name: Any) -> Any:
    """Keras's class or function, or None."""
    _, maker = catalog.entries(kind).get(fold(name), ("", None))
    return maker


def _kind_of_argument(name: str) -> str | None:
    """The kind of Keras object that an argument of this name takes, if it takes one."""
    if name in _KIND_OF_ARGUMENT:
        return _KIND_OF_ARGUMENT[name]
    return next((kind for kind in catalog.KINDS if name.endswith(kind) and kind != "loss"), None)


def _kind_of_object(name: Any) -> str:
    """The first kind that has an object of this name. Anything else is taken for a layer."""
    return next((kind for kind in catalog.KINDS if fold(name) in catalog.entries(kind)), "layer")
