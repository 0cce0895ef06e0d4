"""What keras-hub keeps private: a preset's own files, and the parts of its backbones.

keras-hub is optional, and slow to import, so each function imports what it needs.
"""

import re
from typing import Any

_BACKBONE_MODULES = re.compile(r"keras_hub\.src\.models\..*|keras|keras\.initializers")


def read_json(preset: str, file: str = "config.json") -> dict[str, Any]:
    from keras_hub.src.utils.preset_utils import load_json

    return load_json(preset, file)


def has_file(preset: str, file: str) -> bool:
    from keras_hub.src.utils.preset_utils import check_file_exists

    return check_file_exists(preset, file)


def read_tensors(preset: str, *names: str) -> list[Any]:
    """From a Hugging Face model's safetensors files, by their names there less the model's own prefix."""
    from keras_hub.src.utils.transformers.safetensor_utils import SafetensorLoader

    with SafetensorLoader(preset) as loader:
        return [loader.get_tensor(name) for name in names]


def is_backbone_module(module: str) -> bool:
    """Whether a serialized backbone may name this module."""
    return bool(_BACKBONE_MODULES.fullmatch(module))


def roberta_position_table(backbone: Any) -> Any:
    return backbone.embeddings.position_embedding.position_embeddings


def is_position_table(weight: Any) -> bool:
    """Of a vision transformer."""
    return "position" in weight.path


def set_feedforward_activation(backbone: Any, activation: Any) -> None:
    """In each encoder of a text backbone: both what it computes, and what it saves."""
    for encoder in backbone.transformer_layers:
        encoder.activation = activation
        encoder._feedforward_intermediate_dense.activation = activation
