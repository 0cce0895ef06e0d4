"""One layer of the config to something that can be called on tensors."""

import inspect
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import keras

from dlcli.config.document import Key
from dlcli.config.fields import Arguments
from dlcli.config.merge import fold
from dlcli.config.schema import Layer
from dlcli.model import catalog
from dlcli.model.factory import KerasFactory, missing_arguments
from dlcli.model.guards import is_from_keras
from dlcli.patches.keras_layers import set_saved_config

_COMMON_ARGUMENTS = ("trainable", "dtype")  # every layer takes them: where its __init__ does not, they are set after it


@dataclass(frozen=True)
class LayerCall:
    """A Keras layer or a `keras.ops` function, with the arguments of its call."""

    callee: Any
    options: Arguments = field(default_factory=dict)

    @property
    def layer(self) -> Any:
        """None for a function."""
        return self.callee if isinstance(self.callee, keras.Layer) else None

    def __call__(self, tensors: Any) -> Any:
        if isinstance(tensors, dict) and isinstance(self.callee, keras.Model):
            return self.callee(list(tensors.values()), **self.options)
        if isinstance(tensors, dict):
            return self.callee(**tensors, **self.options)
        if self.layer:
            parameters = catalog.call_parameters(type(self.callee))
        elif inspect.getfullargspec(self.callee).varargs:
            return self._call_variadic(tensors)
        else:
            parameters, _ = catalog.parameters(self.callee)
        required = missing_arguments(parameters, self.options)  # the tensors have to fill these
        if not isinstance(tensors, list) and required == ["query", "value"]:
            tensors = [tensors, tensors]  # self-attention
        if isinstance(tensors, list) and len(required) > 1:
            return self.callee(*tensors, **self.options)
        return self.callee(tensors, **self.options)

    def _call_variadic(self, tensors: Any) -> Any:
        """A function such as `einsum(subscripts, *operands)` takes its options first."""
        options = dict(self.options)
        leading = [options.pop(name) for name in inspect.getfullargspec(self.callee).args]
        return self.callee(*leading, *keras.tree.flatten(tensors), **options)


def make_layer_call(
    factory: KerasFactory, spec: Layer, key: Key, name: str, auto: Mapping[str, Any], defaults: Mapping[str, Any]
) -> LayerCall:
    """`defaults` apply where the layer has such an argument and the config does not state it."""
    maker = factory.find("layer", spec.type, (*key, "type"))
    if not inspect.isclass(maker):
        arguments = factory.arguments(maker, spec.arguments, key)
        if fold(spec.type).startswith("ops."):
            return LayerCall(maker, arguments)
        return LayerCall(_lambda_layer(maker, arguments, name, defaults.get("dtype")))
    if not issubclass(maker, keras.Layer):
        raise factory.config.error(key, f"{spec.type} is no layer: it must derive from keras.layers.Layer.")

    init_parameters, _ = catalog.parameters(maker)
    call_parameters = dict(list(catalog.call_parameters(maker).items())[1:])  # the first takes the tensors
    common_parameters = _common_parameters()
    accepted = init_parameters | common_parameters
    stated = {argument: value for argument, value in defaults.items() if argument in accepted} | spec.arguments
    arguments = factory.arguments(maker, stated, key, auto, extra_parameters=call_parameters | common_parameters)
    call_options = {}
    for argument in list(arguments):
        if argument in call_parameters and argument not in init_parameters:
            call_options[argument] = arguments.pop(argument)
    with factory.errors_at(key, f"{maker.__name__} refuses these arguments"):
        layer = _construct(maker, arguments, name)
    return LayerCall(layer, call_options)


def _common_parameters() -> dict[str, inspect.Parameter]:
    parameters, _ = catalog.parameters(keras.Layer)
    return {name: parameter for name, parameter in parameters.items() if name in _COMMON_ARGUMENTS}


def _construct(layer_class: Any, arguments: Mapping[str, Any], name: str) -> Any:
    init_parameters, takes_any_name = catalog.parameters(layer_class)
    init_arguments = dict(arguments)
    set_afterwards = {}
    for argument in _COMMON_ARGUMENTS:
        if argument in arguments and argument not in init_parameters:
            set_afterwards[argument] = init_arguments.pop(argument)
    layer = layer_class(**init_arguments)
    layer.name = name
    layer.trainable = set_afterwards.get("trainable", layer.trainable)
    if "dtype" in set_afterwards:
        layer.dtype_policy = set_afterwards["dtype"]
    takes_keras_arguments = takes_any_name or "trainable" in init_parameters
    if not takes_keras_arguments and not is_from_keras(layer_class):
        set_saved_config(layer, init_arguments)  # with no **kwargs, it could not load those that Keras saves
    return layer


def _lambda_layer(function: Callable[..., Any], arguments: Arguments, name: str, dtype: str | None) -> Any:
    """The user's function as a layer. One that needs several tensors gets each as an argument of its own."""
    parameters, _ = catalog.parameters(function)
    if len(missing_arguments(parameters, arguments)) > 1:
        function = _unpacking(function)
    return keras.layers.Lambda(function, arguments=arguments, name=name, dtype=dtype)


def _unpacking(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda tensors, **options: function(*tensors, **options)


def count_parameters(weights: Iterable[Any]) -> int:
    return sum(math.prod(weight.shape) for weight in weights)
