"""Layers that Keras would accept, but that would quietly spoil a run."""

from typing import Any

from dlcli.data.inputs import Input
from dlcli.data.targets import Target

_MIXING = ("MixUp", "CutMix")
_MOVING = ("Flip", "Rotation", "Translation", "Zoom", "Crop", "Shear", "Perspective", "ElasticTransform")


def objection(layer: Any, origin: Input | None, targets: list[Target]) -> str | None:
    """`origin` is the input whose values reach the layer with no weights between."""
    kind, ids = type(layer).__name__, origin.id_count if origin else None
    if kind in _MIXING:
        return f"{kind} would blend the images but not their labels. Remove it."
    moves = kind in ("RandAugment", "AugMix") or kind.removeprefix("Random") in _MOVING
    if moves and (dense := [target.name for target in targets if target.kind == "mask" or target.is_picture]):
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
    if kind in ("Discretization", "IntegerLookup", "StringLookup") and not any(
        layer.get_config().get(key) for key in ("bin_boundaries", "vocabulary")
    ):
        return f"{kind} has nothing to go by. Give its values, or use data.columns: 'scale: bins' or 'encode: ids'."
    if not origin:
        return None
    if (
        kind == "Rescaling"
        and origin.columns[0].type == "image"
        and isinstance(layer.scale, float)
        and layer.scale < 0.01
    ):
        return "images already arrive as floats from 0 to 1, so this would shrink them to nothing. Remove it."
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
        and type(layer).__module__.startswith("keras.")
    ):
        return (
            f"'{origin.name}' holds ids, which are no quantities. Put {{type: Embedding, input_dim: auto, output_dim:"
            " 16} first."
        )
    return None
