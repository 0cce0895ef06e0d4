"""Texts of very different lengths, and models that read them."""

import numpy as np
import pandas as pd

EMBEDDING = {"type": "Embedding", "name": "words", "output_dim": 6}
ATTENTION = {"type": "MultiHeadAttention", "num_heads": 2, "key_dim": 3}
AVERAGE = "GlobalAveragePooling1D"


def text_config(layers, **sections):
    """Most texts have up to 7 of the 24 tokens that there is room for."""
    rng = np.random.default_rng(0)
    lengths = np.where(rng.random(140) < 0.9, rng.integers(1, 8, 140), rng.integers(8, 25, 140))
    texts = [" ".join(rng.choice(list("abcdefghijklmnop"), length)) + f" {row}" for row, length in enumerate(lengths)]
    pd.DataFrame({"text": texts, "y": rng.choice(["yes", "no", "maybe"], 140)}).to_csv("texts.csv", index=False)
    data = {"path": "texts.csv", "target": "y", "columns": {"text": {"type": "text", "max_length": 24}}}
    training = {"epochs": 2, "batch_size": 16, "keep": "last"}
    return {"data": data, "model": {"layers": [*layers, "Head"]}, "training": training} | sections
