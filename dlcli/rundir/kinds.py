"""The column types, target kinds and task that a run's files name."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from dlcli.config import document
from dlcli.errors import InputError
from dlcli.registry import COLUMN_TYPES, TARGET_KINDS, TASKS
from dlcli.rundir.migration import upgrade_encoding

Kind = tuple[str, object]  # its contract, and what the file gives as its name


def unregistered_kinds(config: Path, encoders: Path) -> list[str]:
    """Each as words for a message, such as "the task 'alternating'". A damaged file is read as far as it goes."""
    registered = {"column type": list(COLUMN_TYPES), "target kind": list(TARGET_KINDS), "task": list(TASKS)}
    missing = []
    for kinds in (_fitted_kinds(encoders), _stated_kinds(config)):
        with suppress(InputError, OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
            for contract, name in kinds:
                if isinstance(name, str) and name not in registered[contract]:
                    missing.append(f"the {contract} '{name}'")
    return list(dict.fromkeys(missing))


def _fitted_kinds(encoders: Path) -> Iterator[Kind]:
    saved = upgrade_encoding(json.loads(encoders.read_bytes()))
    for item in saved["inputs"]:
        for column in item["columns"]:
            yield "column type", column["type"]
    for target in saved["targets"]:
        if target["encoder"]:
            yield "column type", target["encoder"]["type"]
        yield "target kind", target["kind"]
    yield "task", saved["task"]["name"]


def _stated_kinds(config: Path) -> Iterator[Kind]:
    """These may include the type of a column that the model does not read."""
    stated = document.read(config).plain()
    yield "task", stated.get("task")
    for column in stated["data"]["columns"].values():
        yield "column type", column.get("type") if isinstance(column, dict) else column
