"""The column options that the default models want."""

import importlib.util
from typing import Any

from dlcli.columns.image import DEFAULT_SIZE, Image, holds_pixels
from dlcli.events import log
from dlcli.preparation.encoders import PRETRAINED_SIZE
from dlcli.preparation.survey import Survey
from dlcli.splits.splitter import TRAIN

PRESET = "hf://timm/resnet18.a1_in1k"
MAX_BINNED_FEATURES = 600


def column_defaults(found: Survey) -> dict[str, dict[str, Any]]:
    rows = int((found.assignment == TRAIN).sum())
    inputs = {name: found.types[name] for name in found.features if name not in found.targets}
    numbers = sum(kind == "number" for kind in inputs.values())
    bins = int(min(48, rows / 10, MAX_BINNED_FEATURES / max(numbers, 1)))
    plain = bool(found.reconstructed or found.data.window)
    options: dict[str, dict[str, Any]] = {}
    for name, kind in inputs.items():
        if kind == "number" and bins >= 3 and not plain and not found.options(name).scale:
            options[name] = {"scale": "bins", "bins": bins}
        elif kind == "date" and bins >= 3 and not plain and not found.data.split.order:
            options[name] = {"bins": bins}
        elif kind == "text" and len(inputs) == 1 and not found.options(name).tokenizer:
            options[name] = {"bigrams": True}
        elif kind == "image" and _suits_a_backbone(found, name):
            options[name] = {"size": PRETRAINED_SIZE, "channels": 3}
    return options


def _suits_a_backbone(found: Survey, name: str) -> bool:
    """Photos, with one label each. A network trained from nothing needs far more of them than people have."""
    if any(found.types.get(target) in ("mask", "image", None) for target in found.targets) or found.options(name).size:
        return False
    if (
        holds_pixels(found.table.chunks[0][name])
        or Image.fit(found.fitting(name, found.assignment == TRAIN)).size != [DEFAULT_SIZE] * 2
    ):
        return False
    if not (available := importlib.util.find_spec("keras_hub") is not None):
        log.warning(f"'{name}' holds photos, for which the 'pretrained' extra gives a much better default model")
    return available
