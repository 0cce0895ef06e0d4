"""The PyTorch module for each layer spec, with Keras's initial weights. Images have their channels on axis 1."""

import math

import torch
from torch import nn
from torch.nn import functional
from torch_recurrent import KINDS, BothDirections, OneDirection

ACTIVATIONS = {"relu": lambda: nn.ReLU(inplace=True), "gelu": nn.GELU, "tanh": nn.Tanh, "sigmoid": nn.Sigmoid}


class Apply(nn.Module):
    """A function as a module."""

    def __init__(self, function):
        super().__init__()
        self.forward = function


class SelfAttention(nn.Module):
    """Keras's MultiHeadAttention, where the query is the value."""

    def __init__(self, width, heads, head_width):
        super().__init__()
        self.heads = heads
        self.project = _glorot(nn.Linear(width, 3 * heads * head_width))
        self.output = _glorot(nn.Linear(heads * head_width, width))

    def forward(self, x, _value, mask):
        query, key, value = self.project(x).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        visible = None if mask is None else mask[:, None, None]
        heard = functional.scaled_dot_product_attention(query, key, value, visible)  # (batch, heads, steps, width)
        return self.output(heard.transpose(1, 2).flatten(2))


class PositionEmbedding(nn.Module):
    """As in dlcli, the table's row 0 is for padding."""

    def __init__(self, steps, width):
        super().__init__()
        self.table = nn.Parameter(torch.empty(steps + 1, width).uniform_(-0.05, 0.05))

    def forward(self, x):
        return x + self.table[1 : x.shape[1] + 1]


class AsImage(nn.Module):
    """Runs a 2D module on (batch, steps, channels), which in memory is a channels-last image of height 1."""

    def __init__(self, module):
        super().__init__()
        self.module = module

    def forward(self, x):
        return self.module(x[:, None].permute(0, 3, 1, 2)).permute(0, 2, 3, 1).squeeze(1)


def make_module(spec, shape):
    """`shape` is that of one row of the layer's input, as Keras has it: with the channels last."""
    kind = spec["type"]
    width = shape[-1]
    if kind in KINDS:
        return OneDirection(spec, width, spec.get("go_backwards", False))
    if "Conv" in kind:
        module = _activated(_convolution(spec, width), spec)
        return AsImage(module) if kind.endswith("1D") else module
    match kind:
        case "Dense":
            return _activated(_glorot(nn.Linear(width, spec["units"])), spec)
        case "Bidirectional":
            return BothDirections(spec["layer"], width)
        case "MultiHeadAttention":
            return SelfAttention(width, spec["num_heads"], spec["key_dim"])
        case "Embedding":
            embedding = nn.Embedding(spec["input_dim"], spec["output_dim"])
            nn.init.uniform_(embedding.weight, -0.05, 0.05)
            return embedding
        case "PositionEmbedding":
            return PositionEmbedding(*shape)
        case "Pretrained":
            return _pretrained(spec["preset"].removeprefix("hf://"), shape)
        case "BatchNormalization":
            return _batch_norm(spec, shape)
        case "LayerNormalization":
            return nn.LayerNorm(width, eps=1e-3)
        case "Dropout":
            return nn.Dropout(spec["rate"])
        case "ReLU":
            return nn.ReLU(inplace=True)
        case "MaxPooling2D":
            return nn.MaxPool2d(2)
        case "AveragePooling2D":
            return nn.AvgPool2d(2)
        case "MaxPooling1D":
            return AsImage(nn.MaxPool2d((1, 2)))
        case "AveragePooling1D":
            return AsImage(nn.AvgPool2d((1, 2)))
        case "GlobalAveragePooling2D":
            return nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten())
        case "GlobalAveragePooling1D":
            return Apply(_mean_of_steps)
        case "UpSampling2D":
            return nn.Upsample(scale_factor=2)
        case "Flatten":
            return Apply(lambda x: x.permute(0, 2, 3, 1).flatten(1)) if len(shape) == 3 else nn.Flatten()
        case "Reshape":
            return Apply(lambda x: x.reshape(-1, *spec["target_shape"]))
        case "Add":
            return Apply(torch.add)
        case "Concatenate":
            return Apply(lambda *images: torch.cat(images, 1))
        case "RandomFlip":
            return Apply(_flip)
        case "RandomTranslation":
            return Apply(lambda images: _shift(images, spec["height_factor"]))
    raise ValueError(f"torch_layers.py has no {kind}.")


def reads_mask(spec, is_text):
    """Whether the module takes the padding's mask, after its tensors."""
    if spec["type"] == "Pretrained":
        return is_text
    return spec["type"] in (*KINDS, "Bidirectional", "MultiHeadAttention", "GlobalAveragePooling1D")


def _convolution(spec, channels):
    kind = spec["type"]
    filters = spec.get("filters", channels)
    kernel = spec["kernel_size"]
    stride = spec.get("strides", 1)
    bias = spec.get("use_bias", True)
    if kind == "Conv2DTranspose":
        padding = math.ceil((kernel - stride) / 2)
        extra = 2 * padding - (kernel - stride)
        return _glorot(nn.ConvTranspose2d(channels, filters, kernel, stride, padding, extra, bias=bias))
    padding = kernel // 2 if spec.get("padding") == "same" else 0
    window = {"kernel_size": kernel, "stride": stride, "padding": padding}
    if kind.endswith("1D"):
        window = {"kernel_size": (1, kernel), "stride": (1, stride), "padding": (0, padding)}
    if kind.startswith("Depthwise"):
        return _glorot(nn.Conv2d(channels, channels, groups=channels, bias=bias, **window))
    if kind.startswith("Separable"):
        depthwise = nn.Conv2d(channels, channels, groups=channels, bias=False, **window)
        return nn.Sequential(_glorot(depthwise), _glorot(nn.Conv2d(channels, filters, 1, bias=bias)))
    return _glorot(nn.Conv2d(channels, filters, bias=bias, **window))


def _batch_norm(spec, shape):
    options = {"num_features": shape[-1], "eps": 1e-3, "momentum": 1 - spec["momentum"]}
    if len(shape) == 1:
        return nn.BatchNorm1d(**options)
    norm = nn.BatchNorm2d(**options)
    return AsImage(norm) if len(shape) == 2 else norm


def _pretrained(repository, shape):
    import torch_pretrained

    if len(shape) == 1:
        return torch_pretrained.TextBackbone(repository)
    return torch_pretrained.ResNet18(repository)


def _activated(module, spec):
    if spec.get("activation") in (None, "softmax"):  # the loss takes logits
        return module
    return nn.Sequential(module, ACTIVATIONS[spec["activation"]]())


def _glorot(module):
    nn.init.xavier_uniform_(module.weight)
    if module.bias is not None:
        nn.init.zeros_(module.bias)
    return module


def _mean_of_steps(x, mask):
    if mask is None:
        return x.mean(1)
    return (x * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)


def _flip(images):
    is_flipped = torch.rand(len(images), 1, 1, 1) < 0.5
    return torch.where(is_flipped, images.flip(3), images)


def _shift(images, share):
    theta = torch.eye(2, 3).repeat(len(images), 1, 1)
    theta[:, :, 2].uniform_(-2 * share, 2 * share)  # the grid runs from -1 to 1
    grid = functional.affine_grid(theta, images.shape, align_corners=False)
    return functional.grid_sample(images, grid, align_corners=False).contiguous(memory_format=torch.channels_last)
