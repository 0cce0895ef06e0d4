"""YAML 1.2 text to plain values that remember where they were written, and back."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from dlcli import charset
from dlcli.errors import InputError

MAX_BYTES = 1_000_000
MAX_DEPTH = 50
MAX_NODES = 100_000

Key = tuple[str | int, ...]

_TOO_DEEP = f"a config may nest at most {MAX_DEPTH} levels deep."
_MAX_INTEGER_LENGTH = 100  # a longer one is read as a float: Python refuses to convert very long ones
_INTEGER = re.compile(r"[-+]?([0-9]+|[1-9][0-9]*(_[0-9]{3})+)")
_HEX_OR_OCTAL = re.compile(r"0x[0-9a-fA-F]{1,32}|0o[0-7]{1,32}")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_TAG_PREFIX = "tag:yaml.org,2002:"
_SUPPORTED_TAGS = ("str", "int", "float", "map", "seq")
_WORDS: dict[str, bool | float | None] = {
    **dict.fromkeys(["", "~", "null", "Null", "NULL"]),
    **dict.fromkeys(["true", "True", "TRUE"], True),
    **dict.fromkeys(["false", "False", "FALSE"], False),
    **dict.fromkeys([".inf", "+.inf", ".Inf", ".INF"], float("inf")),
    **dict.fromkeys(["-.inf", "-.Inf", "-.INF"], float("-inf")),
}


@dataclass(frozen=True)
class Place:
    """Where a value was written, and the folder that its paths are relative to."""

    source: str
    folder: Path
    line: int | None = None

    def __str__(self) -> str:
        return f"{self.source}:{self.line}" if self.line else self.source

    def at(self, mark: Any) -> "Place":
        """The place of a parser's mark in the same text. Text that is in no file, such as an override, has no lines."""
        if not self.line or mark is None:
            return Place(self.source, self.folder)
        return Place(self.source, self.folder, mark.line + 1)


@dataclass
class Node:
    """A scalar, a list of nodes or a map of nodes."""

    value: Any
    place: Place

    def children(self) -> list[tuple[Any, "Node"]]:
        if isinstance(self.value, dict):
            return list(self.value.items())
        return list(enumerate(self.value)) if isinstance(self.value, list) else []

    def plain(self) -> Any:
        if isinstance(self.value, dict):
            return {key: child.plain() for key, child in self.value.items()}
        return [child.plain() for child in self.value] if isinstance(self.value, list) else self.value

    def find(self, key: Key) -> "Node":
        """The node at `key`, or the deepest one on the way there."""
        node = self
        for part in key:
            node = dict(node.children()).get(part, node)
        return node


def wrap(value: Any, place: Place) -> Node:
    if isinstance(value, dict):
        return Node({str(key): wrap(item, place) for key, item in value.items()}, place)
    if isinstance(value, list | tuple):
        return Node([wrap(item, place) for item in value], place)
    return Node(str(value) if isinstance(value, Path) else value, place)


def read(path: Path) -> Node:
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot read the config: {error.strerror}.") from error
    if len(raw) > MAX_BYTES:
        raise InputError(f"{path}: a config may have at most 1 MB, and this file is larger.")
    encoding = charset.detect(raw)
    if not encoding:
        raise InputError(f"{path}: this is not a text file. Save the config as UTF-8.")
    return parse(raw.decode(encoding), Place(str(path), path.absolute().parent, 1))


def parse(text: str, origin: Place) -> Node:
    try:
        return _Composer(text, origin).document()
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = origin.at(mark)
        if "nesting depth" in str(error):  # the parser's own limit, which it can meet while it looks ahead
            raise InputError(f"{place}: {_TOO_DEEP}") from error
        lines = text.splitlines()
        has_tab = mark and mark.line < len(lines) and "\t" in lines[mark.line]
        fix = "Indent with spaces, not tabs." if has_tab else "Check the indentation, brackets and quotes."
        raise InputError(f"{place}: this is not valid YAML: {getattr(error, 'problem', error)}. {fix}") from error


def scalar(text: str) -> Any:
    """What unquoted text means in YAML 1.2."""
    if text in _WORDS:
        return _WORDS[text]
    if len(text) < _MAX_INTEGER_LENGTH and _INTEGER.fullmatch(text):
        return int(text)
    if _HEX_OR_OCTAL.fullmatch(text):
        return int(text, 0)
    return float(text) if _FLOAT.fullmatch(text) else text


