"""Layers one config over another: `extends`, overrides and recipes all follow these rules."""

import re
from pathlib import Path
from typing import Any

from dlcli.config import document
from dlcli.config.document import Key, Node, Place
from dlcli.errors import InputError, suggest

MAX_EXTENDS = 50


def fold(name: object) -> str:
    """Keras names match in any letter case, with or without underscores."""
    return str(name).replace("_", "").casefold()


def merge(base: Node | None, over: Node, key: Key = ()) -> Node:
    """Maps merge, lists replace, null removes, and a changed `type` replaces its whole map."""
    if key[:-1] == ("data", "columns") and isinstance(over.value, str):
        over = Node({"type": over}, over.place)  # so that options beneath it are kept
    if not isinstance(over.value, dict):
        same_type = base and isinstance(base.value, dict) and fold(_type(base, key) or "?") == fold(over.value)
        return base if base and same_type else over
    inherited = _as_map(base, key) if base else {}
    if base and "type" in over.value and _type(base, key) and fold(_type(base, key)) != fold(over.value["type"].value):
        inherited = {}
    merged = dict(inherited)
    for name, child in over.value.items():
        if child.value is None and key[-1:] != ("params",):
            merged.pop(name, None)
        else:
            merged[name] = merge(merged.get(name), child, (*key, name))
    return Node(merged, base.place if base and inherited else over.place)


def _type(node: Node, key: Key) -> Any:
    if key in (("data", "columns"), ("data", "inputs"), ("metrics",)):  # maps by the user's own names
        return None
    found = _as_map(node, key).get("type")
    return found and found.value


def _as_map(node: Node, key: Key) -> dict[str, Node]:
    """The node's keys. A bare name, where an object may stand, expands to its map."""
    if isinstance(node.value, str) and (len(key) > 1 or key in (("optimizer",), ("loss",))):
        return {"type": node}
    return node.value if isinstance(node.value, dict) else {}


def extended(node: Node, seen: tuple[Path, ...] = ()) -> Node:
    """The config with everything that it extends beneath it."""
    if not isinstance(node.value, dict):
        found = "nothing" if node.value is None else repr(node.plain())[:60]
        raise InputError(f"{node.place}: expected a map with keys such as 'data' and 'model', found {found}.")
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
    parts = [quoted or bare for quoted, bare in re.findall(r'"([^"]*)"|([^.\[\]]+)', path)]
    if not 0 < len(parts) <= document.MAX_DEPTH or parts[0] == "extends":
        raise InputError(f"{value.place}: '{path[:80]}' is not a key that an override can set.")
    return _assign(root, parts, value, ())


def _assign(node: Node, parts: list[str], value: Node, key: Key) -> Node:
    if isinstance(node.value, list):
        index = _index(node, parts[0], value.place)
        items = list(node.value)
        if parts[1:]:
            items[index] = _assign(items[index], parts[1:], value, (*key, index))
        elif value.value is None:
            del items[index]
        else:
            items[index] = _rewired(items[index], merge(items[index], value, (*key, index)))
        return Node(items, node.place)
    existing = _as_map(node, key)
    # Column names and the keys of tune.space may hold dots themselves.
    size = next((size for size in range(len(parts), 1, -1) if ".".join(parts[:size]) in existing), 1)
    name, rest = ".".join(parts[:size]), parts[size:]
    if rest:
        if key == ("model",) and name == "layers" and name not in existing:
            raise InputError(f"{value.place}: the config has no model.layers. `dlcli init` writes the default ones.")
        child = _assign(existing.get(name, Node({}, value.place)), rest, value, (*key, name))
        return Node({**existing, name: child}, node.place)
    return _rewired(node, merge(Node(existing, node.place), Node({name: value}, value.place), key), key)


def _rewired(old: Node, new: Node, key: Key = ("layers", 0)) -> Node:
    """A layer whose type changed keeps its place in the graph."""
    if key[-2:-1] == ("layers",) and isinstance(old.value, dict) and isinstance(new.value, dict):
        changed = "type" in new.value and new.value["type"] is not old.value.get("type")
        kept = {name: old.value[name] for name in ("name", "from", "target") if changed and name in old.value}
        return Node(kept | new.value, new.place)
    return new


def _index(node: Node, part: str, place: Place) -> int:
    names = [
        item.value["name"].value if isinstance(item.value, dict) and "name" in item.value else None
        for item in node.value
    ]
    if part in names:
        return names.index(part)
    if re.fullmatch(r"-?[0-9]{1,9}", part) and -len(names) <= int(part) < len(names):
        return int(part) % len(names)
    hint = suggest(part, [str(name) for name in names if name])
    raise InputError(f"{place}: no item is called '{part}'; an index runs from 0 to {len(names) - 1}. {hint}")
