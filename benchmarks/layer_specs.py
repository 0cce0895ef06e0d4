"""Layers and blocks as a dlcli config writes them. Every contender builds its model from these."""

FLATTEN = {"type": "Flatten"}
POOL = {"type": "MaxPooling2D"}
POOL_1D = {"type": "MaxPooling1D"}
AVERAGE = {"type": "GlobalAveragePooling2D"}
AVERAGE_1D = {"type": "GlobalAveragePooling1D"}
BATCH_NORM = {"type": "BatchNormalization", "momentum": 0.9}
RELU = {"type": "ReLU"}
POSITIONS = {"type": "PositionEmbedding"}
DIGIT_AS_ROWS = {"type": "Reshape", "target_shape": [28, 28]}


def dense(units, activation="relu"):
    return {"type": "Dense", "units": units, "activation": activation}


def dropout(rate):
    return {"type": "Dropout", "rate": rate}


def conv(filters, activation="relu", kind="Conv2D", kernel_size=3, **options):
    return {"type": kind, "filters": filters, "kernel_size": kernel_size, "activation": activation, **options}


def upsampling_conv(filters, kernel_size=3):
    return conv(filters, kind="Conv2DTranspose", kernel_size=kernel_size, strides=2, padding="same")


def recurrent(kind, units, **options):
    return {"type": kind, "units": units, **options}


def bidirectional(layer):
    return {"type": "Bidirectional", "layer": layer}


def masked_embedding(width):
    return {"type": "Embedding", "input_dim": "auto", "output_dim": width, "mask_zero": True}


def fine_tuned(preset):
    return {"type": "Pretrained", "preset": preset, "trainable": True}


def named(name, layer):
    return layer | {"name": name}


def depthwise_block(filters, strides=1, kernel_size=3):
    """As in MobileNet."""
    options = {"kernel_size": kernel_size, "strides": strides, "padding": "same", "use_bias": False}
    depthwise = {"type": "DepthwiseConv2D", **options}
    pointwise = conv(filters, None, kernel_size=1, use_bias=False)
    return [depthwise, BATCH_NORM, RELU, pointwise, BATCH_NORM, RELU]


def transformer_block(source, name, width, heads, hidden):
    """It reads the layer above, whose name is `source`. Its own last layer is called `name`."""
    attention = {
        "type": "MultiHeadAttention",
        "from": {"query": source, "value": source},
        "num_heads": heads,
        "key_dim": width // heads,
    }
    return [
        named(f"{name}_heard", attention),
        {"type": "Add", "from": [source, f"{name}_heard"]},
        named(f"{name}_middle", {"type": "LayerNormalization"}),
        dense(hidden),
        named(f"{name}_update", dense(width, None)),
        {"type": "Add", "from": [f"{name}_middle", f"{name}_update"]},
        named(name, {"type": "LayerNormalization"}),
    ]


def u_net(widths, classes, convs_a_level=2, upsamples_by_conv=True):
    """`widths` has the filters of each level, from the top to the bottom."""

    def level(filters):
        return [conv(filters, padding="same") for _ in range(convs_a_level)]

    *upper_levels, (_, bottom_filters) = enumerate(widths)
    layers = []
    for depth, filters in upper_levels:
        layers += level(filters)
        layers[-1] = named(f"down_{depth}", layers[-1])
        layers.append(POOL)
    layers += level(bottom_filters)
    for depth, filters in reversed(upper_levels):
        upsampling = upsampling_conv(filters, 2) if upsamples_by_conv else {"type": "UpSampling2D"}
        layers.append(named(f"up_{depth}", upsampling))
        layers.append({"type": "Concatenate", "from": [f"up_{depth}", f"down_{depth}"]})
        layers += level(filters)
    return [*layers, conv(classes, "softmax", kernel_size=1)]
