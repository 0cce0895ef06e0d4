"""Writes reference.json: what PyTorch gives for a few texts and pictures. It uses neither dlcli nor Keras.

Run it in an environment of its own, with torch and transformers: python tests/backbones/make_reference.py
"""

import json
from pathlib import Path

import numpy as np

REFERENCE = Path(__file__).with_name("reference.json")
KEPT_VALUES = 8  # of each vector
# "!" is GPT-2's id 0, and the lengths differ so that dlcli has to pad.
TEXTS = ["Wow! What a film! I loved every minute of it, and so did the café's naïve owner.", "No!"]
TEXT_MODELS = [
    "sentence-transformers/all-MiniLM-L6-v2",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "google-bert/bert-base-cased",
    "distilbert/distilbert-base-uncased",
    "FacebookAI/roberta-base",
    "FacebookAI/xlm-roberta-base",
    "distilbert/distilgpt2",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
]
IMAGE_MODELS = [
    ("timm/resnet18.a1_in1k", 224),
    ("timm/resnet50.a1_in1k", 224),
    ("facebook/dinov2-small", 224),
    ("google/vit-base-patch16-224", 224),
    ("google/vit-base-patch16-224", 96),
]


def picture(size):
    """Coloured waves, as uint8 pixels."""
    y, x = np.mgrid[:size, :size]
    waves = [np.sin(x / 9), np.cos(y / 17), np.sin((x + y) / 29)]
    return (127.5 + 127 * np.stack(waves, axis=-1)).astype(np.uint8)


def kept(vector):
    """Evenly spaced values of a vector."""
    return vector[..., :: vector.shape[-1] // KEPT_VALUES][..., :KEPT_VALUES]


def text_vectors(name):
    """The mean over each text's tokens. Each text runs alone, so nothing is padded."""
    from transformers import AutoModel, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(name)
    model = AutoModel.from_pretrained(name, dtype="float32")
    return [model(**tokenizer(text, return_tensors="pt")).last_hidden_state[0].mean(0) for text in TEXTS]


def vision_transformer_vectors(name, size):
    """The class token."""
    from transformers import AutoImageProcessor, AutoModel

    processor = AutoImageProcessor.from_pretrained(name)
    inputs = processor(picture(size), do_resize=False, do_center_crop=False, return_tensors="pt")
    options = {"interpolate_pos_encoding": True} if "vit" in name else {}
    return AutoModel.from_pretrained(name)(**inputs, **options).last_hidden_state[:, 0]


def resnet_vectors(name, size):
    """The mean of the last feature map. timm needs torchvision, so this is its ResNet in torch's own operations."""
    import torch
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file
    from torch.nn import functional

    weights = load_file(hf_hub_download(name, "model.safetensors"))
    settings = json.loads(Path(hf_hub_download(name, "config.json")).read_text())["pretrained_cfg"]

    def convolve(x, convolution, norm, stride=1):
        kernel = weights[f"{convolution}.weight"]
        x = functional.conv2d(x, kernel, stride=stride, padding=kernel.shape[-1] // 2)
        parts = ("running_mean", "running_var", "weight", "bias")
        return functional.batch_norm(x, *(weights[f"{norm}.{part}"] for part in parts))

    pixels = (picture(size) / 255 - settings["mean"]) / settings["std"]
    x = torch.tensor(pixels, dtype=torch.float32).permute(2, 0, 1)[None]
    x = functional.max_pool2d(convolve(x, "conv1", "bn1", 2).relu(), 3, 2, 1)
    for block in sorted({key.split(".conv1")[0] for key in weights if ".conv1" in key}):
        stride = 2 if block.endswith(".0") and block != "layer1.0" else 1
        strides = [1, stride, 1] if f"{block}.conv3.weight" in weights else [stride, 1]
        shortcut = x
        if f"{block}.downsample.0.weight" in weights:
            shortcut = convolve(x, f"{block}.downsample.0", f"{block}.downsample.1", stride)
        for number, step in enumerate(strides, 1):
            x = convolve(x.relu(), f"{block}.conv{number}", f"{block}.bn{number}", step)
        x = (x + shortcut).relu()
    return x.mean((2, 3))


def entry(name, vectors, **more):
    vectors = np.array([vector.numpy() for vector in vectors], float)
    lengths = np.linalg.norm(vectors, axis=-1)
    return {"name": name, **more, "lengths": lengths.round(5).tolist(), "values": kept(vectors).round(5).tolist()}


def main():
    import torch

    torch.set_grad_enabled(False)
    entries = [entry(name, text_vectors(name)) for name in TEXT_MODELS]
    for name, size in IMAGE_MODELS:
        compute = resnet_vectors if name.startswith("timm/") else vision_transformer_vectors
        entries.append(entry(name, compute(name, size), size=size))
    REFERENCE.write_text("[\n" + ",\n".join(map(json.dumps, entries)) + "\n]\n")


if __name__ == "__main__":
    main()
