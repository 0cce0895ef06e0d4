"""Layers one config over another: `extends`, overrides and recipes all follow these rules."""

import re
from pathlib import Path
from typing import Any

from dlcli.config import document
from dlcli.config.document import Key, Node, Place
from dlcli.errors import InputError, suggest

MAX_EXTENDS = 50
_MAPS_BY_USER_NAMES = (("data", "columns"), ("data", "inputs"), ("metrics",))  # there, `type` is just a name
_TOP_LEVEL_OBJECTS = (("optimizer",), ("loss",))
_WIRING_KEYS = ("name", "from", "target")  # of a layer
_PATH_PART = re.compile(r'"([^"]*)"|([^.\[\]]+)')  # quoted, or bare between dots and brackets
_LIST_INDEX = re.compile(r"-?[0-9]{1,9}")


def fold(name: object) -> str:
    """Keras names match in any letter case, with or without underscores."""
    return str(name).replace("_", "").casefold()


def merge(base: Node | None, over: Node, key: Key = ()) -> Node:
    """Maps merge, lists replace, null removes, and a changed `type` replaces its whole map."""
    if key[:-1] == ("data", "columns") and isinstance(over.value, str):
        over = Node({"type": over}, over.place)  # so that options beneath it are kept
    if not isinstance(over.value, dict):
        return base if base and _names_the_type_of(base, over, key) else over
    inherited: dict[str, Node] = {}
    if base and not _changes_the_type_of(base, over, key):
        inherited = _as_map(base, key)
    merged = dict(inherited)
    keeps_nulls = key[-1:] == ("params",)  # a block's param may default to null
    for name, child in over.value.items():
        if child.value is None and not keeps_nulls:
            merged.pop(name, None)
        else:
            merged[name] = merge(merged.get(name), child, (*key, name))
    return Node(merged, base.place if base and inherited else over.place)


def _names_the_type_of(base: Node, name: Node, key: Key) -> bool:
    """A bare name over a map of that very type changes nothing."""
    if not isinstance(base.value, dict):
        return False
    base_type = _type(base, key)
    return bool(base_type) and fold(base_type) == fold(name.value)


def _changes_the_type_of(base: Node, over: Node, key: Key) -> bool:
    if "type" not in over.value:
        return False
    base_type = _type(base, key)
    return bool(base_type) and fold(base_type) != fold(over.value["type"].value)


def _type(node: Node, key: Key) -> Any:
    if key in _MAPS_BY_USER_NAMES:
        return None
    type_node = _as_map(node, key).get("type")
    return type_node.value if type_node else None


def _as_map(node: Node, key: Key) -> dict[str, Node]:
    """The node's keys. A bare name, where an object may stand, expands to its map."""
    if isinstance(node.value, str) and (len(key) > 1 or key in _TOP_LEVEL_OBJECTS):
        return {"type": node}
    return node.value if isinstance(node.value, dict) else {}


def extended(node: Node, seen: tuple[Path, ...] = ()) -> Node:
    """The config with everything that it extends beneath it."""
    if not isinstance(node.value, dict):
        actual = "nothing" if node.value is None else repr(node.plain())[:60]
        raise InputError(f"{node.place}: expected a map with keys such as 'data' and 'model', found {actual}.")
    parent = node.value.pop("extends", None)
    if parent is None or parent.value is None:
        return merge(None, node)
    if not isinstance(parent.value, str):
        raise InputError(f"{parent.place}: extends: expected the path of one config, found {parent.plain()!r}.")
    path = (parent.place.folder / Path(parent.value).expanduser()).resolve()
    if path in seen or len(seen) > MAX_EXTENDS:
        chain = " -> ".join(step.name for step in (*seen, path))
        raise InputError(f"{parent.place}: extends: these configs form a cycle, or too long a chain: {chain}.")
    if not path.is_file():
        raise InputError(f"{parent.place}: extends: there is no file {path}.")
    base = extended(document.read(path), (*seen, path))
    return merge(base, node)


def parse_override(text: str) -> tuple[str, Node]:
    path, equals, value = text.partition("=")
    if not equals or not path:
        raise InputError(f"override '{text}': expected KEY=VALUE, such as training.epochs=20.")
    return path.strip(), document.parse(value, Place(f"override '{text}'", Path.cwd()))


def override(root: Node, path: str, value: Node) -> Node:
    parts = [quoted or bare for quoted, bare in _PATH_PART.findall(path)]
    if not 0 < len(parts) <= document.MAX_DEPTH or parts[0] == "extends":
        raise InputError(f"{value.place}: '{path[:80]}' is not a key that an override can set.")
    return _assign(root, parts, value, ())


def _assign(node: Node, parts: list[str], value: Node, key: Key) -> Node:
    """A copy of the node at `key`, with `value` at the path `parts` below it."""
    if isinstance(node.value, list):
        return _assign_in_list(node, parts, value, key)
    return _assign_in_map(node, parts, value, key)


def _assign_in_list(node: Node, parts: list[str], value: Node, key: Key) -> Node:
    index = _index(node, parts[0], value.place)
    items = list(node.value)
    if len(parts) > 1:
        items[index] = _assign(items[index], parts[1:], value, (*key, index))
    elif value.value is None:
        del items[index]
    else:
        merged = merge(items[index], value, (*key, index))
        items[index] = _keep_wiring(items[index], merged)
    return Node(items, node.place)


def _assign_in_map(node: Node, parts: list[str], value: Node, key: Key) -> Node:
    existing = _as_map(node, key)
    name, rest = _split_off_key(parts, existing)
    if not rest:
        merged = merge(Node(existing, node.place), Node({name: value}, value.place), key)
        is_layer = key[-2:-1] == ("layers",)
        return _keep_wiring(node, merged) if is_layer else merged
    if (*key, name) == ("model", "layers") and name not in existing:
        raise InputError(f"{value.place}: the config has no model.layers. `dlcli init` writes the default ones.")
    child = existing.get(name, Node({}, value.place))
    return Node(existing | {name: _assign(child, rest, value, (*key, name))}, node.place)


def _split_off_key(parts: list[str], existing: dict[str, Node]) -> tuple[str, list[str]]:
    """The first key of a path, and the rest. Column names and the keys of tune.space may hold dots themselves."""
    for length in range(len(parts), 1, -1):
        name = ".".join(parts[:length])
        if name in existing:
            return name, parts[length:]
    return parts[0], parts[1:]


def _keep_wiring(old: Node, new: Node) -> Node:
    """A layer whose type changed keeps its place in the graph."""
    if not isinstance(old.value, dict) or not isinstance(new.value, dict):
        return new
    if "type" not in new.value or new.value["type"] is old.value.get("type"):
        return new
    wiring = {name: old.value[name] for name in _WIRING_KEYS if name in old.value}
    return Node(wiring | new.value, new.place)


def _index(node: Node, part: str, place: Place) -> int:
    """Of the item of a list that `part` stands for: by its name, or else by its number."""
    names = [_item_name(item) for item in node.value]
    if part in names:
        return names.index(part)
    if _LIST_INDEX.fullmatch(part) and -len(names) <= int(part) < len(names):
        return int(part) % len(names)
    hint = suggest(part, [str(name) for name in names if name])
    raise InputError(f"{place}: no item is called '{part}'; an index runs from 0 to {len(names) - 1}. {hint}")


def _item_name(item: Node) -> Any:
    if isinstance(item.value, dict) and "name" in item.value:
        return item.value["name"].value
    return None
