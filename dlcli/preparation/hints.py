"""What the config's model, loss and metrics imply about the data, read without Keras."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from dlcli.columns.whole_numbers import CLASSES, QUANTITY, Hint, TargetHints
from dlcli.config.merge import fold
from dlcli.config.schema import Config, Layer, Model

_CLASS_LOSS = re.compile("crossentropy|hinge|^(bce|cce|scce|kld|kldivergence|dice|tversky)$")
_NUMBER_LOSS = re.compile("^(mean(squared|absolute).*|mse|mae|mape|msle|huber|logcosh|poisson)$")
_CLASS_METRIC = re.compile(
    "accuracy|crossentropy|hinge|^(acc|auc|rocauc|prauc|f1|f1score|fbetascore|logloss|ce|averageprecision)$"
    "|^(precision|recall|sensitivity|specificity)(at.*)?$|^(true|false)(positives|negatives)$"
)
_NUMBER_METRIC = re.compile("^(rootmeansquarederror|rmse|r2|r2score|logcosherror|(pearson|concordance)correlation)$")


class Reader(NamedTuple):
    """A layer that reads an input. It is equal for all the inputs that share its weights."""

    place: int  # in model.layers
    preset: object


@dataclass(frozen=True)
class ModelHints:
    """All that the data's preparation takes from the model. Configs with equal hints can share their data."""

    has_model: bool
    targets: dict[str, TargetHints]
    embeddings: dict[str | None, Reader]  # by the input that leads to the layer; None is the only input
    backbones: dict[str | None, Reader]
    layer_types: frozenset[str]


def model_hints(config: Config, targets: list[str]) -> ModelHints:
    def hint(target: str, distinct: int) -> Hint:
        return Hint(_type_by_model(config, target, distinct), _type_by_metrics(config, target, distinct))

    stated_model = config.model.model_dump() if config.model else {}
    return ModelHints(
        has_model=config.model is not None,
        targets={target: TargetHints(two_values=hint(target, 2), other=hint(target, 3)) for target in targets},
        embeddings=_readers(config.model, "embedding"),
        backbones=_readers(config.model, "pretrained"),
        layer_types=frozenset(_layer_types(stated_model)),
    )


def _type_by_model(config: Config, target: str, distinct: int) -> str | None:
    """Whether whole numbers are classes or a quantity, where the loss or the last layer says so."""
    loss, _ = config.loss_for(target)
    last = _output_layer(config.model, target)
    if loss and _CLASS_LOSS.search(fold(loss.type)):
        return CLASSES
    activation = fold(last.arguments.get("activation") or last.type) if last else ""
    if activation == "softmax" or (activation == "sigmoid" and distinct == 2):
        return CLASSES
    if loss and _NUMBER_LOSS.search(fold(loss.type)):
        return QUANTITY
    units = last.arguments.get("units") if last and fold(last.type) == "dense" else None
    if isinstance(units, int):
        return QUANTITY if units == 1 else CLASSES
    return None


def _output_layer(model: Model | None, target: str) -> Layer | None:
    """The layer that names the target, or else the last one."""
    if not model or not model.layers:
        return None
    return next((layer for layer in model.layers if layer.target == target), model.layers[-1])


def _type_by_metrics(config: Config, target: str, distinct: int) -> str | None:
    """Whether whole numbers are classes or a quantity, where the ways to score and weigh them agree on it."""
    words = [fold(name) for name in _metric_names(config, target)]
    of_classes = _has_class_weights(config, target) or any(map(_CLASS_METRIC.search, words))
    of_numbers = [word for word in words if _NUMBER_METRIC.search(word) or _NUMBER_LOSS.search(word)]
    if distinct == 2:  # the error of a probability suits two classes too
        of_numbers = [word for word in of_numbers if word.startswith("r2")]
    if of_classes == bool(of_numbers):
        return None
    return CLASSES if of_classes else QUANTITY


def _has_several_targets(config: Config) -> bool:
    return bool(config.data and len(config.data.target) > 1)


def _metric_names(config: Config, target: str) -> list[str]:
    """Those that are stated for this target, or watched. From one list for several, each takes what suits it."""
    is_shared = _has_several_targets(config) and isinstance(config.metrics, list)
    names = [] if is_shared else [spec.type for spec, _ in config.metrics_for(target)]
    aliases = [spec.arguments.get("name") for spec, _ in config.metrics_for(target)]
    prefix = f"{target}_" if _has_several_targets(config) else ""
    for watched in config.watched_figures():
        figure = watched.removeprefix("val_")
        name = figure.removeprefix(prefix)
        if figure.startswith(prefix) and name not in aliases:
            names.append(name)
    return names


def _has_class_weights(config: Config, target: str) -> bool:
    weights = config.training.class_weight
    if isinstance(weights, dict) and config.training.has_class_weights_by_target:
        return target in weights
    return bool(weights) and not _has_several_targets(config)


def _readers(model: Model | None, layer_type: str) -> dict[str | None, Reader]:
    if not model:
        return {}
    readers: dict[str | None, Reader] = {}
    input_of: dict[str | None, str | None] = {}  # by the layer's name, as is the next
    place_of: dict[str | None, int] = {}
    source: str | None = None
    for index, layer in enumerate(model.layers):
        if layer.sources:
            source = input_of.get(layer.sources[0], layer.sources[0])
        place = place_of.get(layer.reuse, index) if layer.reuse else index
        block = model.blocks.get(model.layers[place].type)
        inner_layers = block.layers if block else [model.layers[place]]
        for inner in inner_layers:
            if fold(inner.type) == layer_type:
                readers.setdefault(source, Reader(place, inner.arguments.get("preset")))
        input_of[layer.name] = source
        place_of[layer.name] = place
    return readers


def _layer_types(value: Any) -> Iterator[str]:
    """The type of every layer in a model's config, in blocks and wrappers too."""
    if isinstance(value, list):
        for item in value:
            yield from _layer_types(item)
    elif isinstance(value, dict):
        for key, item in value.items():
            if key in ("type", "layer") and isinstance(item, str):
                yield item
            yield from _layer_types(item)
