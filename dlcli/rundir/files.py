"""Writes that either complete or leave things as they were."""

import json
import math
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dlcli.errors import JobError

PARTIAL = ".partial-"


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a place to write a file or folder, which takes `path`'s place once the block has succeeded."""
    if path.is_char_device() or path.is_fifo():
        yield path
        return
    final = path.resolve()
    try:
        final.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=PARTIAL, dir=final.parent) as folder:
            draft = Path(folder) / path.name
            yield draft
            if draft.is_file():
                with draft.open("r+b") as file:
                    os.fsync(file.fileno())
                if final.is_file():
                    shutil.copymode(final, draft)
            draft.replace(final)
    except OSError as error:
        raise JobError(f"Cannot write {path}: {error.strerror or error}. What was there is unchanged.") from error


def write_bytes(path: Path, content: bytes) -> None:
    with atomic(path) as draft:
        draft.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def to_json(value: Any, indent: int | None = 2) -> str:
    """Strict JSON: a figure that is not finite becomes null."""
    return json.dumps(_finite(value), indent=indent, ensure_ascii=False, allow_nan=False, default=str)


def write_json(path: Path, value: Any) -> None:
    write_text(path, to_json(value) + "\n")


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
