"""What the config's model and loss imply about the data, read without Keras."""

import re
from typing import Any

from dlcli.config.merge import fold
from dlcli.config.schema import Config, Layer

OWNER = ""  # among a reader's arguments: the same for all the inputs that share its weights
_CLASS_LOSS = re.compile("crossentropy|hinge|^(bce|cce|scce|kld|kldivergence|dice|tversky)$")
_NUMBER_LOSS = re.compile("^(mean(squared|absolute).*|mse|mae|mape|msle|huber|logcosh|poisson)$")


def implied_target_type(config: Config, target: str, distinct: int) -> str | None:
    """Whether whole numbers are classes or a quantity, where the loss or the last layer says so."""
    loss, _ = config.loss_for(target)
    layers = config.model.layers if config.model else []
    last = next((layer for layer in layers if layer.target == target), layers[-1] if layers else None)
    if loss and _CLASS_LOSS.search(fold(loss.type)):
        return "category"
    activation = fold(last.arguments.get("activation") or last.type) if last else ""
    if activation == "softmax" or (activation == "sigmoid" and distinct == 2):
        return "category"
    if loss and _NUMBER_LOSS.search(fold(loss.type)):
        return "number"
    units = last.arguments.get("units") if last and fold(last.type) == "dense" else None
    if isinstance(units, int) and not (config.data and config.data.window):
        return "number" if units == 1 else "category"
    return None


def readers(config: Config, kind: str) -> dict[str | None, dict[str, Any]]:
    """The arguments of each layer of that kind, by the input that leads to it; None is the only input."""
    if not config.model:
        return {}
    found: dict[str | None, dict[str, Any]] = {}
    fed_by: dict[str | None, str | None] = {}
    named: dict[str | None, Layer] = {}
    root: str | None = None
    for layer in config.model.layers:
        if layer.sources:
            root = fed_by.get(layer.sources[0], layer.sources[0])
        actual = named.get(layer.reuse, layer) if layer.reuse else layer
        block = config.model.blocks.get(actual.type)
        for inner in block.layers if block else [actual]:
            if fold(inner.type) == kind:
                found.setdefault(root, inner.arguments | {OWNER: id(actual)})
        fed_by[layer.name], named[layer.name] = root, actual
    return found


def signature(config: Config) -> object:
    """Equal for two configs whose models and losses imply the same about the data."""
    targets = (config.data.target if config.data else []) or [""]
    types = [implied_target_type(config, target, distinct) for target in targets for distinct in (2, 3)]
    presets = {name: arguments.get("preset") for name, arguments in readers(config, "pretrained").items()}
    return types, list(readers(config, "embedding")), presets, config.model is None
