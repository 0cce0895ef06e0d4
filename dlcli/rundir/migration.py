"""Brings the `encoders.json` of dlcli 0.1.0 to today's layout, so that its runs read cells as in training."""

from typing import Any

from dlcli.cells.dates import DAY
from dlcli.data.dates import century_of


def upgraded(saved: dict[str, Any]) -> dict[str, Any]:
    """0.1.0 kept one decimal mark for the whole table, and today each number has its own."""
    if "decimal" not in saved:
        return saved
    decimal = saved.pop("decimal")
    inputs = [column for item in saved["inputs"] for column in item["columns"]]
    for column in (*inputs, *(target["encoder"] for target in saved["targets"] if target["encoder"])):
        if column["type"] == "number":
            column.update(decimal=decimal or ".", thousands="," if decimal == "." else "", counts_ticks=True)
        if column["type"] == "date":
            column["is_clock"] = 0 <= column["start"] <= DAY - column["span"]
            if first_year := century_of(column["start"], column["span"]):
                column["first_year"] = first_year
    return saved
