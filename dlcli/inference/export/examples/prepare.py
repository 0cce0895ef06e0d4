"""Turns rows into the exported model's inputs, as model.json describes them. It needs no dlcli.

The folder `cells` is the code with which dlcli itself reads a cell, so a row means here what it does to `predict`.
"""

import json
import pkgutil
from collections.abc import Callable
from dataclasses import fields
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from dlcli.cells.rows import flat_row

HERE = Path(__file__).parent
MODEL = json.loads((HERE / "model.json").read_text("utf-8"))
READERS = {name: pkgutil.resolve_name(about["reader"]) for name, about in MODEL["inputs"].items()}


def sample() -> list[dict[str, Any]]:
    return json.loads((HERE / "sample.json").read_text("utf-8"))


def inputs(rows: list[dict[str, Any]], ids: bool = False) -> dict[str, Any]:
    """A row maps each input's name to a value (None if missing), or for a forecast to a list of them, oldest first."""
    rows = [row if row.keys() >= MODEL["inputs"].keys() else flat_row(row, MODEL["inputs"]) for row in rows]
    arrays = {}
    for name, about in MODEL["inputs"].items():
        values = [value for number, row in enumerate(rows) for value in _values(row, number, name, ids)]
        dtype = object if "unseen" in about and not ids else about["dtype"]
        arrays[name] = np.array(values, dtype).reshape(len(rows), *about["shape"])
    return arrays


def _values(row: dict[str, Any], number: int, name: str, ids: bool) -> list[Any]:
    convert = _converter(name, ids)
    try:
        if name not in row:
            raise ValueError("it is absent; give None for a missing value.")
        return list(map(convert, _steps(row[name], MODEL["inputs"][name])))
    except (ValueError, OSError) as error:
        raise ValueError(f"row {number}, column '{name}': {error}") from error


def _steps(cell: Any, about: dict[str, Any]) -> list[Any]:
    """A history may have any length: its latest steps count, and those before its start are missing."""
    if "steps" not in about:
        return [cell]
    steps = about["steps"]
    if about["is_past"]:
        return [*[None] * steps, *cell][-steps:]
    if len(cell) != steps:
        raise ValueError(f"expected a value for each of the {steps} steps ahead, found {len(cell)}.")
    return list(cell)


@cache
def _converter(name: str, ids: bool) -> Callable[[Any], Any]:
    about = MODEL["inputs"][name]
    kind = READERS[name]
    read = kind(**{field.name: about[field.name] for field in fields(kind)})
    if "unseen" in about and not ids:  # the model looks the word up, so give a spelling that it knows
        spellings = {number: word for word, number in about["ids"].items()}
        return lambda cell: spellings.get(read(cell), about["unseen"])
    if "tokenizer" in about:
        tokenizer = _tokenizer(about["tokenizer"])
        return lambda cell: read.token_ids(tokenizer, [cell])[0]
    if about.get("opens_files"):
        return lambda cell: read(HERE / cell if isinstance(cell, str) and (HERE / cell).is_file() else cell)
    return read


def _tokenizer(file: str) -> Any:
    from tokenizers import Tokenizer

    return Tokenizer.from_file(HERE / file).compile()
