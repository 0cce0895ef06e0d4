"""Turns rows into the exported model's inputs, as model.json describes them. It needs no dlcli."""

import json
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

HERE = Path(__file__).parent
MODEL = json.loads((HERE / "model.json").read_text("utf-8"))


def sample() -> list[dict[str, Any]]:
    return json.loads((HERE / "sample.json").read_text("utf-8"))


def inputs(rows: list[dict[str, Any]], ids: bool = False) -> dict[str, Any]:
    """A row maps each input's name to a value (None if missing), or for a forecast to a list of them, oldest first."""
    arrays = {}
    for name, about in MODEL["inputs"].items():
        values = [value for row in rows for value in (row[name] if "steps" in about else [row[name]])]
        dtype = object if about["type"] == "category" and not ids else about["dtype"]
        arrays[name] = np.array([convert(value, about, ids) for value in values], dtype).reshape(
            len(rows), *about["shape"]
        )
    return arrays


def convert(value: Any, about: dict[str, Any], ids: bool) -> Any:
    kind = about["type"]
    if kind == "category":
        word = "" if value is None else str(value).strip()
        return about["ids"].get(word, 0) if ids else word
    if kind == "tags":
        tags = {tag.strip() for tag in (value or "").split(about["separator"])}
        return [tag in tags for tag in about["values"]]
    if kind == "date":  # ISO 8601
        seconds = (np.datetime64(value or "NaT", "us") - np.datetime64(0, "us")) / np.timedelta64(1, "s")
        angles = 2 * np.pi * (seconds / np.array(about["periods"]) % 1)
        return [(seconds - about["start"]) / (about["span"] or 1), *np.sin(angles), *np.cos(angles)]
    if kind == "text":
        return tokenizer(about["tokenizer"]).encode((value or "").strip()).ids
    if kind == "image" and isinstance(value, str):  # an 8-bit file with no transparency; or give uint8 pixels
        from PIL import Image, ImageOps

        height, width, channels = about["shape"][-3:]
        with Image.open(HERE / value) as file:
            file.draft(None, (2 * max(height, width),) * 2)
            image = ImageOps.exif_transpose(file).convert("L" if channels == 1 else "RGB")
        return np.asarray(image.resize((width, height), Image.Resampling.BICUBIC))
    return np.nan if value is None else value


@cache
def tokenizer(file: str) -> Any:
    from tokenizers import Tokenizer

    return Tokenizer.from_file(HERE / file).compile()
