"""Brings the files of a format-1 run to today's format, as they are read. No other code knows the old one.

Each file states its own format, so a run whose files are rewritten one by one is readable throughout.
"""

import re
from dataclasses import asdict
from typing import Any

from dlcli.rundir.record import FORMAT, Rules

Json = dict[str, Any]

RULES_OF_FORMAT_1 = Rules(
    inspects_nested_layers=False,
    matches_block_inputs=False,
    checks_callbacks=False,
    scales_weights=False,
    finds_nested_tables=False,
    always_bundles=True,
    default_mode="min",
)


def _is_current(saved: Json) -> bool:
    return bool(saved.get("format", 1) >= FORMAT)


def upgrade_record(saved: Json) -> Json:
    if _is_current(saved):
        return saved
    rules = Rules() if saved.get("revision") == 2 else RULES_OF_FORMAT_1
    return saved | {"format": FORMAT, "rules": asdict(rules)}


def upgrade_encoding(saved: Json) -> Json:
    """Format 1 had no tasks, one kind for every target of numbers, and one decimal mark for the whole table."""
    if _is_current(saved):
        return saved
    inputs = [column for item in saved["inputs"] for column in item["columns"]]
    if "decimal" in saved:
        for column in (*inputs, *(target["encoder"] for target in saved["targets"] if target["encoder"])):
            column.update(_spelling(column, saved["decimal"]))
    targets = [_upgrade_target(target, saved["window"]) for target in saved["targets"]]
    return saved | {"format": FORMAT, "targets": targets, "task": _task(saved, inputs)}


def _spelling(column: Json, decimal: str | None) -> Json:
    """The fields under which an encoder reads cells as it did in training."""
    from dlcli.cells.dates import DAY
    from dlcli.data.dates import century_of

    if column["type"] == "number":
        return {"decimal": decimal or ".", "thousands": "," if decimal == "." else "", "counts_ticks": True}
    if column["type"] != "date":
        return {}
    is_clock = 0 <= column["start"] <= DAY - column["span"]
    first_year = century_of(column["start"], column["span"])
    return {"is_clock": is_clock, "first_year": first_year} if first_year else {"is_clock": is_clock}


def _upgrade_target(target: Json, window: Json | None) -> Json:
    if target["kind"] != "regression":
        return target
    if target["source"]:
        return target | {"kind": "reconstruction"}
    return target | {"kind": target["encoder"]["type"], "steps": window["horizon"] if window else None}


def _task(saved: Json, inputs: list[Json]) -> Json:
    if not saved["window"]:
        return {"name": "supervised"}
    clock = next((column for column in inputs if column["name"] == saved["order"]), {})
    return {
        "name": "windows",
        "window": saved["window"] | {"series": list(filter(None, [saved["window"].get("series")]))},
        "order": saved["order"],
        "day_first": saved["order_day_first"],
        "date_format": clock.get("format"),
    }


def upgrade_tensor_name(state: Json, name: str) -> str:
    """The name that one of a checkpoint's tensors has today. `state` is the checkpoint's own description."""
    if _is_current(state) or not name.startswith("tally/"):
        return name
    return re.sub(r"^(metrics/\d+)/surprise$", r"\1/log_loss", name.replace("tally/", "metrics/", 1))
