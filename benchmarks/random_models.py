"""Seeded random workloads, so that there are always some that nobody has tuned for."""

import math
import random

from arithmetic import count_layers, training_flops
from layer_specs import (
    AVERAGE,
    AVERAGE_1D,
    BATCH_NORM,
    DIGIT_AS_ROWS,
    FLATTEN,
    POSITIONS,
    RELU,
    bidirectional,
    conv,
    dense,
    depthwise_block,
    dropout,
    masked_embedding,
    named,
    recurrent,
    transformer_block,
    u_net,
    upsampling_conv,
)
from workload_data import SOURCES
from workloads import INTENTS, ONE_NUMBER, TEN_CLASSES, Workload

BATCH_SIZES = (16, 32, 32, 64, 64, 128, 256)
OPTIMIZERS = (
    {"type": "Adam"},
    {"type": "Adam"},
    {"type": "AdamW"},
    {"type": "RMSprop"},
    {"type": "SGD", "learning_rate": 0.01, "momentum": 0.9},
)

# What a step of plain `fit` takes on two cores, roughly. It sizes the rows.
EPOCH_SECONDS = 1.0
SECONDS_A_STEP = 5e-4
SECONDS_A_LAYER = 5e-5
SECONDS_A_RECURRENT_STEP = 8e-5
SECONDS_AN_ACTIVATION = 1.5e-9
FLOPS = 130e9
FEWEST_STEPS = 4


def random_workloads(count: int, seed: int) -> list[Workload]:
    """The families come in turn. A larger count only adds to the list."""
    return [_workload(seed, number) for number in range(count)]


def _workload(seed, number):
    rng = random.Random(f"{seed} {number}")
    families = list(FAMILIES)
    family = families[number % len(families)]
    data, layers = FAMILIES[family](rng)
    batch_size = rng.choice(BATCH_SIZES)
    rows = _rows_for_an_epoch(layers, SOURCES[data], batch_size)
    return Workload(f"{family}-{seed}-{number}", data, rows, batch_size, layers, rng.choice(OPTIMIZERS))


def _rows_for_an_epoch(layers, source, batch_size):
    counts = count_layers(layers, source.shape)
    overhead = SECONDS_A_STEP + SECONDS_A_LAYER * len(layers)
    overhead += SECONDS_A_RECURRENT_STEP * sum(count.steps for count in counts)
    seconds_a_row = training_flops(layers, source.shape) / FLOPS
    seconds_a_row += SECONDS_AN_ACTIVATION * sum(math.prod(count.shape) for count in counts)
    steps = round(EPOCH_SECONDS / (overhead + batch_size * seconds_a_row))
    return min(max(steps, FEWEST_STEPS) * batch_size, source.most_rows)


def _maybe(rng, chance, *layers):
    return list(layers) if rng.random() < chance else []


def _recurrent_stack(rng):
    kind = rng.choice(("LSTM", "GRU", "SimpleRNN"))
    direction = rng.choice(("forwards", "forwards", "backwards", "both"))
    depth = rng.choice((1, 1, 2, 3))
    layers = []
    for number in range(1, depth + 1):
        layer = recurrent(kind, rng.choice((16, 32, 50, 64, 100, 128)))
        if rng.random() < 0.3:
            layer["dropout"] = 0.2
        if number < depth:
            layer["return_sequences"] = True
        elif direction == "backwards":
            layer["go_backwards"] = True
        layers.append(bidirectional(layer) if direction == "both" else layer)
        layers += _maybe(rng, 0.3, dropout(0.2))
    return layers


def _recurrent(rng):
    if rng.random() < 0.5:
        return "sensors", [*_recurrent_stack(rng), ONE_NUMBER]
    return "digits", [DIGIT_AS_ROWS, *_recurrent_stack(rng), TEN_CLASSES]


def _masked(rng):
    return "questions", [masked_embedding(rng.choice((32, 64, 100, 128))), *_recurrent_stack(rng), INTENTS]


