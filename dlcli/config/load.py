"""A file or a mapping, plus overrides, to a validated `Config`."""

import os
import re
import typing
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from dlcli.config import document
from dlcli.config.document import Key, Node, Place
from dlcli.config.merge import extended, merge, override, parse_override
from dlcli.config.schema import Config, Read, error_at
from dlcli.errors import InputError, Problems, suggest

Source = str | os.PathLike[str] | Mapping[str, Any]
Overrides = Sequence[str] | Mapping[str, Any] | None

CODE_FILE = re.compile(r"(.+\.py):(\w+)")
_PATHS = {("data", "path"), ("data", "split", "validation"), ("data", "split", "test")}
_EXPECTED = {
    "int_type": "a whole number",
    "float_type": "a number",
    "string_type": "text",
    "bool_type": "true or false",
    "list_type": "a list",
    "dict_type": "a map",
    "model_type": "a map",
}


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
            root.value["name"] = Node(path.stem[:100], root.place)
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
    stated = (
        {f"data.read.{key}": value for key, value in options.items()}
        if isinstance(options, Mapping)
        else [f"data.read.{text}" for text in options or ()]
    )
    data = load_config({"data": {"path": "."}}, stated).data
    assert data
    return data.read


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
        raise InputError(*problems.found, *_explain(error, root)) from None
    problems.raise_any()
    config._root = root
    return config


def _override_nodes(overrides: Overrides) -> list[tuple[str, Node]]:
    if isinstance(overrides, Mapping):
        return [(key, document.wrap(value, Place(f"override '{key}'", Path.cwd()))) for key, value in overrides.items()]
    return [parse_override(text) for text in ([overrides] if isinstance(overrides, str) else overrides or [])]


def _anchored(node: Node, key: Key) -> Node:
    """Make each path absolute, from the folder of the file or override that wrote it."""
    if isinstance(node.value, dict):
        return Node({name: _anchored(child, (*key, name)) for name, child in node.children()}, node.place)
    if isinstance(node.value, list):
        return Node([_anchored(child, (*key, index)) for index, child in node.children()], node.place)
    text = node.value
    if not isinstance(text, str) or not text or "://" in text or text.startswith("builtin:"):
        return node
    if key[0] not in ("data", "name") and (code := CODE_FILE.fullmatch(text)):
        return Node(f"{_absolute(code[1], node.place)}:{code[2]}", node.place)
    maybe_path = key[-1] in ("init_from", "preset", "tokenizer") and os.path.exists(_absolute(text, node.place))  # noqa: PTH110
    is_folder = key[:2] == ("data", "columns") and key[3:] == ("folder",)
    is_path = (key in _PATHS or is_folder) and isinstance(document.scalar(text), str)
    return Node(_absolute(text, node.place), node.place) if is_path or maybe_path else node


def _absolute(text: str, place: Place) -> str:
    return os.path.normpath(place.folder / os.path.expanduser(text.replace("\\", "/")))  # noqa: PTH111


def _explain(error: ValidationError, root: Node) -> Iterator[str]:
    """One line for each wrong value; pydantic reports each alternative of a union apart."""
    grouped: dict[Key, list[Any]] = {}
    for detail in error.errors():
        grouped.setdefault(_written_key(root, detail), []).append(detail)
    for key, details in grouped.items():
        if (
            not any(other[: len(key)] == key and other != key for other in grouped)
            or details[0]["type"] == "value_error"
        ):
            yield str(error_at(root, key, _message(key, details)))


def _written_key(root: Node, detail: Any) -> Key:
    """pydantic's location, less the names of union branches."""
    key: list[str | int] = []
    node = root
    for part in detail["loc"]:
        if part in (children := dict(node.children())):
            node = children[part]
            key.append(part)
    return (*key, detail["loc"][-1]) if detail["type"] == "missing" else tuple(key)


def _message(key: Key, details: list[Any]) -> str:
    kinds = {detail["type"]: detail for detail in details}
    found = details[0]["input"]
    if "extra_forbidden" in kinds:
        homes = [home for home in _keys(Config) if home[-1] == key[-1]]
        siblings = [str(home[-1]) for home in _keys(Config) if _matches(home[:-1], key[:-1])]
        fix = f"It belongs at {'.'.join(homes[0])}." if homes else suggest(key[-1], siblings)
        return f"unknown key '{key[-1]}'. {fix}"
    if "missing" in kinds:
        return "this key is required, but it is missing."
    if "value_error" in kinds:
        return f"{kinds['value_error']['ctx']['error']}."
    specific = [detail for detail in details if detail["type"] not in _EXPECTED] if len(details) > 1 else []
    expected = dict.fromkeys(
        _EXPECTED.get(detail["type"]) or re.sub(r"^\w+ should (be |have )?", "", detail["msg"])
        for detail in (details if "literal_error" in kinds else specific or details)
    )
    fix = ""
    if "literal_error" in kinds and isinstance(found, str):
        fix = suggest(found, re.findall(r"'(\w+)'", kinds["literal_error"]["ctx"]["expected"]))
    elif isinstance(found, str) and not isinstance(document.scalar(found), str):
        fix = "Remove the quotes."
    return f"expected {' or '.join(expected)}, found {repr(found)[:80]}. {fix if not fix.startswith('Choose') else ''}"


def _keys(annotation: Any, prefix: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    """Every key of the schema, with * for the user's own names."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        if annotation.model_config.get("extra") != "allow":
            for name, field in annotation.model_fields.items():
                yield (*prefix, name)
                yield from _keys(field.annotation, (*prefix, name))
    else:
        for argument in typing.get_args(annotation):
            yield from _keys(argument, (*prefix, "*") if typing.get_origin(annotation) is dict else prefix)


def _matches(pattern: tuple[str, ...], key: Key) -> bool:
    return len(pattern) == len(key) and all(want in ("*", part) for want, part in zip(pattern, key, strict=True))
