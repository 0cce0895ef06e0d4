"""How many tokens of each text a model reads, where the config does not say."""

import json
import math
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from dlcli.config.merge import fold

COVERED_SHARE = 0.99  # padding every row to the very longest would slow training for the sake of a few
SHORT = 256  # tokens; texts up to this length are never cut to save memory
HEADROOM = 1.1  # for long texts, since new ones can be a little longer than any in training
LONGEST = 32_768
MULTIPLE = 8  # of which every default length is one, since matrix kernels are fastest so
MOST_TOKENS = 1 << 26  # in all the training rows: 256 MB of ids. It also bounds a batch, which grows with the rows
LONGEST_FOR_ATTENTION = 1024  # its memory grows with the square of the length
LONGEST_FOR_RECURRENCE = 2048  # its steps run one after another
# These families keep the first two rows of their table of positions for padding.
OFFSET_FAMILIES = ("roberta", "xlm-roberta")


def length_limit(rows: int, layer_types: Iterable[str], tokenizer: str | None) -> int:
    """The longest default length that the memory, the model's layers and its backbone allow."""
    limits = [LONGEST, max(MOST_TOKENS // rows, SHORT)]
    for kind in layer_types:
        is_own_code = ":" in kind
        if is_own_code or fold(kind).endswith(("attention", "pretrained", "matmul", "einsum")):
            limits.append(LONGEST_FOR_ATTENTION)
        if fold(kind).endswith(("lstm", "gru", "rnn")):
            limits.append(LONGEST_FOR_RECURRENCE)
        if tokenizer and fold(kind) == "pretrained":
            limits.append(_position_limit(tokenizer) or LONGEST)
    return min(limits)


def default_length(lengths: list[int], limit: int) -> int:
    """A length that covers nearly all of these short texts, or all of these long ones but for outliers."""
    length = int(np.quantile(lengths, COVERED_SHARE))
    if length > SHORT:
        length = min(int(HEADROOM * max(lengths)), 2 * length)
    rounded = MULTIPLE * max(math.ceil(length / MULTIPLE), 1)
    return min(rounded, limit)


def _position_limit(preset: str) -> int | None:
    """How many tokens a backbone has positions for, by the config.json beside its tokenizer."""
    try:
        config = json.loads(_config_file(preset).read_text("utf-8"))
    except (OSError, ValueError):  # loading the backbone will name the fault
        return None
    if "max_position_embeddings" in config:
        reserved = 2 if config.get("model_type") in OFFSET_FAMILIES else 0
        return config["max_position_embeddings"] - reserved
    return config.get("n_positions") or config.get("config", {}).get("max_sequence_length")


def _config_file(preset: str) -> Path:
    if not preset.startswith("hf://"):
        return Path(preset) / "config.json"
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(preset.removeprefix("hf://"), "config.json"))
