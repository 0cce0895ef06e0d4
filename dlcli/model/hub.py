"""Loads a preset through keras-hub, and restores what its converters leave out of a Hugging Face model.

Tests hold the results to PyTorch's.
"""

from typing import Any

import keras
import numpy as np

from dlcli.patches import hub_presets

PREPROCESSOR_FILE = "preprocessor_config.json"
# The converters of these families never read the model's own LayerNormalization epsilon, which is under this key.
EPSILON_KEYS = {"vit": "layer_norm_eps", "llama": "rms_norm_eps"}
# keras-hub builds these families with gelu and absolute positions, whatever the model's config says.
GELU_FAMILIES = ("bert", "distilbert", "roberta", "xlm-roberta", "gpt2", "vit", "deit", "dinov2")
ACTIVATION_KEYS = ("hidden_act", "activation", "activation_function")
ROBERTA_FIRST_POSITION = 2  # the rows before it in the table are for padding


def load_backbone(preset: str) -> Any:
    import keras_hub

    config = hub_presets.read_json(preset)
    family = config.get("model_type", "")
    _refuse_variants(config)
    options = {}
    if family in EPSILON_KEYS and EPSILON_KEYS[family] in config:
        options["layer_norm_epsilon"] = config[EPSILON_KEYS[family]]
    backbone = keras_hub.models.Backbone.from_preset(preset, **options)
    if family == "roberta":
        _add_token_type(backbone, preset)
    return backbone


def _refuse_variants(config: dict[str, Any]) -> None:
    """Refuse a model that would load, and then compute something other than it was trained to."""
    family = config.get("model_type")
    if config.get("is_encoder_decoder"):
        raise ValueError(f"{family} is an encoder with a decoder, and Pretrained needs a backbone that reads one input")
    if family not in GELU_FAMILIES:
        return
    for key in ACTIVATION_KEYS:
        if "gelu" not in config.get(key, "gelu"):
            raise ValueError(f"its {key} is {config[key]}, and keras-hub only has {family} with gelu")
    positions = config.get("position_embedding_type", "absolute")
    if positions != "absolute":
        raise ValueError(f"its positions are {positions}, and keras-hub only has {family} with absolute ones")


def _add_token_type(backbone: Any, preset: str) -> None:
    """RoBERTa adds one learnt vector to every token. keras-hub has no weight for it, so it joins the positions."""
    positions, token_types = hub_presets.read_tensors(
        preset, "embeddings.position_embeddings.weight", "embeddings.token_type_embeddings.weight"
    )
    table = hub_presets.roberta_position_table(backbone)
    table.assign(positions[ROBERTA_FIRST_POSITION:] + token_types[0])


def needs_exact_gelu(preset: str) -> bool:
    """keras-hub's BERT has the tanh form of gelu, where transformers has the exact one."""
    config = hub_presets.read_json(preset)
    return config.get("model_type") == "bert" and config.get("hidden_act", "gelu") == "gelu"


def with_exact_gelu(backbone: Any) -> Any:
    """The same layers as a plain model, which saves their activation where a backbone would not."""
    hub_presets.set_feedforward_activation(backbone, keras.activations.gelu)
    return keras.Model(backbone.input, backbone.output, name=backbone.name, trainable=backbone.trainable)


def pixel_scaling(preset: str) -> tuple[Any, Any]:
    """The scale and the offset that turn pixels from 0 to 1 into what the backbone was trained on."""
    import keras_hub

    if "model_type" in hub_presets.read_json(preset):
        if not hub_presets.has_file(preset, PREPROCESSOR_FILE):
            raise ValueError(f"it has no {PREPROCESSOR_FILE}, which says how to normalise its pixels")
        return _processor_scaling(hub_presets.read_json(preset, PREPROCESSOR_FILE))
    converter = keras_hub.layers.ImageConverter.from_preset(preset)
    if converter is None:
        raise ValueError("it does not say how to normalise its pixels")
    scale = 1 if converter.scale is None else converter.scale  # of pixels from 0 to 255
    return (np.array(scale) * 255).tolist(), converter.offset or 0


def _processor_scaling(processor: dict[str, Any]) -> tuple[Any, Any]:
    scale = 255
    if processor.get("do_rescale", True):
        scale *= processor.get("rescale_factor", 1 / 255)
    if not processor.get("do_normalize", True):
        return scale, 0
    if "image_mean" not in processor or "image_std" not in processor:
        raise ValueError(f"its {PREPROCESSOR_FILE} has no image_mean or no image_std to normalise its pixels with")
    mean = np.array(processor["image_mean"])
    std = np.array(processor["image_std"])
    return (scale / std).tolist(), (-mean / std).tolist()