class _Composer:
    """Builds nodes from the parser's events, copying aliases and counting as it goes."""

    def __init__(self, text: str, origin: Place) -> None:
        self.events = yaml.parse(text, yaml.CSafeLoader)
        self.origin = origin
        self.anchors: dict[str, Node] = {}
        self.count = 0

    def document(self) -> Node:
        nodes = [self.node(event, 0) for event in self.events if isinstance(event, yaml.NodeEvent)]
        nodes = [node for node in nodes if node.value is not None]
        if len(nodes) > 1:
            raise InputError(f"{nodes[1].place}: a second YAML document starts here. Remove the '---' line.")
        return nodes[0] if nodes else Node(None, self.origin)

    def count_node(self, place: Place, depth: int) -> None:
        self.count += 1
        if depth > MAX_DEPTH:
            raise InputError(f"{place}: {_TOO_DEEP}")
        if self.count > MAX_NODES:
            raise InputError(f"{place}: a config may have at most {MAX_NODES:,} nodes once its aliases are expanded.")

    def node(self, event: Any, depth: int) -> Node:
        place = self.origin.at(event.start_mark)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise InputError(f"{place}: the alias *{event.anchor} has no complete &{event.anchor} above it.")
            return self.copy(self.anchors[event.anchor], place, depth)
        self.count_node(place, depth)
        if event.tag and event.tag.removeprefix(_TAG_PREFIX) not in _SUPPORTED_TAGS:
            raise InputError(f"{place}: the YAML tag {event.tag} is not supported. Remove it.")
        if isinstance(event, yaml.ScalarEvent):
            is_text = event.style or str(event.tag).endswith(":str")
            node = Node(event.value if is_text else scalar(event.value), place)
        elif isinstance(event, yaml.SequenceStartEvent):
            node = Node([self.node(item, depth + 1) for item in self.until_end()], place)
        else:
            node = Node(self.mapping(depth + 1), place)
        if event.anchor:
            self.anchors[event.anchor] = node
        return node

    def until_end(self) -> Iterator[Any]:
        """The event that starts each item or key of the open list or map."""
        for event in self.events:
            if isinstance(event, yaml.CollectionEndEvent):
                return
            yield event

    def mapping(self, depth: int) -> dict[str, Node]:
        own: dict[str, Node] = {}
        merged: dict[str, Node] = {}
        for key in self.until_end():
            place = self.origin.at(key.start_mark)
            if not isinstance(key, yaml.ScalarEvent):
                raise InputError(f"{place}: expected a plain word as a key, found a list, map or alias.")
            child = self.node(next(self.events), depth)
            if key.value == "<<" and not key.style:
                bases = child.value if isinstance(child.value, list) else [child]
                for base in bases:
                    if not isinstance(base.value, dict):
                        raise InputError(f"{place}: '<<' merges maps, but found {base.plain()!r}.")
                    merged = base.value | merged
            elif key.value in own:
                raise InputError(f"{place}: duplicate key '{key.value}', first set at {own[key.value].place}.")
            else:
                own[key.value] = Node(child.value, place)
        return merged | own

    def copy(self, node: Node, place: Place, depth: int) -> Node:
        self.count_node(place, depth)
        copies = {key: self.copy(child, place, depth + 1) for key, child in node.children()}
        if isinstance(node.value, list):
            return Node(list(copies.values()), place)
        return Node(copies if isinstance(node.value, dict) else node.value, place)


class _Dumper(yaml.CSafeDumper):
    """Quotes the text that YAML 1.2 would read as something else, and never writes aliases."""

    def ignore_aliases(self, data: Any) -> bool:
        return True


def _represent_text(dumper: Any, text: str) -> Any:
    reads_as_text = isinstance(scalar(text), str) and text != "<<"
    return dumper.represent_scalar(f"{_TAG_PREFIX}str", text, style=None if reads_as_text else "'")


_Dumper.add_representer(str, _represent_text)


def dump(value: Any, inline: bool = False) -> str:
    flow = True if inline else None  # None: only the innermost lists and maps go on one line
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, default_flow_style=flow, allow_unicode=True, width=120)
