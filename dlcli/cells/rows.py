"""Which of a row's keys a column's name means."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from .words import usual_width

FILE_FIELDS = {"bytes", "path"}


def folded(name: object) -> str:
    """What `Order ID` and `order_id` share."""
    return " ".join(usual_width(str(name)).casefold().replace("_", " ").split())


def by_folded(names: Iterable[Any]) -> dict[str, list[Any]]:
    """The names that share each `folded` form."""
    groups: dict[str, list[Any]] = {}
    for name in names:
        groups.setdefault(folded(name), []).append(name)
    return groups


def other_spellings(given: Iterable[Any], wanted: Collection[str]) -> dict[Any, str]:
    """Each given name that is a wanted one in another letter case or spacing, where no other could be meant."""
    names = set(given)
    spare = by_folded(names.difference(wanted))
    if not spare:
        return {}
    absent = by_folded(set(wanted) - names)
    shared = spare.keys() & absent.keys()
    return {spare[key][0]: absent[key][0] for key in shared if len(spare[key]) == len(absent[key]) == 1}


def is_object(cell: Any) -> bool:
    """Whether the cell holds columns of its own."""
    return isinstance(cell, dict) and not _is_stored_file(cell)


def _is_stored_file(cell: dict[Any, Any]) -> bool:
    """Parquet data sets store an image as {"bytes": ..., "path": ...}. Elsewhere, `bytes` is a size."""
    content = cell.get("bytes", 0)
    return isinstance(content, bytes) or (isinstance(content, str | None) and cell.keys() <= FILE_FIELDS)


def flat_row(row: Mapping[Any, Any], wanted: Collection[str] = ()) -> dict[str, Any]:
    """The row under the wanted names, with {"sensor": {"heat": 60}} as the column sensor.heat."""
    flat = _flattened(row, wanted, "")
    renamed = other_spellings(flat, wanted)
    return {renamed.get(name, name): cell for name, cell in flat.items()}


def _flattened(row: Mapping[Any, Any], wanted: Collection[str], prefix: str) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, cell in row.items():
        name = prefix + str(key).strip()
        if name in wanted or not (cell is None or is_object(cell)):
            flat[name] = cell
            continue
        inside = {} if cell is None else _flattened(cell, wanted, f"{name}.")
        for other in sorted(other for other in wanted if other.startswith(f"{name}.")):
            inside.setdefault(other, None)
        for other, value in (inside or {name: None}).items():
            flat.setdefault(other, value)
    return flat
