"""Writes that either complete or leave things as they were."""

import json
import math
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from dlcli.errors import JobError

PARTIAL = ".partial-"
# Windows refuses to move a file, or to replace one, while a reader, a virus scanner or an indexer has it open.
RETRY_SECONDS = (0.01, 0.04, 0.15, 0.3, 0.5, 1.0, 2.0)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turns the system's refusal into a message."""
    try:
        yield
    except OSError as error:
        raise JobError(f"Cannot write {path}: {error.strerror or error}. What was there is unchanged.") from error


def is_stream(path: Path) -> bool:
    """A pipe or a device such as /dev/stdout, which is written to and never replaced."""
    return path.is_char_device() or path.is_fifo()


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a place to write a file or folder, which takes `path`'s place once the block has succeeded."""
    if is_stream(path):
        yield path
        return
    final = path.resolve()
    # Not tempfile's: on Windows, what is made in its folders stays unreadable to other users after it has moved.
    folder = final.parent / (PARTIAL + os.urandom(6).hex())
    try:
        with writing(path):
            folder.mkdir(parents=True)
            draft = folder / path.name
            yield draft
            if draft.is_file():
                with draft.open("r+b") as file:
                    os.fsync(file.fileno())
                if final.is_file():
                    shutil.copymode(final, draft)
            replace(draft, final)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def replace(source: Path, target: Path) -> None:
    """Move a file over another, or a folder to a free name or over an empty folder."""
    if source.is_dir() and target.is_dir():
        target.rmdir()  # Windows moves nothing over a folder
    for seconds in RETRY_SECONDS:
        with suppress(PermissionError):
            source.replace(target)
            return
        time.sleep(seconds)
    source.replace(target)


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
