"""A file or a mapping, plus overrides, to a validated `Config`."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from dlcli.config import document
from dlcli.config.document import Key, Node, Place
from dlcli.config.merge import extended, merge, override, parse_override
from dlcli.config.mistakes import explain
from dlcli.config.schema import Config, Read
from dlcli.errors import InputError, Problems

Source = str | os.PathLike[str] | Mapping[str, Any]
Overrides = Sequence[str] | Mapping[str, Any] | None

CODE_FILE = re.compile(r"(.+\.py):(\w+)")
_PATHS = {("data", "path"), ("data", "split", "validation"), ("data", "split", "test")}
_MAYBE_PATHS = ("init_from", "preset", "tokenizer")  # these may also be a run's name, or a preset's
MAX_NAME = 100  # letters that a config takes from its file's name


def load_config(source: Source, overrides: Overrides = None, standalone: bool = False) -> Config:
    """A `standalone` config, such as a run's, may not extend another file."""
    if isinstance(source, Mapping):
        root = extended(document.wrap(dict(source), Place("config", Path.cwd())))
    else:
        path = Path(source)
        node = document.read(path)
        if standalone and "extends" in dict(node.children()):
            raise InputError(f"{node.place}: this config may not extend another.")
        own_name = isinstance(node.value, dict) and "name" in node.value
        root = extended(node, (path.resolve(),))
        if not own_name:
            root.value["name"] = Node(path.stem[:MAX_NAME], root.place)
    return _validated(root, overrides)


def overridden(config: Config, overrides: Overrides) -> Config:
    return _validated(config.root, overrides)


def with_defaults(config: Config, defaults: Mapping[str, Any]) -> Config:
    """The config with `defaults` filling what it leaves out."""
    return _validated(merge(document.wrap(dict(defaults), config.root.place), config.root), None)


def from_root(root: Node) -> Config:
    return _validated(root, None)


def read_options(options: Overrides) -> Read:
    """`data.read` keys that stand alone, for new data."""
    overrides: Overrides
    if isinstance(options, Mapping):
        overrides = {f"data.read.{key}": value for key, value in options.items()}
    else:
        overrides = [f"data.read.{text}" for text in options or ()]
    return load_config({"data": {"path": "."}}, overrides).require_data().read


def written_out(config: Config) -> dict[str, Any]:
    """Every setting in force, as plain values that load back to the same config."""
    stated = config.root.plain()
    full = config.model_dump(exclude_none=True, exclude={"model", "optimizer", "loss", "metrics", "tune"})
    full["training"]["callbacks"] = stated.get("training", {}).get("callbacks", [])
    full |= {key: stated[key] for key in ("model", "loss", "metrics", "tune") if key in stated}
    full["optimizer"] = stated.get("optimizer", config.optimizer.type)
    return {key: full[key] for key in Config.model_fields if key in full}


def _validated(root: Node, overrides: Overrides) -> Config:
    problems = Problems()
    for path, value in _override_nodes(overrides):
        with problems.collect():
            root = override(root, path, value)
    root = _anchored(root, ())
    try:
        config = Config.model_validate(root.plain())
    except ValidationError as error:
        raise InputError(*problems.messages, *explain(error, root)) from None
    problems.raise_any()
    config.locate(root)
    return config


def _override_nodes(overrides: Overrides) -> list[tuple[str, Node]]:
    if isinstance(overrides, Mapping):
        return [(key, document.wrap(value, Place(f"override '{key}'", Path.cwd()))) for key, value in overrides.items()]
    if isinstance(overrides, str):
        return [parse_override(overrides)]
    return [parse_override(text) for text in overrides or ()]


def _anchored(node: Node, key: Key) -> Node:
    """Make each path absolute, from the folder of the file or override that wrote it."""
    if isinstance(node.value, dict):
        return Node({name: _anchored(child, (*key, name)) for name, child in node.children()}, node.place)
    if isinstance(node.value, list):
        return Node([_anchored(child, (*key, index)) for index, child in node.children()], node.place)
    text = node.value
    if not isinstance(text, str) or not text or "://" in text or text.startswith("builtin:"):
        return node
    code = CODE_FILE.fullmatch(text)
    if code and key[0] not in ("data", "name"):
        file, name = code.groups()
        return Node(f"{_absolute(file, node.place)}:{name}", node.place)
    if _is_path(text, key, node.place):
        return Node(_absolute(text, node.place), node.place)
    return node


def _is_path(text: str, key: Key, place: Place) -> bool:
    if key[-1] in _MAYBE_PATHS:
        return os.path.exists(_absolute(text, place))  # noqa: PTH110
    is_folder = key[:2] == ("data", "columns") and key[3:] == ("folder",)
    return (key in _PATHS or is_folder) and isinstance(document.scalar(text), str)


def _absolute(text: str, place: Place) -> str:
    return os.path.normpath(place.folder / os.path.expanduser(text.replace("\\", "/")))  # noqa: PTH111
