"""Rough sizes of one row's forward pass, from which the plan is made."""

import math
from dataclasses import dataclass

from dlcli.model.footprint import largest_inner_tensor
from dlcli.model.layers import count_parameters
from dlcli.model.node import Node, walk
from dlcli.model.objective import is_ensemble
from dlcli.patches.fast.batch_norm import uses_batch_statistics
from dlcli.patches.keras_layers import sublayers

PIXELS_A_POSITION = 300  # a backbone's weights are used about once for so many of an image's pixels


@dataclass(frozen=True)
class Cost:
    """The work and the memory that one row's forward pass takes."""

    layers: int = 0
    multiplies: int = 0
    weights: int = 0  # that take part in those, so not an embedding's
    activations: int = 0
    recurrent_steps: int = 0
    convolutions: int = 0  # and the other layers that XLA runs slowly on a CPU
    batch_norms: int = 0  # that train
    largest_inner: int = 0  # values in the largest tensor inside a layer, such as an attention matrix


def cost(nodes: list[Node]) -> Cost:
    costs = [_cost_of(node) for node in walk(nodes)]
    return Cost(
        layers=sum(each.layers for each in costs),
        weights=sum(each.weights for each in costs),
        multiplies=sum(each.multiplies for each in costs),
        activations=sum(each.activations for each in costs),
        recurrent_steps=sum(each.recurrent_steps for each in costs),
        convolutions=sum(each.convolutions for each in costs),
        batch_norms=sum(each.batch_norms for each in costs),
        largest_inner=max((each.largest_inner for each in costs), default=0),
    )


def _cost_of(node: Node) -> Cost:
    weights = [weight for weight in node.layer.weights if weight.name != "embeddings"] if node.layer else []
    is_recurrent = any("recurrent" in weight.name for weight in weights)
    kernels = [weight for weight in weights if weight.ndim > 2]
    is_convolutional = any("conv" in kernel.path or "Conv" in node.layer_type for kernel in kernels)
    works_on_images = node.layer_type.endswith(("Pooling2D", "Pooling3D")) or node.layer_type.startswith("Random")
    positions = _positions(node, is_recurrent, is_convolutional)
    return Cost(
        layers=max(1, len(weights) // 2),  # most have a kernel and a bias
        weights=count_parameters(weights),
        multiplies=positions * count_parameters(weights),
        activations=_size(node.tensor.shape[1:]),
        recurrent_steps=positions if is_recurrent else 0,
        convolutions=int(is_convolutional or works_on_images),
        batch_norms=sum(map(uses_batch_statistics, sublayers(node.layer))) if node.layer else 0,
        largest_inner=largest_inner_tensor(node),
    )


def _positions(node: Node, is_recurrent: bool, is_convolutional: bool) -> int:
    """How many times the layer uses each weight."""
    input_shape = node.sources[0].tensor.shape[1:]
    output_shape = node.tensor.shape[1:]
    if node.layer_type == "Pretrained":
        reads_images = is_convolutional or len(input_shape) > 2
        if not reads_images:
            return input_shape[-1]  # once for each token
        pixels = _size(input_shape[:-1])
        return pixels // PIXELS_A_POSITION + 1
    if is_ensemble(node) or _has_weights_for_each_position(node):
        return 1
    return _size(input_shape[:-1] if is_recurrent else output_shape[:-1])


def _has_weights_for_each_position(node: Node) -> bool:
    """An EinsumDense whose output shape names every axis."""
    return node.layer_type == "EinsumDense" and len(node.layer.partial_output_shape) == len(node.tensor.shape[1:])


def _size(shape: tuple[int | None, ...]) -> int:
    return math.prod(length or 1 for length in shape)
