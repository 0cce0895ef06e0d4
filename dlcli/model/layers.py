"""One layer of the config to something that can be called on tensors."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import keras
from keras import ops

from dlcli.config.document import Key
from dlcli.config.merge import fold
from dlcli.config.schema import Layer
from dlcli.model import catalog
from dlcli.model.factory import KerasFactory

_SET_AFTERWARDS = ("trainable", "dtype")


@dataclass
class LayerCall:
    """A Keras layer or a `keras.ops` function, with the arguments of its call."""

    callee: Any
    options: dict[str, Any] = field(default_factory=dict)

    @property
    def layer(self) -> Any:
        return self.callee if isinstance(self.callee, keras.Layer) else None

    def __call__(self, tensors: Any) -> Any:
        if isinstance(tensors, dict) and isinstance(self.callee, keras.Model):
            return self.callee(list(tensors.values()), **self.options)
        if isinstance(tensors, dict):
            return self.callee(**tensors, **self.options)
        found = catalog.call_parameters(type(self.callee)) if self.layer else catalog.parameters(self.callee)[0]
        if not self.layer and inspect.getfullargspec(self.callee).varargs:  # such as einsum
            options = dict(self.options)
            leading = [options.pop(name) for name in inspect.getfullargspec(self.callee).args]
            return self.callee(*leading, *keras.tree.flatten(tensors), **options)
        required = [name for name, p in found.items() if p.default is p.empty and name not in self.options]
        if not isinstance(tensors, list) and required == ["query", "value"]:
            tensors = [tensors, tensors]  # self-attention
        if isinstance(tensors, list) and len(required) > 1:
            return self.callee(*tensors, **self.options)
        return self.callee(tensors, **self.options)


def make_layer_call(
    factory: KerasFactory, spec: Layer, key: Key, name: str, auto: Mapping[str, Any], defaults: Mapping[str, Any]
) -> LayerCall:
    """`defaults` apply where the layer has such an argument and the config does not state it."""
    maker = factory.find("layer", spec.type, (*key, "type"))
    if not inspect.isclass(maker):
        values = factory.arguments(maker, spec.arguments, key)
        if fold(spec.type).startswith("ops."):
            return LayerCall(maker, values)
        spread = sum(p.default is p.empty and n not in values for n, p in catalog.parameters(maker)[0].items()) > 1
        function = (lambda tensors, **options: maker(*tensors, **options)) if spread else maker
        return LayerCall(keras.layers.Lambda(function, arguments=values, name=name, dtype=defaults.get("dtype")))
    if not issubclass(maker, keras.Layer):
        raise factory.config.error(key, f"{spec.type} is no layer: it must derive from keras.layers.Layer.")
    named, is_open = catalog.parameters(maker)
    in_call = dict(list(catalog.call_parameters(maker).items())[1:])
    common = {
        name: parameter for name, parameter in catalog.parameters(keras.Layer)[0].items() if name in _SET_AFTERWARDS
    }
    given = {name: value for name, value in defaults.items() if name in named or name in common} | spec.arguments
    values = factory.arguments(maker, given, key, auto, also=in_call | common)
    options = {name: values.pop(name) for name in list(values) if name in in_call and name not in named}
    late = {name: values.pop(name) for name in _SET_AFTERWARDS if name in values and name not in named}
    with factory.errors_at(key, f"{maker.__name__} refuses these arguments"):
        layer: Any = maker(**values)
        layer.name = name
        layer.trainable = late.get("trainable", layer.trainable)
        if "dtype" in late:
            layer.dtype_policy = late["dtype"]
    if "trainable" not in named and not is_open and not maker.__module__.startswith("keras."):
        layer.get_config = lambda: dict(values)  # it takes no **kwargs, so it could not load Keras's usual ones
    return LayerCall(layer, options)


def position_embedding(x: Any, mask: Any, make_table: Callable[..., Any]) -> Any:
    """Adds a learnt vector for each position. Made of Keras's own layers, so that plain Keras loads the model."""
    counted = ops.ones_like(x[:, :, 0], dtype="int32") if mask is None else ops.cast(mask, "int32")
    # Padding gets position 0, so that both sides of the sum carry the same mask.
    table = make_table(x.shape[1] + 1, x.shape[2], mask_zero=mask is not None)
    return keras.layers.Add()([x, table(ops.cumsum(counted, axis=1) * counted)])
