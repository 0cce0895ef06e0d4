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
from dlcli.config.fields import Arguments, LocatedSection
from dlcli.errors import listing, require_extra, suggest
from dlcli.events import log
from dlcli.model import hub, image_size
from dlcli.model.presets import PresetRecord, Presets, with_defaults
from dlcli.patches.hub_presets import is_backbone_module
from dlcli.patches.keras_layers import sublayers

Trained = Literal["nothing", "all_but_batch_norm", "all"]

ARGUMENTS = ("preset", "trainable", "train_batch_norm")
TEXT_INPUTS = {"token_ids", "padding_mask", "segment_ids"}


def preset_arguments(config: LocatedSection, arguments: Arguments, key: Key) -> tuple[str, Trained]:
    """The preset, and which of its layers train."""
    if unknown := arguments.keys() - set(ARGUMENTS):
        name = min(unknown)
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
    if train_batch_norm:
        return preset, "all"
    return preset, "all_but_batch_norm"


class BackboneLoader:
    """Rebuilds backbones from a run's presets. Given None, it downloads them, and records their presets."""

    def __init__(self, saved: Presets | None) -> None:
        self.downloads = saved is None
        self.presets: Presets = saved or {}

    def load(self, preset: str, keras_input: Any, text: TokenSequence | None) -> tuple[Any, PresetRecord]:
        """The backbone, and how to call it."""
        if self.downloads:
            backbone, self.presets[preset] = _download(preset, keras_input, text)
        else:
            backbone = _rebuild(self.presets[preset]["backbone"], keras_input)
        return backbone, with_defaults(self.presets[preset])


def make_pretrained(
    loader: BackboneLoader, preset: str, trained: Trained, x: Any, text: TokenSequence | None, name: str
) -> Any:
    with backend.quiet():
        import keras_hub  # noqa: F401  (it registers the backbones with Keras)

    keras_input = keras.Input(x.shape[1:], dtype=x.dtype)
    backbone, record = loader.load(preset, keras_input, text)
    backbone.trainable = trained != "nothing"
    if trained == "all_but_batch_norm" and record["freezes_batch_norm"]:
        _freeze_batch_norm(backbone)
    call_options = {} if backbone.trainable else {"training": False}  # a frozen backbone's dropout stays off
    if text:
        _check_text(preset, backbone, text)
        vectors = _text_vectors(backbone, keras_input, text, record, call_options)
    else:
        vectors = _image_vectors(backbone, keras_input, record, call_options)
    return keras.Model(keras_input, vectors, name=name)


def _download(preset: str, keras_input: Any, text: TokenSequence | None) -> tuple[Any, PresetRecord]:
    """The backbone, and what the run records about it."""
    log.info(f"Loading {preset}")
    record: PresetRecord = {"freezes_batch_norm": True}
    with backend.quiet():
        backbone = hub.load_backbone(preset)
        _check_inputs(backbone, keras_input, text)
        if text:
            record["exact_gelu"] = hub.needs_exact_gelu(preset)
        else:
            record["scale"], record["offset"] = hub.pixel_scaling(preset)
            record["has_class_token"] = _has_class_token(backbone)
            backbone = image_size.resized(backbone, tuple(keras_input.shape[1:3]))
    record["backbone"] = keras.saving.serialize_keras_object(backbone)
    record["backbone"]["config"].pop("dtype", None)  # so that it follows the precision that it is rebuilt under
    return backbone, json.loads(json.dumps(record))  # as it will be read back


def _rebuild(serialized: dict[str, Any], keras_input: Any) -> Any:
    modules = re.findall(r'"module": ("[^"]*"|null)', json.dumps(serialized))
    if not all(is_backbone_module(module.strip('"')) for module in modules):
        raise ValueError("the run's description of it names no keras-hub backbone")
    # Two layers may use one preset at different sizes.
    config = image_size.sized_config(serialized["class_name"], serialized["config"], tuple(keras_input.shape[1:3]))
    return keras.saving.deserialize_keras_object(serialized | {"config": config}, safe_mode=True)


def _check_inputs(backbone: Any, keras_input: Any, text: TokenSequence | None) -> None:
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
    if reads_images and keras_input.ndim != 4:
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


def _text_vectors(
    backbone: Any, keras_input: Any, text: TokenSequence, record: PresetRecord, call_options: dict[str, bool]
) -> Any:
    """The mean of the tokens' vectors."""
    ids = text.to_tokenizer_ids(ops, keras_input)
    present = ops.cast(ops.not_equal(ids, text.pad_id), "int32")
    has_vector = ops.less(ids, backbone.token_embedding.input_dim)  # a padding id that dlcli added has none
    inputs = {"token_ids": ops.where(has_vector, ids, 0), "padding_mask": present, "segment_ids": ops.zeros_like(ids)}
    encoder = hub.with_exact_gelu(backbone) if record["exact_gelu"] else backbone
    states = encoder({key: inputs[key] for key in backbone.input}, **call_options)
    if isinstance(states, dict):
        states = states["sequence_output"]
    states = ops.cast(states, "float32")  # (batch, tokens, features)
    weights = ops.expand_dims(ops.cast(present, "float32"), -1)
    return ops.sum(states * weights, axis=1) / ops.sum(weights, axis=1)


def _image_vectors(backbone: Any, keras_input: Any, record: PresetRecord, call_options: dict[str, bool]) -> Any:
    """The class token's vector, or else the mean over the image."""
    scale = np.float32(np.broadcast_to(record["scale"], 3))
    offset = np.float32(np.broadcast_to(record["offset"], 3))
    pixels = keras_input * scale + offset
    inputs = dict.fromkeys(backbone.input, pixels) if isinstance(backbone.input, dict) else pixels
    states = keras.tree.flatten(backbone(inputs, **call_options))[0]
    if states.ndim == 4:  # (batch, height, width, features)
        return ops.mean(states, axis=(1, 2))
    if states.ndim == 3:  # (batch, tokens, features)
        return states[:, 0] if record["has_class_token"] else ops.mean(states, axis=1)
    return states
