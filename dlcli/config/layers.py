"""The structure of `model.layers` and its blocks, which needs neither Keras nor data."""

import re
from collections.abc import Iterator
from typing import Any

from dlcli.config.document import Key
from dlcli.config.merge import fold
from dlcli.config.schema import Config, Layer
from dlcli.errors import Problems, suggest

MAX_LAYERS = 10_000
Placed = list[tuple[Layer, Key]]


def top_layers(config: Config) -> Placed:
    return [
        (layer, ("model", "layers", index)) for index, layer in enumerate(config.model.layers if config.model else [])
    ]


def block_named(config: Config, name: str) -> str | None:
    blocks = config.model.blocks if config.model else {}
    return name if name in blocks else next((block for block in blocks if fold(block) == fold(name)), None)


def block_layers(config: Config, name: str, arguments: dict[str, Any], key: Key) -> Placed:
    """The block's layers, with each `$param` replaced."""
    assert config.model
    block = config.model.blocks[name]
    for unknown in sorted(arguments.keys() - block.params.keys() - {"trainable"}):
        raise config.error(
            (*key, unknown), f"the block '{name}' has no param '{unknown}'. {suggest(unknown, block.params)}"
        )
    params = block.params | arguments

    def fill(value: Any, at: Key) -> Any:
        if isinstance(value, dict):
            return {part: fill(item, (*at, part)) for part, item in value.items()}
        if isinstance(value, list):
            return [fill(item, at) for item in value]
        if isinstance(value, str) and re.fullmatch(r"\$\w+", value):
            if value[1:] not in params:
                raise config.error(
                    at, f"the block '{name}' has no param '{value[1:]}'. {suggest(value[1:], block.params)}"
                )
            return params[value[1:]]
        return value

    placed = [(layer, ("model", "blocks", name, "layers", index)) for index, layer in enumerate(block.layers)]
    return [
        (layer.model_copy(update=fill({"type": layer.type, "repeat": layer.repeat, **layer.arguments}, at)), at)
        for layer, at in placed
    ]


def wrapped_block(config: Config, layer: Layer) -> tuple[str, dict[str, Any]] | None:
    """The block that is this wrapper's `layer`, and its arguments."""
    inner = layer.arguments.get("layer")
    spec = dict(inner) if isinstance(inner, dict) else {"type": inner}
    name = block_named(config, str(spec.pop("type", "")))
    return (name, spec) if name else None


def leaves(config: Config) -> Placed:
    """Every layer that is no block, once for each way it is used. Raises all the structural mistakes."""
    problems, found, sizes = Problems(), [], dict[str, int]()

    def size(placed: Placed, inside: tuple[str, ...]) -> int:
        total = 0
        for message, at in _naming_mistakes(placed, in_block=bool(inside)):
            problems.add(config.error(at, message))
        for layer, key in placed:
            with problems.collect():
                if type(layer.repeat) is not int or layer.repeat < 1:
                    raise config.error((*key, "repeat"), f"expected a whole number from 1, found {layer.repeat!r}.")
                direct = block_named(config, str(layer.type))
                name, arguments = (direct, layer.arguments) if direct else wrapped_block(config, layer) or (None, {})
                if name in inside:
                    raise config.error(key, f"the block '{name}' contains itself.")
                if not direct and not layer.reuse:
                    found.append((layer, key))
                if name and (use := repr((name, arguments))) not in sizes and len(sizes) < MAX_LAYERS:
                    sizes[use] = size(block_layers(config, name, arguments, key), (*inside, name))
                total += layer.repeat * (sizes.get(use, MAX_LAYERS) if name else 1)
        return total

    if (total := size(top_layers(config), ())) > MAX_LAYERS:
        problems.add(
            config.error(("model", "layers"), f"a model may have {MAX_LAYERS:,} layers, and this one has {total:,}.")
        )
    problems.raise_any()
    return found


def _naming_mistakes(placed: Placed, in_block: bool) -> Iterator[tuple[str, Key]]:
    names, seen = {layer.name for layer, _ in placed}, list[str]()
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
