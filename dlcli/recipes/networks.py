"""The layers of each default model."""

import importlib.util
import math
from typing import Any

from dlcli.columns.inputs import Input
from dlcli.columns.text import Text
from dlcli.encoding.encoding import Encoding
from dlcli.preparation.encoders import PRETRAINED_SIZE
from dlcli.recipes.columns import PRESET
from dlcli.targets.base import Target

Layers = list[dict[str, Any]]


def layer(kind: str, **arguments: Any) -> dict[str, Any]:
    return {"type": kind, **{name.rstrip("_"): value for name, value in arguments.items() if value is not None}}


def takes_backbone(item: Input) -> bool:
    return (
        item.columns[0].type == "image"
        and item.shape == (PRETRAINED_SIZE, PRETRAINED_SIZE, 3)
        and bool(importlib.util.find_spec("keras_hub"))
    )


def tower(item: Input, width: int) -> Layers:
    """From one input to one vector a row."""
    if item.id_count:
        embedding = layer("Embedding", input_dim="auto", output_dim=width if isinstance(item.columns[0], Text) else 16)
        pooling = [layer("GlobalAveragePooling1D") if len(item.shape) == 1 else layer("Flatten")]
        return [embedding, *(pooling if item.shape else [])]
    if takes_backbone(item):
        return [layer("Pretrained", preset=PRESET, trainable=False), layer("LayerNormalization")]
    if len(item.shape) > 3 or (len(item.shape) > 1 and min(item.shape[:-1]) < 8):
        return [layer("Flatten")]
    return convolutions(item) if len(item.shape) > 1 else []


def convolutions(item: Input) -> Layers:
    axes, size = len(item.shape) - 1, min(item.shape[:-1])
    layers = [layer("RandomFlip", mode="horizontal")] if item.columns[0].type == "image" and item.shape[-1] == 3 else []
    for stage in range(max(2, min(5, int(math.log2(size / 3.5))) if size > 28 else 2)):
        layers += [
            layer(
                f"Conv{axes}D",
                filters=min(32 << stage, 128),
                kernel_size=3 if axes == 2 else 5,
                padding="valid" if 16 < size <= 28 else "same",
                activation="relu",
            ),
            layer(f"MaxPooling{axes}D", pool_size=2),
        ]
    return [*layers, layer("Flatten"), layer("Dropout", rate=0.25), layer("Dense", units=128, activation="relu")]


def ensemble(members: int, width: int, depth: int, activation: str) -> Layers:
    """Several small networks side by side. Each has its own loss, and Head averages their predictions."""
    layers: Layers = []
    for index in range(depth):
        equation = "bkd,kdh->bkh" if index else "bd,dkh->bkh"
        layers.append(
            layer(
                "EinsumDense", equation=equation, output_shape=[members, width], bias_axes="kh", activation=activation
            )
        )
    return layers


def forecaster(encoding: Encoding, width: int) -> Layers:
    """Predicts the change from the last value: by a linear path beside a small network."""
    past = encoding.inputs[0]
    layers = [
        layer("Cropping1D", name="latest", from_=past.name, cropping=[past.shape[0] - 1, 0]),
        layer("Subtract", from_=[past.name, "latest"]),
        layer("Flatten", name="changes"),
        layer("Flatten", name="levels", from_="latest"),
        *(layer("Flatten", name=f"{item.key}_vector", from_=item.name) for item in encoding.inputs[1:]),
        layer(
            "Concatenate",
            name="joined",
            from_=["changes", "levels", *(f"{item.key}_vector" for item in encoding.inputs[1:])],
        ),
        layer("Dense", units=width, activation="tanh"),
        layer("Dropout", name="patterns", rate=0.1),
        layer("Concatenate", name="trunk", from_=["joined", "patterns"]),
    ]
    places = {
        column.name: sum(len(other.features()) for other in past.floats[:index])
        for index, column in enumerate(past.floats)
    }
    for target in encoding.targets:
        head = layer("Head", name=f"{target.key}_change", from_="trunk", target=target.name, kernel_initializer="zeros")
        layers += (
            [head]
            if target.name not in places
            else [
                head,
                layer("ops.take", name=f"{target.key}_last", from_="levels", indices=[places[target.name]], axis=1),
                layer("Add", name=f"{target.key}_next", from_=[head["name"], f"{target.key}_last"], target=target.name),
            ]
        )
    return layers


def autoencoder(item: Input) -> Layers:
    size = math.prod(item.shape)
    wide, code = min(256, max(32, 4 * size)), max(1, min(32, size // 3))
    flatten = [layer("Flatten")] if len(item.shape) > 1 else []
    return [
        *flatten,
        layer("Dense", units=wide, activation="relu"),
        layer("Dense", name="code", units=code),
        layer("Dense", units=wide, activation="relu"),
    ]


def u_net(item: Input, target: Target) -> Layers:
    """Keeps a vector for each pixel or step."""
    layers = [layer("Embedding", input_dim="auto", output_dim=32)] if item.id_count else []
    sizes = target.shape[:-1]
    axes, depth = (
        len(sizes),
        max(
            level for level in range(4) if all(size % 2**level == 0 and size >> level >= min(size, 4) for size in sizes)
        ),
    )

    def convolution(level: int, name: str | None = None) -> dict[str, Any]:
        return layer(
            f"Conv{axes}D", name=name, filters=16 << level, kernel_size=3, padding="same", activation="relu", repeat=2
        )

    for level in range(depth):
        layers += [convolution(level, f"down{level}"), layer(f"MaxPooling{axes}D", pool_size=2)]
    layers.append(convolution(depth))
    for level in reversed(range(depth)):
        layers += [
            layer(f"UpSampling{axes}D", name=f"up{level}", size=2),
            layer("Concatenate", from_=[f"up{level}", f"down{level}"]),
            convolution(level),
        ]
    return layers
