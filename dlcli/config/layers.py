"""The structure of `model.layers` and its blocks, which needs neither Keras nor data."""

import re
from collections.abc import Iterator
from typing import Any

from dlcli.config.document import Key
from dlcli.config.fields import Arguments
from dlcli.config.merge import fold
from dlcli.config.schema import Config, Layer
from dlcli.errors import InputError, Problems, suggest

MAX_LAYERS = 10_000
_PARAM = re.compile(r"\$\w+")

Placed = list[tuple[Layer, Key]]  # layers, each with its key in the config


def top_layers(config: Config) -> Placed:
    layers = config.model.layers if config.model else []
    return [(layer, ("model", "layers", index)) for index, layer in enumerate(layers)]


def block_named(config: Config, name: str) -> str | None:
    blocks = config.model.blocks if config.model else {}
    if name in blocks:
        return name
    return next((block for block in blocks if fold(block) == fold(name)), None)


def block_layers(config: Config, name: str, arguments: Arguments, key: Key) -> Placed:
    """The block's layers, with each `$param` replaced."""
    assert config.model
    block = config.model.blocks[name]
    params = block.params | arguments

    def unknown_param(param: str, at: Key) -> InputError:
        return config.error(at, f"the block '{name}' has no param '{param}'. {suggest(param, block.params)}")

    def substitute(value: Any, at: Key) -> Any:
        if isinstance(value, dict):
            return {part: substitute(item, (*at, part)) for part, item in value.items()}
        if isinstance(value, list):
            return [substitute(item, at) for item in value]
        if not isinstance(value, str) or not _PARAM.fullmatch(value):
            return value
        param = value.removeprefix("$")
        if param not in params:
            raise unknown_param(param, at)
        return params[param]

    unknown = arguments.keys() - block.params.keys() - {"trainable"}
    if unknown:
        raise unknown_param(min(unknown), (*key, min(unknown)))
    placed: Placed = []
    for index, layer in enumerate(block.layers):
        layer_key = ("model", "blocks", name, "layers", index)
        values = substitute({"type": layer.type, "repeat": layer.repeat, **layer.arguments}, layer_key)
        placed.append((layer.model_copy(update=values), layer_key))
    return placed


def wrapped_block(config: Config, layer: Layer) -> tuple[str, Arguments] | None:
    """The block that is this wrapper's `layer`, and its arguments."""
    inner = layer.arguments.get("layer")
    spec = dict(inner) if isinstance(inner, dict) else {"type": inner}
    name = block_named(config, str(spec.pop("type", "")))
    return (name, spec) if name else None


def leaves(config: Config) -> Placed:
    """Every layer that is no block, once for each way it is used. Raises all the structural mistakes."""
    counter = _LayerCounter(config)
    total = counter.count(top_layers(config), enclosing=())
    if total > MAX_LAYERS:
        message = f"a model may have {MAX_LAYERS:,} layers, and this one has {total:,}."
        counter.problems.add(config.error(("model", "layers"), message))
    counter.problems.raise_any()
    return counter.leaves


class _LayerCounter:
    """Counts layers through blocks and repeats without expanding them, and collects the leaves and the mistakes."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self.problems = Problems()
        self.leaves: Placed = []
        self._block_sizes: dict[str, int] = {}  # by the block's name and its arguments

    def count(self, placed: Placed, enclosing: tuple[str, ...]) -> int:
        """`enclosing` names the blocks that these layers are in."""
        for message, key in _naming_mistakes(placed, in_block=bool(enclosing)):
            self.problems.add(self.config.error(key, message))
        total = 0
        for layer, key in placed:
            with self.problems.collect():
                total += self._count_layer(layer, key, enclosing)
        return total

    def _count_layer(self, layer: Layer, key: Key, enclosing: tuple[str, ...]) -> int:
        if type(layer.repeat) is not int or layer.repeat < 1:
            raise self.config.error((*key, "repeat"), f"expected a whole number from 1, found {layer.repeat!r}.")
        name = block_named(self.config, str(layer.type))
        block = (name, layer.arguments) if name else wrapped_block(self.config, layer)
        if block and block[0] in enclosing:
            raise self.config.error(key, f"the block '{block[0]}' contains itself.")
        if not name and not layer.reuse:
            self.leaves.append((layer, key))
        size = self._count_block(*block, key, enclosing) if block else 1
        return layer.repeat * size

    def _count_block(self, name: str, arguments: Arguments, key: Key, enclosing: tuple[str, ...]) -> int:
        use = repr((name, arguments))
        if use not in self._block_sizes:
            if len(self._block_sizes) >= MAX_LAYERS:  # the model is too large, whatever this block holds
                return MAX_LAYERS
            layers = block_layers(self.config, name, arguments, key)
            self._block_sizes[use] = self.count(layers, (*enclosing, name))
        return self._block_sizes[use]


def _naming_mistakes(placed: Placed, in_block: bool) -> Iterator[tuple[str, Key]]:
    names = {layer.name for layer, _ in placed}
    seen: list[str] = []
    for layer, key in placed:
        if layer.reuse and layer.reuse not in seen:
            yield f"no earlier layer is called '{layer.reuse}'. {suggest(layer.reuse, seen)}", (*key, "reuse")
        for source in layer.sources:
            if source in names and source not in seen and source != layer.name:
                yield f"'{source}' comes later; a layer can only read the layers above it.", (*key, "from")
        if layer.name in seen or (in_block and layer.name == "input"):
            yield f"the name '{layer.name}' is already taken. To share weights, use reuse.", (*key, "name")
        elif layer.name:
            seen.append(layer.name)
