"""Each layer's shapes and multiply-adds for one row, counted from the specs."""

import math
from dataclasses import dataclass, replace

GATES = {"SimpleRNN": 1, "GRU": 3, "LSTM": 4}
SHAPE_KEEPERS = (
    "Add",
    "BatchNormalization",
    "Dropout",
    "LayerNormalization",
    "PositionEmbedding",
    "RandomFlip",
    "RandomTranslation",
    "ReLU",
)


@dataclass(frozen=True)
class Count:
    """One layer's forward pass on one row."""

    shape: tuple[int, ...]  # of its output
    multiply_adds: int = 0
    on_input: int = 0  # those of them that read the layer's input
    steps: int = 0  # of a recurrent layer, in all its directions


def sources_of(layer):
    """The names of the layers that it reads; none if it reads the one above."""
    wiring = layer.get("from", [])
    return list(wiring.values()) if isinstance(wiring, dict) else wiring


def count_layers(layers, input_shape):
    counts = []
    named_shapes = {}
    shape = tuple(input_shape)
    for layer in layers:
        shapes = [named_shapes[name] for name in sources_of(layer)] or [shape]
        counts.append(_count(layer, shapes))
        shape = counts[-1].shape
        named_shapes[layer.get("name")] = shape
    return counts


def training_flops(layers, input_shape):
    """For one row: the forward pass and two products backwards, but no gradient for the data."""
    counts = count_layers(layers, input_shape)
    multiply_adds = 3 * sum(count.multiply_adds for count in counts)
    if layers[0]["type"] != "Embedding":  # which learns from that gradient
        multiply_adds -= next(count.on_input for count in counts if count.multiply_adds)
    return 2 * multiply_adds


def _count(layer, shapes):
    kind = layer["type"]
    shape = shapes[0]
    *positions, width = shape
    if kind in SHAPE_KEEPERS:
        return Count(shape)
    if kind in GATES:
        return _recurrent(layer, shape)
    if "Conv" in kind:
        return _convolution(layer, shape)
    match kind:
        case "Dense":
            products = math.prod(shape) * layer["units"]
            return Count((*positions, layer["units"]), products, products)
        case "Bidirectional":
            one = _recurrent(layer["layer"], shape)
            return Count((*one.shape[:-1], 2 * one.shape[-1]), 2 * one.multiply_adds, 2 * one.on_input, 2 * one.steps)
        case "MultiHeadAttention":
            return Count(shape, _attention(shape[0], width, layer["num_heads"] * layer["key_dim"]))
        case "Pretrained":
            return _minilm(shape[0]) if len(shape) == 1 else _resnet18(shape)
        case "Embedding":
            return Count((*shape, layer["output_dim"]))
        case "Flatten":
            return Count((math.prod(shape),))
        case "Reshape":
            return Count(tuple(layer["target_shape"]))
        case "Concatenate":
            return Count((*positions, sum(each[-1] for each in shapes)))
        case "MaxPooling1D" | "MaxPooling2D" | "AveragePooling1D" | "AveragePooling2D":
            return Count((*(size // 2 for size in positions), width))
        case "GlobalAveragePooling1D" | "GlobalAveragePooling2D":
            return Count((width,))
        case "UpSampling2D":
            return Count((*(2 * size for size in positions), width))
    raise ValueError(f"arithmetic.py cannot count a {kind}.")


def _recurrent(layer, shape):
    steps, width = shape
    units = layer["units"]
    gate_values = steps * GATES[layer["type"]] * units
    output = (steps, units) if layer.get("return_sequences") else (units,)
    return Count(output, gate_values * (width + units), gate_values * width, steps)


def _convolution(layer, shape):
    kind = layer["type"]
    *positions, channels = shape
    kernel = layer["kernel_size"]
    stride = layer.get("strides", 1)
    filters = layer.get("filters", channels)
    taps = kernel ** len(positions)
    if kind.endswith("Transpose"):
        products = math.prod(shape) * taps * filters
        return Count((*(size * stride for size in positions), filters), products, products)
    lost = 0 if layer.get("padding") == "same" else kernel - 1
    sizes = [math.ceil((size - lost) / stride) for size in positions]
    read = math.prod(sizes) * taps * channels
    if kind.startswith("Depthwise"):
        return Count((*sizes, filters), read, read)
    if kind.startswith("Separable"):
        return Count((*sizes, filters), read + math.prod(sizes) * channels * filters, read)
    return Count((*sizes, filters), read * filters, read * filters)


def _attention(tokens, width, inner_width):
    projections = 4 * tokens * width * inner_width
    return projections + 2 * tokens * tokens * inner_width


def _minilm(tokens):
    blocks = 6
    width = 384
    feed_forward = 2 * tokens * width * 4 * width
    return Count((width,), blocks * (_attention(tokens, width, width) + feed_forward))


def _resnet18(shape):
    def conv(shape, filters, kernel_size, strides=1):
        layer = {"type": "Conv2D", "filters": filters, "kernel_size": kernel_size, "strides": strides}
        return _convolution(layer | {"padding": "same"}, shape)

    stem = conv(shape, 64, 7, strides=2)
    shape = conv(stem.shape, 64, 3, strides=2).shape  # as its pooling leaves it
    total = stem.multiply_adds
    for filters, strides in ((64, 1), (128, 2), (256, 2), (512, 2)):
        first = conv(shape, filters, 3, strides)
        total += first.multiply_adds + 3 * conv(first.shape, filters, 3).multiply_adds
        if strides > 1:
            total += conv(shape, filters, 1, strides).multiply_adds  # the shortcut
        shape = first.shape
    return replace(stem, shape=(512,), multiply_adds=total)
