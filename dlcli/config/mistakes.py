"""Puts pydantic's errors into words that name the line, the cause and the likely fix."""

import re
import typing
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel, ValidationError

from dlcli.config import document
from dlcli.config.columns import ColumnConfig, declared_options
from dlcli.config.document import Key, Node
from dlcli.config.fields import error_at
from dlcli.config.schema import Config
from dlcli.errors import suggest

_EXPECTED = {
    "int_type": "a whole number",
    "float_type": "a number",
    "string_type": "text",
    "bool_type": "true or false",
    "list_type": "a list",
    "dict_type": "a map",
    "model_type": "a map",
}


def explain(error: ValidationError, root: Node) -> Iterator[str]:
    """One line for each wrong value; pydantic reports each alternative of a union apart."""
    grouped: dict[Key, list[Any]] = {}
    for detail in error.errors():
        grouped.setdefault(_written_key(root, detail), []).append(detail)
    for key, details in grouped.items():
        has_deeper_error = any(other[: len(key)] == key and other != key for other in grouped)
        if not has_deeper_error or details[0]["type"] == "value_error":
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
    by_type = {detail["type"]: detail for detail in details}
    if "extra_forbidden" in by_type:
        return _unknown_key(key)
    if "missing" in by_type:
        return "this key is required, but it is missing."
    if "value_error" in by_type:
        cause = str(by_type["value_error"]["ctx"]["error"])
        return cause if cause.endswith("?") else f"{cause}."
    given = details[0]["input"]
    literal = by_type.get("literal_error")
    if not literal and len(details) > 1:
        details = [detail for detail in details if detail["type"] not in _EXPECTED] or details
    expected = " or ".join(dict.fromkeys(map(_expected, details)))
    return f"expected {expected}, found {repr(given)[:80]}. {_fix(given, literal)}"


def _unknown_key(key: Key) -> str:
    homes = [home for home in _keys(Config) if home[-1] == key[-1]]
    if homes:
        return f"unknown key '{key[-1]}'. It belongs at {'.'.join(homes[0])}."
    siblings = [str(home[-1]) for home in _keys(Config) if _matches(home[:-1], key[:-1])]
    return f"unknown key '{key[-1]}'. {suggest(key[-1], siblings)}"


def _expected(detail: Any) -> str:
    return _EXPECTED.get(detail["type"]) or re.sub(r"^\w+ should (be |have )?", "", detail["msg"])


def _fix(given: Any, literal: Any) -> str:
    if not isinstance(given, str):
        return ""
    if literal:
        suggestion = suggest(given, re.findall(r"'(\w+)'", literal["ctx"]["expected"]))
        return "" if suggestion.startswith("Choose") else suggestion  # the choices are already listed
    return "" if isinstance(document.scalar(given), str) else "Remove the quotes."


def _keys(annotation: Any, prefix: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    """Every key of the schema, with * for the user's own names."""
    if annotation is ColumnConfig:
        yield (*prefix, "type")
        for declared in declared_options():
            yield from _keys(declared, prefix)
    elif isinstance(annotation, type) and issubclass(annotation, BaseModel):
        if annotation.model_config.get("extra") != "allow":
            for name, field in annotation.model_fields.items():
                yield (*prefix, name)
                yield from _keys(field.annotation, (*prefix, name))
    else:
        inner = (*prefix, "*") if typing.get_origin(annotation) is dict else prefix
        for argument in typing.get_args(annotation):
            yield from _keys(argument, inner)


def _matches(pattern: tuple[str, ...], key: Key) -> bool:
    return len(pattern) == len(key) and all(want in ("*", part) for want, part in zip(pattern, key, strict=True))
