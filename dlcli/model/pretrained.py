"""`Pretrained`: a keras-hub backbone that gives one vector a row."""

import json
import re
from typing import Any, Literal

import keras
import numpy as np
from keras import ops

from dlcli import backend
from dlcli.columns.base import TokenSequence
from dlcli.config.document import Key
from dlcli.config.schema import Config
from dlcli.errors import listing, require_extra, suggest
from dlcli.events import log
from dlcli.model import hub, image_size
from dlcli.patches.hub_presets import is_backbone_module
from dlcli.patches.keras_layers import sublayers

# What rebuilds each backbone with no network; a run keeps it under assets/. Every choice that a run's weights or
# checkpoint depend on is recorded here, and a run that lacks a key has the default that the code which reads it gives.
Presets = dict[str, dict[str, Any]]
Trained = Literal["nothing", "all_but_batch_norm", "all"]

ARGUMENTS = ("preset", "trainable", "train_batch_norm")
TEXT_INPUTS = {"token_ids", "padding_mask", "segment_ids"}


def preset_arguments(config: Config, arguments: dict[str, Any], key: Key) -> tuple[str, Trained]:
    """The preset, and which of its layers train."""
    for name in sorted(arguments.keys() - set(ARGUMENTS)):
        raise config.error((*key, name), f"Pretrained has no argument '{name}'. {suggest(name, ARGUMENTS)}")
    preset = arguments.get("preset")
    trainable = arguments.get("trainable", False)
    train_batch_norm = arguments.get("train_batch_norm", False)
    if not isinstance(preset, str) or not isinstance(trainable, bool):
        raise config.error(key, "expected {type: Pretrained, preset: hf://OWNER/NAME, trainable: true or false}.")
    if not isinstance(train_batch_norm, bool):
        raise config.error((*key, "train_batch_norm"), f"expected true or false, found {train_batch_norm!r}.")
    require_extra("pretrained", "Pretrained", "keras_hub")
    if not trainable:
        return preset, "nothing"
    return preset, "all" if train_batch_norm else "all_but_batch_norm"


def make_pretrained(
    preset: str, trained: Trained, presets: Presets, download: bool, x: Any, text: TokenSequence | None, name: str
) -> Any:
    with backend.quiet():
        import keras_hub  # noqa: F401  (it registers the backbones with Keras)

    source = keras.Input(x.shape[1:], dtype=x.dtype)
    if download:
        backbone, presets[preset] = _download(preset, source, text)
    else:
        backbone = _rebuild(presets[preset]["backbone"], source)
    saved = presets[preset]
    backbone.trainable = trained != "nothing"
    if trained == "all_but_batch_norm" and saved.get("freezes_batch_norm", False):
        _freeze_batch_norm(backbone)
    mode = {} if backbone.trainable else {"training": False}  # a frozen backbone's dropout stays off
    if text:
        _check_text(preset, backbone, text)
        return keras.Model(source, _text_vectors(backbone, source, text, saved, mode), name=name)
    return keras.Model(source, _image_vectors(backbone, source, saved, mode), name=name)


def _download(preset: str, source: Any, text: TokenSequence | None) -> tuple[Any, dict[str, Any]]:
    """The backbone, and what the run records about it."""
    log.info(f"Loading {preset}")
    saved: dict[str, Any] = {"freezes_batch_norm": True}
    with backend.quiet():
        backbone = hub.load_backbone(preset)
        _check_inputs(backbone, source, text)
        if text:
            saved["exact_gelu"] = hub.needs_exact_gelu(preset)
        else:
            saved["scale"], saved["offset"] = hub.pixel_scaling(preset)
            saved["has_class_token"] = _has_class_token(backbone)
            backbone = image_size.resized(backbone, tuple(source.shape[1:3]))
    saved["backbone"] = keras.saving.serialize_keras_object(backbone)
    saved["backbone"]["config"].pop("dtype", None)
    return backbone, json.loads(json.dumps(saved))


