"""`Pretrained`: a keras-hub backbone that gives one vector a row."""

import json
import re
from typing import Any

import keras
import numpy as np
from keras import ops

from dlcli import backend
from dlcli.config.document import Key
from dlcli.config.schema import Config
from dlcli.data.columns.text import Text
from dlcli.errors import require_extra, suggest
from dlcli.events import log

Presets = dict[str, dict[str, Any]]  # what rebuilds each backbone with no network; a run keeps it under assets/


def preset_arguments(config: Config, arguments: dict[str, Any], key: Key) -> tuple[str, bool]:
    for name in sorted(arguments.keys() - {"preset", "trainable"}):
        raise config.error(
            (*key, name), f"Pretrained has no argument '{name}'. {suggest(name, ['preset', 'trainable'])}"
        )
    preset, trainable = arguments.get("preset"), arguments.get("trainable", False)
    if not isinstance(preset, str) or not isinstance(trainable, bool):
        raise config.error(key, "expected {type: Pretrained, preset: hf://OWNER/NAME, trainable: true or false}.")
    require_extra("pretrained", "Pretrained", "keras_hub")
    return preset, trainable


def _backbone(preset: str, presets: Presets, download: bool) -> Any:
    with backend.quiet():
        import keras_hub

    if not download:
        saved = presets[preset]["backbone"]
        modules = re.findall(r'"module": ("[^"]*"|null)', json.dumps(saved))
        if not all(
            re.fullmatch(r'"(keras_hub\.src\.models\..*|keras|keras\.initializers)"', module) for module in modules
        ):
            raise ValueError("the run's description of it names no keras-hub backbone")
        return keras.saving.deserialize_keras_object(saved, safe_mode=True)
    log.info(f"Loading {preset}")
    with backend.quiet():
        backbone = keras_hub.models.Backbone.from_preset(preset)
        is_text = isinstance(backbone.input, dict) and "token_ids" in backbone.input
        converter = None if is_text else keras_hub.layers.ImageConverter.from_preset(preset)
    described = keras.saving.serialize_keras_object(backbone)
    described["config"].pop("dtype", None)
    # The converter expects pixels from 0 to 255.
    scale, offset = (getattr(converter, name, None) for name in ("scale", "offset"))
    pixels = {"scale": (np.array(1 / 255 if scale is None else scale) * 255).tolist(), "offset": offset or 0}
    presets[preset] = json.loads(json.dumps({"backbone": described, **pixels}))
    return backbone


def make_pretrained(
    preset: str, trainable: bool, presets: Presets, download: bool, x: Any, text: Text | None, name: str
) -> Any:
    backbone = _backbone(preset, presets, download)
    backbone.trainable = trainable
    mode = {} if trainable else {"training": False}  # a frozen backbone's dropout stays off
    source = keras.Input(x.shape[1:], dtype=x.dtype)
    wanted = backbone.input if isinstance(backbone.input, dict) else {}
    if ("token_ids" in wanted) != bool(text):
        raise ValueError(
            f"{preset} reads {'text' if 'token_ids' in wanted else 'images'}, and this input is something else"
        )
    if text:
        if text.tokenizer != preset or text.bigrams:
            raise ValueError(f"the column '{text.name}' must use the preset's own tokenizer, and no bigrams")
        present = ops.cast(ops.not_equal(source, text.pad_id), "int32")
        fed = {"token_ids": source, "padding_mask": present, "segment_ids": present * 0}
        states = backbone({key: fed[key] for key in wanted}, **mode)
        states = ops.cast(states["sequence_output"] if isinstance(states, dict) else states, "float32")
        weights = ops.expand_dims(ops.cast(present, "float32"), -1)
        return keras.Model(source, ops.sum(states * weights, axis=1) / ops.sum(weights, axis=1), name=name)
    pixels = source * np.float32(np.broadcast_to(presets[preset]["scale"], 3)) + np.float32(
        np.broadcast_to(presets[preset]["offset"], 3)
    )
    states = keras.tree.flatten(backbone(dict.fromkeys(wanted, pixels) or pixels, **mode))[0]
    pooled = ops.mean(states, axis=(1, 2)) if states.ndim == 4 else states[:, 0] if states.ndim == 3 else states
    return keras.Model(source, pooled, name=name)
