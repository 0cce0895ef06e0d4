"""What a run keeps in assets/presets.json, to rebuild each pretrained backbone with no network.

Every choice that a run's weights or checkpoint depend on is recorded here.
"""

from typing import Any, TypedDict


class PresetRecord(TypedDict, total=False):
    """One backbone, and how dlcli calls it."""

    backbone: dict[str, Any]  # as Keras serialises it
    freezes_batch_norm: bool  # whether fine-tuning leaves BatchNormalization alone, unless the config asks
    # For text:
    exact_gelu: bool  # whether the exact gelu takes the place of keras-hub's approximate one
    # For images:
    scale: float | list[float]  # with `offset`, from pixels in 0..1 to what the backbone was trained on
    offset: float | list[float]
    has_class_token: bool


Presets = dict[str, PresetRecord]  # by the preset's name

# What a run means that was written before the key was recorded.
_OLDER_RUN_DEFAULTS: PresetRecord = {"freezes_batch_norm": False, "exact_gelu": False, "has_class_token": True}


def with_defaults(record: PresetRecord) -> PresetRecord:
    return _OLDER_RUN_DEFAULTS | record