def _rebuild(described: dict[str, Any], source: Any) -> Any:
    modules = re.findall(r'"module": ("[^"]*"|null)', json.dumps(described))
    if not all(is_backbone_module(module.strip('"')) for module in modules):
        raise ValueError("the run's description of it names no keras-hub backbone")
    # Two layers may use one preset at different sizes.
    config = image_size.sized_config(described["class_name"], described["config"], tuple(source.shape[1:3]))
    return keras.saving.deserialize_keras_object(described | {"config": config}, safe_mode=True)


def _check_inputs(backbone: Any, source: Any, text: TokenSequence | None) -> None:
    names = set(backbone.input) if isinstance(backbone.input, dict) else set()
    reads_text = "token_ids" in names and names <= TEXT_INPUTS
    reads_images = len(backbone.inputs) == 1 and backbone.inputs[0].ndim == 4
    if not reads_text and not reads_images:
        raise ValueError(
            f"{type(backbone).__name__} reads {listing(sorted(names)) or 'something else'}, and Pretrained needs a"
            " backbone that reads one text or one image"
        )
    if reads_text and not text:
        raise ValueError("it reads text, and this input is something else")
    if reads_images and source.ndim != 4:
        raise ValueError("it reads images, and this input is something else")


def _check_text(preset: str, backbone: Any, text: TokenSequence) -> None:
    if text.preset != preset:
        raise ValueError(f"the column '{text.column}' must use the preset's own tokenizer, and no bigrams")
    limit = getattr(backbone, "max_sequence_length", None)
    if limit and text.length > limit:
        raise ValueError(
            f"it reads up to {limit:,} tokens, and the column '{text.column}' has {text.length:,}. Set"
            f" data.columns.{text.column}.max_length to {limit} or less"
        )


def _freeze_batch_norm(backbone: Any) -> None:
    """Otherwise it would normalise by each small batch, and lose the statistics that the other weights rely on."""
    for layer in sublayers(backbone):
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.trainable = False


def _has_class_token(backbone: Any) -> bool:
    return getattr(backbone, "use_class_token", not type(backbone).__name__.startswith("Swin"))


def _text_vectors(backbone: Any, source: Any, text: TokenSequence, saved: dict[str, Any], mode: dict[str, bool]) -> Any:
    """The mean of the tokens' vectors."""
    ids = text.to_tokenizer_ids(ops, source)
    present = ops.cast(ops.not_equal(ids, text.pad_id), "int32")
    known = ops.less(ids, backbone.token_embedding.input_dim)  # a padding id that dlcli added has no vector
    fed = {"token_ids": ops.where(known, ids, 0), "padding_mask": present, "segment_ids": ops.zeros_like(ids)}
    encoder = hub.with_exact_gelu(backbone) if saved.get("exact_gelu", False) else backbone
    states = encoder({key: fed[key] for key in backbone.input}, **mode)
    states = ops.cast(states["sequence_output"] if isinstance(states, dict) else states, "float32")
    weights = ops.expand_dims(ops.cast(present, "float32"), -1)
    return ops.sum(states * weights, axis=1) / ops.sum(weights, axis=1)


def _image_vectors(backbone: Any, source: Any, saved: dict[str, Any], mode: dict[str, bool]) -> Any:
    """The class token's vector, or else the mean over the image."""
    scale = np.float32(np.broadcast_to(saved["scale"], 3))
    offset = np.float32(np.broadcast_to(saved["offset"], 3))
    pixels = source * scale + offset
    fed = dict.fromkeys(backbone.input, pixels) if isinstance(backbone.input, dict) else pixels
    states = keras.tree.flatten(backbone(fed, **mode))[0]
    if states.ndim == 4:  # (batch, height, width, features)
        return ops.mean(states, axis=(1, 2))
    if states.ndim == 3:  # (batch, tokens, features)
        return states[:, 0] if saved.get("has_class_token", True) else ops.mean(states, axis=1)
    return states
