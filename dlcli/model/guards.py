"""Layers that Keras would accept, but that would quietly spoil a run."""

from typing import Any

import keras

from dlcli.columns.inputs import Input
from dlcli.targets.base import Target

_MIXING_LAYERS = ("MixUp", "CutMix")
_MOVING_LAYERS = ("Flip", "Rotation", "Translation", "Zoom", "Crop", "Shear", "Perspective", "ElasticTransform")
_MOVING_POLICIES = ("RandAugment", "AugMix")  # they draw from many augmentations, and some of those move the image
_LOOKUP_LAYERS = ("Discretization", "IntegerLookup", "StringLookup")
# `fit` calls these on the model that it trains, and on no model inside it.
_FIT_METHODS = ("train_step", "test_step", "predict_step", "compute_loss", "compute_metrics")


def refusal_reason(layer: Any, layer_class: type, raw_input: Input | None, targets: list[Target]) -> str | None:
    """Why the layer, judged as a `layer_class`, may not be used; or None if it may.

    `raw_input` is the input whose values reach it with no weights between.
    """
    layer_type = layer_class.__name__
    if reason := _label_problem(layer_type, targets) or _layer_problem(layer, layer_type):
        return reason
    return _input_problem(layer, layer_type, raw_input) if raw_input else None


def _label_problem(layer_type: str, targets: list[Target]) -> str | None:
    if layer_type in _MIXING_LAYERS:
        return f"{layer_type} would blend the images but not their labels. Remove it."
    moves_image = layer_type in _MOVING_POLICIES or layer_type.removeprefix("Random") in _MOVING_LAYERS
    spatial_targets = [target.name for target in targets if target.is_spatial]
    if moves_image and spatial_targets:
        return (
            f"{layer_type} would move the image but not '{spatial_targets[0]}', so the labels would be wrong. Use"
            " layers that only change colours."
        )
    return None


def _layer_problem(layer: Any, layer_type: str) -> str | None:
    if layer_type == "TextVectorization":
        return "dlcli tokenizes text itself. Remove this layer, and start with {type: Embedding, input_dim: auto}."
    if getattr(layer, "stateful", False):
        return (
            "a stateful layer would carry its state between shuffled batches. Remove 'stateful', and use a longer"
            " window."
        )
    if layer_type in _LOOKUP_LAYERS and not _has_values(layer):
        return (
            f"{layer_type} has nothing to go by. Give its values, or use data.columns: 'scale: bins' or 'encode: ids'."
        )
    return None


def _input_problem(layer: Any, layer_type: str, raw_input: Input) -> str | None:
    if reason := raw_input.columns[0].layer_problem(layer_type, layer):
        return reason
    name = raw_input.name
    id_count = raw_input.id_count
    if layer_type == "Embedding":
        if not id_count:
            return (
                f"an Embedding needs ids, but '{name}' holds scaled numbers. Give the column 'encode: ids', and name it"
                " in 'from'."
            )
        if layer.input_dim < id_count:
            return (
                f"input_dim is {layer.input_dim}, but '{name}' has {id_count} ids, with 0 for unseen values. Use"
                " input_dim: auto."
            )
    takes_quantities = hasattr(layer, "units") or hasattr(layer, "filters") or layer_type == "Bidirectional"
    if id_count and takes_quantities and is_from_keras(type(layer)):
        return (
            f"'{name}' holds ids, which are no quantities. Put {{type: Embedding, input_dim: auto, output_dim: 16}}"
            " first."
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


def ignored_method_reason(layer: Any) -> str | None:
    """Why a model whose own way of training would never run may not be used."""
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
