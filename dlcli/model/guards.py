"""Layers that Keras would accept, but that would quietly spoil a run."""

from typing import Any

import keras

from dlcli.columns.inputs import Input
from dlcli.targets.base import Target

_MIXING = ("MixUp", "CutMix")
_MOVING = ("Flip", "Rotation", "Translation", "Zoom", "Crop", "Shear", "Perspective", "ElasticTransform")
# `fit` calls these on the model that it trains, and on no model inside it.
_FIT_METHODS = ("train_step", "test_step", "predict_step", "compute_loss", "compute_metrics")


def find_problem(layer: Any, layer_class: type, origin: Input | None, targets: list[Target]) -> str | None:
    """The layer is judged as a `layer_class`. `origin` is the input whose values reach it with no weights between."""
    kind = layer_class.__name__
    ids = origin.id_count if origin else None
    if kind in _MIXING:
        return f"{kind} would blend the images but not their labels. Remove it."
    moves = kind in ("RandAugment", "AugMix") or kind.removeprefix("Random") in _MOVING
    if moves and (dense := [target.name for target in targets if target.is_spatial]):
        return (
            f"{kind} would move the image but not '{dense[0]}', so the labels would be wrong. Use layers that only"
            " change colours."
        )
    if kind == "TextVectorization":
        return "dlcli tokenizes text itself. Remove this layer, and start with {type: Embedding, input_dim: auto}."
    if getattr(layer, "stateful", False):
        return (
            "a stateful layer would carry its state between shuffled batches. Remove 'stateful', and use a longer"
            " window."
        )
    if kind in ("Discretization", "IntegerLookup", "StringLookup") and not _has_values(layer):
        return f"{kind} has nothing to go by. Give its values, or use data.columns: 'scale: bins' or 'encode: ids'."
    if not origin:
        return None
    if problem := origin.columns[0].layer_problem(kind, layer):
        return problem
    if kind == "Embedding" and not ids:
        return (
            f"an Embedding needs ids, but '{origin.name}' holds scaled numbers. Give the column 'encode: ids', and name"
            " it in 'from'."
        )
    if kind == "Embedding" and ids and layer.input_dim < ids:
        return (
            f"input_dim is {layer.input_dim}, but '{origin.name}' has {ids} ids, with 0 for unseen values. Use"
            " input_dim: auto."
        )
    if (
        ids
        and (hasattr(layer, "units") or hasattr(layer, "filters") or kind == "Bidirectional")
        and is_from_keras(type(layer))
    ):
        return (
            f"'{origin.name}' holds ids, which are no quantities. Put {{type: Embedding, input_dim: auto, output_dim:"
            " 16} first."
        )
    return None


def _has_values(layer: Any) -> bool:
    """Whether it was given its boundaries or its vocabulary, or has learnt them from `adapt`."""
    if any(layer.get_config().get(key) for key in ("bin_boundaries", "vocabulary")):
        return True
    return hasattr(layer, "get_vocabulary") and bool(layer.get_vocabulary(include_special_tokens=False))


def is_from_keras(maker: Any) -> bool:
    return bool(maker.__module__.startswith("keras."))


def nearest_keras_class(instance: Any) -> type:
    """Its own class, or the one that the user's class derives from."""
    return next(filter(is_from_keras, type(instance).__mro__))


def ignored_method(layer: Any) -> str | None:
    """The objection to a model whose own way of training would never run."""
    if not isinstance(layer, keras.Model):
        return None
    for name in _FIT_METHODS:
        if not getattr(layer, name).__module__.startswith(("keras.", "keras_hub.")):
            return (
                f"{type(layer).__name__} has its own {name}, which would never be called: here the model is a layer in"
                " dlcli's training step. Remove it. Add a penalty with self.add_loss in `call`, and name your own loss"
                " and metrics under 'loss' and 'metrics'."
            )
    return None
