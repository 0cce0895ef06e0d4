"""`{type: Name, argument: value}` to the Keras object, with its arguments checked first."""

import functools
import inspect
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import keras

from dlcli.config import document
from dlcli.config.code import CodeLoader, is_code
from dlcli.config.document import Key
from dlcli.config.merge import fold
from dlcli.config.schema import Config
from dlcli.errors import DlcliError, Problems, suggest
from dlcli.model import catalog
from dlcli.rundir.record import Rules

VALUE_RANGE = (0, 1)  # of the pixels that layers see
OWN_LAYERS = ("Head", "Pretrained", "PositionEmbedding")
_KIND_OF_ARGUMENT = {
    "learning_rate": "schedule",
    "inner_optimizer": "optimizer",
    **dict.fromkeys(["layer", "backward_layer", "cell", "cells", "layers"], "layer"),
}


def reason(error: BaseException) -> str:
    """The part of a Keras error that says what is wrong."""
    text = re.sub(r"\x1b\[\d+m", "", str(error))
    text = re.sub(r"Exception encountered when calling [^\n]*\n+|\s*Arguments received by.*", "", text, flags=re.DOTALL)
    return " ".join(text.split())[:600] or type(error).__name__


class KerasFactory:
    """Makes the Keras objects that one config names."""

    def __init__(self, config: Config, rules: Rules | None = None) -> None:
        self.config = config
        self.rules = rules or Rules()
        self.code = CodeLoader(config.root.place.folder)

    def with_config(self, config: Config) -> "KerasFactory":
        """For a fuller config, with the user's code still loaded."""
        fuller = KerasFactory(config, self.rules)
        fuller.code = self.code
        return fuller

    @contextmanager
    def errors_at(self, key: Key, what: str, advice: str = "") -> Iterator[None]:
        """Whatever Keras or the user's code raises here is a mistake at this key."""
        try:
            yield
        except DlcliError:
            raise
        except Exception as error:
            raise self.config.error(key, f"{what}: {reason(error)} {advice}") from error

    def find(self, kind: str, name: Any, key: Key) -> Any:
        if is_code(name):
            with self.errors_at(key, f"cannot load {name}"):
                return self.code.load(name)
        if kind == "layer" and fold(name).startswith("ops."):
            if found := catalog.operation(name):
                return found
            raise self.config.error(key, f"keras.ops has no function '{name[4:]}'. {suggest(name[4:], dir(keras.ops))}")
        if entry := catalog.entries(kind).get(fold(name)):
            return entry[1]
        if kind == "activation" and (entry := catalog.entries("layer").get(fold(name))):
            return entry[1]
        names = [spelling for spelling, _ in catalog.entries(kind).values()]
        names += [*OWN_LAYERS, *(self.config.model.blocks if self.config.model else [])] if kind == "layer" else []
        raise self.config.error(key, f"there is no {kind} called '{name}'. {suggest(name, names)}")

    def make(
        self, kind: str, name: Any, arguments: Mapping[str, Any], key: Key, auto: Mapping[str, Any] | None = None
    ) -> Any:
        """An instance of a class, or a function with its arguments bound."""
        if kind == "activation" and arguments and (entry := catalog.entries("layer").get(fold(name))):
            maker = entry[1]  # a layer can be saved with its arguments
        else:
            maker = self.find(kind, name, key)
        if not callable(maker):
            raise self.config.error(key, f"expected a class or a function, but {name} is {type(maker).__name__}.")
        if kind == "layer" and self.rules.inspects_nested_layers and "value_range" in catalog.parameters(maker)[0]:
            arguments = {"value_range": VALUE_RANGE, **arguments}
        values = self.arguments(maker, arguments, key, auto)
        if not inspect.isclass(maker) and kind == "activation" and values:
            return keras.layers.Lambda(maker, arguments=values)  # Keras cannot load a partial
        if not inspect.isclass(maker):
            return functools.update_wrapper(functools.partial(maker, **values), maker) if values else maker
        with self.errors_at(key, f"{maker.__name__} refuses these arguments"):
            return maker(**values)

    def arguments(
        self,
        maker: Any,
        given: Mapping[str, Any],
        key: Key,
        auto: Mapping[str, Any] | None = None,
        also: Mapping[str, inspect.Parameter] | None = None,
    ) -> dict[str, Any]:
        named, is_open = catalog.parameters(maker)
        known, problems, values = {**(also or {}), **named}, Problems(), {}
        for name, value in given.items():
            with problems.collect():
                if name not in known and not is_open:
                    fix = (
                        "dlcli knows the shapes: remove it."
                        if name in ("input_shape", "input_dim", "input_length")
                        else suggest(name, known)
                    )
                    raise self.config.error((*key, name), f"{maker.__name__} has no argument '{name}'. {fix}")
                default = known[name].default if name in known else inspect.Parameter.empty
                values[name] = self._value(name, value, default, (*key, name), auto or {})
        required = [
            name for name, parameter in named.items() if parameter.default is parameter.empty and name not in given
        ]
        if inspect.isclass(maker) and required and not problems.messages:
            raise self.config.error(key, f"{maker.__name__} needs the argument '{required[0]}'.")
        problems.raise_any()
        return values

    def _value(self, name: str, value: Any, default: Any, key: Key, auto: Mapping[str, Any]) -> Any:
        if isinstance(value, str) and value == "auto" and name in auto:
            return auto[name]() if callable(auto[name]) else auto[name]
        kind = _KIND_OF_ARGUMENT.get(name) or next(
            (kind for kind in catalog.KINDS if name.endswith(kind) and kind != "loss"), None
        )
        if isinstance(value, str) and (name in ("function", "schedule") or name.startswith("on_")):
            if not is_code(value) and not value.startswith("ops."):
                raise self.config.error(key, f"expected a function, such as my_code.py:name, found {value!r}.")
            return self.find("layer", value, key)
        if isinstance(value, list):
            items = [self._value(name, item, None, (*key, index), auto) for index, item in enumerate(value)]
            return items if kind == "layer" or any(isinstance(item, str) for item in items) else tuple(items)
        if isinstance(value, dict):
            if "class_name" in value:
                raise self.config.error(key, "write a Keras object as {type: Name, argument: value}.")
            if "type" not in value:
                return {part: self._value(part, item, None, (*key, part), auto) for part, item in value.items()}
            kind = kind or next(
                (kind for kind in catalog.KINDS if fold(value["type"]) in catalog.entries(kind)), "layer"
            )
            return self.make(
                kind, value["type"], {part: item for part, item in value.items() if part != "type"}, key, auto
            )
        if (
            isinstance(value, str)
            and not isinstance(document.scalar(value), str)
            and name != "name"
            and not isinstance(default, str)
            and key[-1] == name
        ):
            raise self.config.error(
                key, f"expected a number or true or false, found the text '{value}'. Remove the quotes."
            )
        if isinstance(value, str) and (
            (kind and isinstance(default, str | float | None | type)) or (is_code(value) and name != "name")
        ):
            return self.make(kind or "layer", value, {}, key, auto)
        return self._scalar(name, value, default, key)

    def _scalar(self, name: str, value: Any, default: Any, key: Key) -> Any:
        if isinstance(default, bool) and isinstance(value, str | float) and value != "auto":
            raise self.config.error(key, f"expected true or false, found {value!r}.")
        is_number = isinstance(default, int | float) and not isinstance(default, bool)
        if is_number and (isinstance(value, bool) or (isinstance(value, str) and value != "auto")):
            raise self.config.error(key, f"expected a number, found {value!r}.")
        if name.endswith("learning_rate") and isinstance(value, int | float) and value < 0:
            raise self.config.error(key, f"expected a rate of 0 or more, found {value}.")
        wants_float = isinstance(default, float) or name.endswith("learning_rate") or name == "values"
        return float(value) if wants_float and type(value) is int else value