def _conv_stages(rng, axes, size):
    """Each stage may halve the size, by a stride or by pooling."""
    filters = rng.choice((8, 16, 24, 32)) * (2 if axes == 1 else 1)
    is_normalised = rng.random() < 0.4
    later_kind = rng.choice(("Conv", "Conv", "SeparableConv"))
    layers = []
    for stage in range(rng.randint(2, 4)):
        shrinking = rng.choice(("stride", "Max", "Max", "Average", None)) if size >= 6 else None
        layer = conv(
            filters,
            activation=None if is_normalised else "relu",
            kind=f"{later_kind if stage else 'Conv'}{axes}D",
            kernel_size=rng.choice((3, 3, 5, 7) if axes == 1 or not stage else (1, 3, 3, 3, 5)),
            strides=2 if shrinking == "stride" else 1,
            padding=rng.choice(("same", "valid")) if size >= 14 else "same",
        )
        layers.append(layer)
        if is_normalised:
            layers += [BATCH_NORM, RELU]
        if shrinking in ("Max", "Average"):
            layers.append({"type": f"{shrinking}Pooling{axes}D", "pool_size": 2})
        if layer["padding"] == "valid":
            size -= layer["kernel_size"] - 1
        if shrinking:
            size //= 2
            filters = min(2 * filters, 128)
    return layers


def _conv1d(rng):
    layers = [*_conv_stages(rng, axes=1, size=SOURCES["sensors"].shape[0]), rng.choice((AVERAGE_1D, FLATTEN))]
    return "sensors", [*layers, *_maybe(rng, 0.5, dense(64)), ONE_NUMBER]


def _conv2d(rng):
    data = rng.choice(("digits", "photos"))
    layers = [*_conv_stages(rng, axes=2, size=SOURCES[data].shape[0]), rng.choice((AVERAGE, FLATTEN))]
    return data, [*layers, *_maybe(rng, 0.5, dense(rng.choice((64, 128))), dropout(0.3)), TEN_CLASSES]


def _depthwise(rng):
    filters = rng.choice((16, 24, 32))
    layers = [conv(filters, None, strides=rng.choice((1, 2)), padding="same", use_bias=False), BATCH_NORM, RELU]
    for _ in range(rng.randint(1, 4)):
        strides = rng.choice((1, 2))
        filters *= strides
        layers += depthwise_block(filters, strides, kernel_size=rng.choice((3, 3, 5)))
    return rng.choice(("digits", "photos")), [*layers, AVERAGE, TEN_CLASSES]


def _transposed(rng):
    filters = rng.choice((8, 16, 32))
    widths = [filters, 2 * filters][: rng.randint(1, 2)]
    is_normalised = rng.random() < 0.3
    encoder = [conv(width, kernel_size=rng.choice((3, 5)), strides=2, padding="same") for width in widths]
    decoder = [upsampling_conv(width, rng.choice((2, 3, 4))) for width in reversed(widths)]
    layers = []
    for layer in encoder + decoder:
        layers += [layer, BATCH_NORM] if is_normalised else [layer]
    return "digits_to_rebuild", [*layers, conv(1, "sigmoid", padding="same")]


def _unet(rng):
    filters = rng.choice((8, 12, 16, 32))
    widths = [filters * 2**level for level in range(rng.randint(2, 4))]
    return "digits_on_photos", u_net(widths, 11, convs_a_level=rng.randint(1, 2), upsamples_by_conv=rng.random() < 0.5)


def _attention(rng):
    width = rng.choice((32, 64, 96, 128))
    heads = rng.choice((1, 2, 4, 8))
    hidden = width * rng.choice((1, 2, 4))
    layers = [masked_embedding(width), named("block0", POSITIONS)]
    for number in range(rng.randint(1, 3)):
        layers += transformer_block(f"block{number}", f"block{number + 1}", width, heads, hidden)
    return "questions", [*layers, AVERAGE_1D, *_maybe(rng, 0.5, dropout(0.1)), INTENTS]


def _dense(rng):
    activation = rng.choice(("relu", "relu", "tanh", "gelu"))
    after_each = [*_maybe(rng, 0.3, BATCH_NORM), *_maybe(rng, 0.4, dropout(0.2))]
    layers = []
    for _ in range(rng.randint(1, 4)):
        layers += [dense(rng.choice((32, 64, 100, 128, 256, 512)), activation), *after_each]
    if rng.random() < 0.5:
        return "made_up_table", [*layers, TEN_CLASSES]
    return "digits", [FLATTEN, *layers, TEN_CLASSES]


FAMILIES = {
    "recurrent": _recurrent,
    "conv2d": _conv2d,
    "masked": _masked,
    "conv1d": _conv1d,
    "attention": _attention,
    "dense": _dense,
    "depthwise": _depthwise,
    "transposed": _transposed,
    "unet": _unet,
}
