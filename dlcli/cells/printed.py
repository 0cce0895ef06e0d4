"""Lists, arrays and maps as Python, NumPy, pandas and JSON print them into a cell."""

import ast
import json
import math
import re
from contextlib import suppress
from typing import Any

MAX_DEPTH = 32
_OPENING = re.compile(r"[\[({]|(np\.)?(array|list|tensor|set|frozenset)\(")
_TOKEN = re.compile(
    r"""[\s,]*(?:
      (?P<quoted>[bu]?'(?:[^'\\]|\\.)*'|[bu]?"(?:[^"\\]|\\.)*")
    | (?P<option>\w+=(?:\([^()]*\)|'[^']*'|[^,()]*))  # dtype=float32
    | (?P<call>[A-Za-z_][\w.]*\()                     # array( or np.float64(
    | (?P<opening>[\[({])
    | (?P<closing>[\])}])
    | (?P<colon>:)
    | (?P<bare>[^\s,:'"()\[\]{}]+)
    )""",
    re.VERBOSE | re.DOTALL,
)
_CLOSING = {"[": "]", "(": ")", "{": "}"}
_NAMES = {"none": None, "null": None, "<na>": None, "nat": None, "true": True, "false": False, "nan": math.nan}
_COLON = object()


class CutShort(ValueError):
    """NumPy prints a long array with its middle left out."""


def printed_value(text: str) -> list[Any] | dict[str, Any] | None:
    """The list or the map that the text spells, or None if it is neither."""
    if not _OPENING.match(text):
        return None
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    try:
        value = _parse(text)
    except CutShort:
        raise
    except (ValueError, SyntaxError):
        return None
    return value if isinstance(value, list | dict) else None


def _parse(text: str) -> Any:
    stack: list[tuple[str, list[Any]]] = [("", [])]  # what opened each level, and its items so far
    position = 0
    while position < len(text):
        token = _TOKEN.match(text, position)
        has_ended = len(stack) == 1 and position > 0
        if not token or has_ended or len(stack) > MAX_DEPTH:
            raise ValueError(text)
        position = token.end()
        kind = str(token.lastgroup)
        if kind in ("opening", "call"):
            stack.append((token[kind], []))
        elif kind == "closing":
            opening, items = stack.pop()
            if _CLOSING[opening[-1]] != token[kind]:
                raise ValueError(text)
            stack[-1][1].append(_collected(opening, items))
        elif kind != "option":
            stack[-1][1].append(_scalar(kind, token[kind]))
    if len(stack) > 1:
        raise ValueError(text)
    return stack[0][1][0]


def _collected(opening: str, items: list[Any]) -> Any:
    are_pairs = len(items) % 3 == 0 and all(item is _COLON for item in items[1::3])  # key, colon, value
    if opening == "{" and items and are_pairs:
        return dict(zip(map(str, items[::3]), items[2::3], strict=True))
    if any(item is _COLON for item in items):
        raise ValueError(opening)
    is_call = len(opening) > 1
    return items[0] if is_call and len(items) == 1 else items


def _scalar(kind: str, text: str) -> Any:
    if kind == "colon":
        return _COLON
    if kind == "quoted":
        return ast.literal_eval(text.removeprefix("b"))
    if text == "...":
        raise CutShort("this array was printed with '...' in place of its middle. Save it whole, with .tolist().")
    if text.lower() in _NAMES:
        return _NAMES[text.lower()]
    return int(text) if text.lstrip("-").isdecimal() else float(text)
