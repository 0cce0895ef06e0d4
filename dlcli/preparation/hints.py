"""What the config's model, loss and metrics imply about the data, read without Keras."""

import re
from typing import Any

from dlcli.config.merge import fold
from dlcli.config.schema import Config, Layer

OWNER = ""  # among a reader's arguments: the same for all the inputs that share its weights
_CLASS_LOSS = re.compile("crossentropy|hinge|^(bce|cce|scce|kld|kldivergence|dice|tversky)$")
_NUMBER_LOSS = re.compile("^(mean(squared|absolute).*|mse|mae|mape|msle|huber|logcosh|poisson)$")
_CLASS_METRIC = re.compile(
    "accuracy|crossentropy|hinge|^(acc|auc|rocauc|prauc|f1|f1score|fbetascore|logloss|ce|averageprecision)$"
    "|^(precision|recall|sensitivity|specificity)(at.*)?$|^(true|false)(positives|negatives)$"
)
_NUMBER_METRIC = re.compile("^(rootmeansquarederror|rmse|r2|r2score|logcosherror|(pearson|concordance)correlation)$")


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


def measured_target_type(config: Config, target: str, distinct: int) -> str | None:
    """Whether whole numbers are classes or a quantity, where the ways to score and weigh them agree on it."""
    words = [fold(name) for name in _metric_names(config, target)]
    of_classes = _has_class_weights(config, target) or any(map(_CLASS_METRIC.search, words))
    of_numbers = [word for word in words if _NUMBER_METRIC.search(word) or _NUMBER_LOSS.search(word)]
    if distinct == 2:  # the error of a probability suits two classes too
        of_numbers = [word for word in of_numbers if word.startswith("r2")]
    if of_classes == bool(of_numbers):
        return None
    return "category" if of_classes else "number"


def _has_several_targets(config: Config) -> bool:
    return bool(config.data and len(config.data.target) > 1)


def _metric_names(config: Config, target: str) -> list[str]:
    """Those that are stated for this target, or watched. From one list for several, each takes what suits it."""
    is_shared = _has_several_targets(config) and isinstance(config.metrics, list)
    names = [] if is_shared else [spec.type for spec, _ in config.metrics_for(target)]
    aliases = [spec.arguments.get("name") for spec, _ in config.metrics_for(target)]
    watched = [config.training.monitor, config.tune.metric if config.tune else None]
    watched += [spec.arguments.get("monitor") for spec in config.training.callbacks]
    prefix = f"{target}_" if _has_several_targets(config) else ""
    for figure in (figure.removeprefix("val_") for figure in watched if isinstance(figure, str)):
        if figure.startswith(prefix) and figure.removeprefix(prefix) not in aliases:
            names.append(figure.removeprefix(prefix))
    return names


def _has_class_weights(config: Config, target: str) -> bool:
    weights = config.training.class_weight
    if isinstance(weights, dict) and not all(isinstance(weight, float) for weight in weights.values()):
        return target in weights
    return bool(weights) and not _has_several_targets(config)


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
    """Equal for two configs whose models, losses and metrics imply the same about the data."""
    targets = (config.data.target if config.data else []) or [""]
    types = [implied_target_type(config, target, distinct) for target in targets for distinct in (2, 3)]
    types += [measured_target_type(config, target, distinct) for target in targets for distinct in (2, 3)]
    presets = {name: arguments.get("preset") for name, arguments in readers(config, "pretrained").items()}
    return types, list(readers(config, "embedding")), presets, config.model is None
